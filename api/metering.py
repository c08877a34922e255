"""Marks on routes that count against a workspace's allowances. Put one under the route's decorator."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import Request, Response

from api.context import Handler, services_of
from events.domain.access import Use

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

METERED: dict[Callable[..., Any], Use] = {}


def writes(endpoint: Endpoint) -> Endpoint:
    """It stores something. Deletion is not marked: nothing may stand in the way of erasure."""
    METERED[endpoint] = "writes"
    return endpoint


def retrieves(endpoint: Endpoint) -> Endpoint:
    METERED[endpoint] = "retrievals"
    return endpoint


def metered(endpoint: Callable[..., Any], handler: Handler) -> Handler:
    """The handler of an authenticated request, counted if its endpoint is marked and it succeeds."""
    if (use := METERED.get(endpoint)) is None:
        return handler

    async def counted(request: Request) -> Response:
        meter, caller = services_of(request).meter, request.state.caller
        taken = await meter.take(caller, use) if caller.allowances else ()
        try:
            response = await handler(request)
        except Exception:
            await meter.give_back(taken)
            raise
        if response.status_code < HTTPStatus.BAD_REQUEST:
            meter.count(caller, use)
        else:
            await meter.give_back(taken)
        return response

    return counted
