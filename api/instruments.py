"""What this process counts as it serves. No label holds anything that a caller chose.

Where `serve` runs several API processes, they keep their counts in files of one folder, and any can add them up.
"""

import os
from contextlib import suppress
from functools import cache, partial
from http import HTTPMethod

import psutil
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.multiprocess import MultiProcessCollector

from events.errors import Busy, Conflict, MemfoldError

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the library's own setting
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


def collect() -> list[Metric]:
    if SHARED_FOLDER not in os.environ:
        return list(REGISTRY.collect())
    return [*MultiProcessCollector(None).collect(), *_of_processes()]  # type: ignore[no-untyped-call]


def _of_processes() -> list[Metric]:
    """The usual `process_` metrics, for each process that runs the same command as this one."""
    own, families = psutil.Process(), dict[str, Metric]()
    for process in psutil.Process(own.ppid()).children():
        with suppress(psutil.Error):
            if process.cmdline() != own.cmdline():
                continue
            for metric in ProcessCollector(pid=partial(str, process.pid), registry=None).collect():
                family = families.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
                family.samples += [sample._replace(labels={"pid": str(process.pid)}) for sample in metric.samples]
    return list(families.values())
