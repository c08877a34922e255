"""The HTTP application."""

from collections.abc import Collection
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from api import express, openapi
from api.context import Services
from api.mcp.gate import McpGate
from api.memory_files.unprefixed import Unprefixed
from api.middleware import Observed, refuse
from events.errors import MemfoldError

# Routes are matched in this order, so the busiest come first.
ROUTER_MODULES = (
    "api.memory_files.writes",
    "api.memory_files.reads",
    "api.memory_files.search",
    "api.path_files.files",
    "api.path_files.recall",
    "api.path_files.memories",
    "api.path_files.sources",
    "api.path_files.spaces",
    "api.path_files.absent",
    "api.v2.memories",
    "api.v2.recall",
    "api.v2.relearning",
    "api.v2.search",
    "api.v2.procedures",
    "api.v2.review",
    "api.v2.tasks",
    "api.v2.merges",
    "api.v2.files",
    "api.v2.history",
    "api.v2.undo",
    "api.v2.expiry",
    "api.v2.feed",
    "api.v2.webhooks",
    "api.v2.accounts",
    "api.v2.people",
    "api.v2.keys",
    "api.v2.workspace",
    "api.v2.transfer",
    "api.memory_files.document_reads",
    "api.memory_files.document_writes",
    "api.memory_files.workspace",
    "api.memory_files.unsupported",
    "api.mem0.adding",
    "api.mem0.reading",
    "api.mem0.changing",
    "api.mem0.entities",
    "api.mem0.absent",
    "api.v2.admin",
    "api.mcp.route",
    "api.health",
    "api.metrics",
    "api.dashboard.routes",
)


def create_app(services: Services, mcp_origins: Collection[str] = ()) -> FastAPI:
    app = FastAPI(
        title="memfold",
        version=version("memfold"),
        summary="A self-hosted memory server for AI agents",
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        redirect_slashes=False,
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
            "operation_spans": False,
            "auto_configure": False,
        },
        exception_handlers=dict.fromkeys((MemfoldError, RequestValidationError, HTTPException), refuse),
    )
    app.state.services = services
    routers = [import_module(module).router for module in ROUTER_MODULES]
    for router in routers:
        app.include_router(router)
    app.add_middleware(McpGate, origins=mcp_origins)
    app.add_middleware(Observed)
    app.add_middleware(Unprefixed)
    openapi.publish(app)
    express.install(app, routers)
    return app
