"""What this process counts as it serves. No label holds anything that a caller chose."""

from functools import cache
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from events.errors import Busy, Conflict, MemfoldError

REGISTRY = CollectorRegistry()
METHODS = frozenset(HTTPMethod)

ProcessCollector(registry=REGISTRY)
_latency = Histogram(
    "memfold_request_seconds",
    "Time to answer a request, by its route's pattern.",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
    registry=REGISTRY,
)
_series = cache(_latency.labels)
_conflicts = Counter(
    "memfold_conflicts", "Requests refused for an item's state, or for other writes to it.", ["kind"], registry=REGISTRY
)


def count_request(method: str, route: str | None, status: int, seconds: float) -> None:
    _series(method if method in METHODS else "other", route or "none", status).observe(seconds)


def count_refusal(error: MemfoldError) -> None:
    if isinstance(error, Conflict | Busy):
        _conflicts.labels(type(error).__name__).inc()
