"""The OpenAPI document, and a viewer for it that loads nothing from elsewhere."""

from typing import Any

from fastapi import FastAPI
from fastapi_swagger import patch_fastapi

from api.v2.sessions import COOKIE, CSRF_HEADER


def publish(app: FastAPI) -> None:
    generate = app.openapi

    def document() -> dict[str, Any]:
        spec = generate()
        spec["components"]["securitySchemes"] = {
            "key": {"type": "http", "scheme": "bearer"},
            "session": {"type": "apiKey", "in": "cookie", "name": COOKIE},
            "csrf": {"type": "apiKey", "in": "header", "name": CSRF_HEADER},
        }
        spec["security"] = [{"key": []}]
        # Each API reports invalid input in its own envelope, never in the framework's.
        for operations in spec["paths"].values():
            for operation in operations.values():
                if "HTTPValidationError" in str(operation["responses"].get("422")):
                    del operation["responses"]["422"]
        for name in ("HTTPValidationError", "ValidationError"):
            spec["components"]["schemas"].pop(name, None)
        return spec

    app.openapi = document  # type: ignore[method-assign]
    # Without `validatorUrl`, the viewer sends this server's address to a hosted validator.
    patch_fastapi(app, redirect_from_root_to_docs=False, swagger_ui_parameters={"validatorUrl": None, "filter": True})
