"""Marks on routes that count against a workspace's allowances. Put one under the route's decorator."""

from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import Request, Response

from api.conditions import REPLAYED
from api.context import Handler, services_of
from events.domain.access import Use
from events.errors import AllowanceUsed

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

METERED: dict[Callable[..., Any], Use] = {}
REPEATABLE: set[Callable[..., Any]] = set()


def writes(endpoint: Endpoint) -> Endpoint:
    """It stores something. Deletion is not marked: nothing may stand in the way of erasure."""
    METERED[endpoint] = "writes"
    return endpoint


def writes_once(endpoint: Endpoint) -> Endpoint:
    """It stores something under `Idempotency.of`, so a repeat is free, and is answered even past the allowance."""
    REPEATABLE.add(endpoint)
    return writes(endpoint)


def retrieves(endpoint: Endpoint) -> Endpoint:
    METERED[endpoint] = "retrievals"
    return endpoint


def metered(endpoint: Callable[..., Any], handler: Handler) -> Handler:
    """The handler of an authenticated request, counted if its endpoint is marked and it succeeds."""
    if (use := METERED.get(endpoint)) is None:
        return handler

    async def counted(request: Request) -> Response:
        meter, caller = services_of(request).meter, request.state.caller
        try:
            taken = await meter.take(caller, use) if caller.allowances else ()
        except AllowanceUsed as refusal:
            if not (endpoint in REPEATABLE and await _has_idempotency_key(request)):
                raise
            # It may repeat the write that used the last of the allowance, which must not be told that it failed.
            request.state.caller = replace(caller, over_allowance=refusal)
            return await handler(request)
        try:
            response = await handler(request)
        except Exception:
            await meter.give_back(taken)
            raise
        if response.status_code < HTTPStatus.BAD_REQUEST and REPLAYED not in response.headers:
            meter.count(caller, use, taken)
        else:
            await meter.give_back(taken)
        return response

    return counted


async def _has_idempotency_key(request: Request) -> bool:
    if not request.scope["path"].startswith("/api/v2/"):
        return "idempotency-key" in request.headers
    body = await request.json()
    return isinstance(body, dict) and "idempotency_key" in body
