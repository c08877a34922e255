"""What every route of this API shares: how it takes a key, and how it reads a body."""

from typing import Any, ClassVar

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, model_validator

from api.context import services_of
from api.mem0.errors import PREFIX, RESPONSES, NotSupported
from api.routing import KeyRoute
from events.domain.access import Caller
from events.errors import Forbidden, Unauthenticated


class Mem0Route(KeyRoute):
    async def authenticate(self, request: Request) -> Caller:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() not in ("token", "bearer") or not secret.strip():
            raise Unauthenticated("Send a memfold API key as `Authorization: Token <key>`.")
        caller = await services_of(request).keys.caller(secret.strip())
        if caller.is_master:
            raise Forbidden(f"A master key does not reach {PREFIX}. Use a workspace key.")
        return caller


def new_router() -> APIRouter:
    return APIRouter(prefix=PREFIX, tags=["mem0"], route_class=Mem0Route, responses=RESPONSES)


class Body(BaseModel):
    """A field that it does not declare is refused, unless it is empty or false, and so asks for nothing."""

    model_config = ConfigDict(strict=True, extra="forbid")

    unused: ClassVar[frozenset[str]] = frozenset({"output_format", "version", "source"})  # they change no result

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        for name, value in fields.items():
            is_empty = value is None or value is False or value in ("", [], {})
            if not (name in cls.model_fields or name in cls.unused or is_empty):
                raise NotSupported(f"{shown(name)}: it is not supported by memfold on this route.")
        return {name: value for name, value in fields.items() if name in cls.model_fields}


def shown(name: str) -> str:
    """A name that the caller made up, fit for a message."""
    return name[:80].encode(errors="backslashreplace").decode()
