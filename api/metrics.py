"""Prometheus's `/metrics`: the API processes' instruments, and the state of the whole pipeline."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from api import instruments
from api.context import Services, services_of
from api.routing import bearer_caller
from events.errors import Unavailable
from events.identity.operators import require_operator
from events.store import model_state
from workers import status
from workers.language_model.failures import Cause
from workers.webhooks import endpoints

router = APIRouter(include_in_schema=False)


@dataclass
class _Collected(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    """The figures tell of every account's traffic. The token opens nothing else, and works while Postgres is down."""
    services = services_of(request)
    sent, token = request.headers.get("authorization", ""), services.metrics_token
    if not (token and secrets.compare_digest(sent.encode(), f"Bearer {token}".encode())):
        await require_operator(services.log.db, await bearer_caller(request))
    found = await asyncio.to_thread(instruments.collect) + [metric async for metric in _pipeline(services)]
    return Response(generate_latest(_Collected(found)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"memfold_{name}", meaning, value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float], *, counts: bool = False) -> Metric:
    family = (CounterMetricFamily if counts else GaugeMetricFamily)(f"memfold_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


async def _pipeline(services: Services) -> AsyncIterator[Metric]:
    """Not as Gauge or Counter, whose values the processes of `serve` would add up."""
    workers = await status.workers(services.waker)
    yield _gauge("redis_up", "Whether Redis answers.", workers is not None)
    if workers is not None:
        yield _gauge("workers", "Worker processes that index.", workers)
    try:
        async with services.log.db.connection() as conn:
            lags, failed = await status.lags(conn), await status.failed_tasks(conn)
            outage, spent = await model_state.outage(conn), await model_state.usage(conn, None)
            webhooks, held_up = await endpoints.census(conn)
    except Unavailable:
        lags = None
    yield _gauge("postgres_up", "Whether Postgres answers.", lags is not None)
    if lags is None:
        return
    yield _gauge("failed_tasks", "Tasks of the last week that failed and have not been made good.", failed)
    depths, waits = {lane: lag.streams for lane, lag in lags.items()}, {lane: lag.seconds for lane, lag in lags.items()}
    yield _by("queue", "queue_depth", "Streams that wait for a worker.", depths)
    yield _by("queue", "lag_seconds", "How long the oldest of them has waited.", waits)
    yield _by("state", "webhooks", "Webhooks that are active, failing or paused.", webhooks)
    meaning = "How long the worst that is not paused has failed, or waited for a worker."
    yield _gauge("webhook_lag_seconds", meaning, held_up)
    causes = {cause: outage is not None and outage.cause == cause for cause in get_args(Cause)}
    yield _by("cause", "language_model_out", "Whether work waits for the language model, for this cause.", causes)
    yield CounterMetricFamily("memfold_language_model_calls", "Calls that it answered.", spent.calls)
    tokens = {"input": spent.input_tokens, "output": spent.output_tokens}
    yield _by("direction", "language_model_tokens", "Tokens of those calls.", tokens, counts=True)
