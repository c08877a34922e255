"""Prometheus's `/metrics`: this process's instruments, and the state of the whole pipeline."""

import secrets
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Gauge, generate_latest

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


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    """The figures tell of every account's traffic. The token opens nothing else, and works while Postgres is down."""
    services = services_of(request)
    sent, token = request.headers.get("authorization", ""), services.metrics_token
    if not (token and secrets.compare_digest(sent.encode(), f"Bearer {token}".encode())):
        await require_operator(services.log.db, await bearer_caller(request))
    text = generate_latest(instruments.REGISTRY) + generate_latest(await _pipeline(services))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _pipeline(services: Services) -> CollectorRegistry:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"memfold_{name}", meaning, labels, registry=registry)

    workers = await status.workers(services.waker)
    gauge("redis_up", "Whether Redis answers.").set(workers is not None)
    if workers is not None:
        gauge("workers", "Worker processes that index.").set(workers)
    postgres_up = gauge("postgres_up", "Whether Postgres answers.")
    try:
        async with services.log.db.connection() as conn:
            lags, failed = await status.lags(conn), await status.failed_tasks(conn)
            outage, spent = await model_state.outage(conn), await model_state.usage(conn, None)
            webhooks, held_up = await endpoints.census(conn)
    except Unavailable:
        return registry
    postgres_up.set(1)
    gauge("failed_tasks", "Tasks of the last week that failed and have not been made good.").set(failed)
    depth = gauge("queue_depth", "Streams that wait for a worker.", "queue")
    waited = gauge("lag_seconds", "How long the oldest of them has waited.", "queue")
    for lane, lag in lags.items():
        depth.labels(lane).set(lag.streams)
        waited.labels(lane).set(lag.seconds)
    by_state = gauge("webhooks", "Webhooks that are active, failing or paused.", "state")
    for state, count in webhooks.items():
        by_state.labels(state).set(count)
    gauge("webhook_lag_seconds", "How long the worst that is not paused has failed, or waited for a worker.").set(
        held_up
    )
    out = gauge("language_model_out", "Whether work waits for the language model, for this cause.", "cause")
    for cause in get_args(Cause):
        out.labels(cause).set(outage is not None and outage.cause == cause)
    Counter("memfold_language_model_calls", "Calls that it answered.", registry=registry).inc(spent.calls)
    tokens = Counter("memfold_language_model_tokens", "Tokens of those calls.", ["direction"], registry=registry)
    tokens.labels("input").inc(spent.input_tokens)
    tokens.labels("output").inc(spent.output_tokens)
    return registry
