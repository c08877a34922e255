"""Marks on routes that count against a workspace's allowances. Put one under the route's decorator."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Use = Literal["writes", "retrievals"]

METERED: dict[Callable[..., Any], Use] = {}


def writes(endpoint: Endpoint) -> Endpoint:
    """It stores something. Deletion is not marked: nothing may stand in the way of erasure."""
    METERED[endpoint] = "writes"
    return endpoint


def retrieves(endpoint: Endpoint) -> Endpoint:
    METERED[endpoint] = "retrievals"
    return endpoint
