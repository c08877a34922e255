"""Reading a posted form."""

import hmac
import secrets
from collections.abc import AsyncGenerator, Sequence
from datetime import UTC, datetime
from typing import Annotated, ClassVar, NamedTuple, TypeVar, get_origin
from urllib.parse import parse_qs

import orjson
from blake3 import blake3
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser

from api.bodies import media_type, read_body, utf8
from api.errors import UnsupportedMediaType, invalid_request
from events.errors import CsrfFailed, Invalid

TOKEN_FIELD = "csrf_token"
ID_FIELD = "form_id"
# There is no session to derive a token from before signing in, so such a form must repeat a cookie of its own.
FORM_COOKIE = "memfold_form"
MAX_FIELDS = 500
MAX_FILES = 100
STALE_FORM = "This form is out of date, or was sent from another site, so nothing was changed."

PLAIN_WORDS = {
    "missing": "fill it in",
    "string_too_short": "fill it in",
    "string_too_long": "it may have at most {max_length} characters",
    "int_parsing": "it must be a whole number",
    "greater_than_equal": "it must be at least {ge}",
    "less_than_equal": "it must be at most {le}",
    "datetime_from_date_parsing": "it must be a date and a time",
    "enum": "choose one of those that are offered",
    "literal_error": "choose one of those that are offered",
}

Blank = BeforeValidator(lambda text: text.strip() or None if isinstance(text, str) else text)
Moment = Annotated[datetime | None, Blank, AfterValidator(lambda at: at and at.replace(tzinfo=at.tzinfo or UTC))]
Trimmed = BeforeValidator(str.strip)
Typed = Annotated[str, BeforeValidator(lambda text: text.replace("\r\n", "\n"))]  # in a text area


class Fields(BaseModel):
    """What a form sends."""

    labels: ClassVar[dict[str, str]] = {}  # what the page calls each field that a refusal can name


Model = TypeVar("Model", bound=Fields)


class Upload(NamedTuple):
    name: str
    content: bytes


class Form:
    def __init__(self, fields: dict[str, list[str]], uploads: Sequence[Upload] = ()) -> None:
        self.fields = fields
        self.uploads = uploads
        self.labels: dict[str, str] = {}

    @classmethod
    async def read(cls, request: Request, max_bytes: int) -> "Form":
        # A neighbouring host or port can plant cookies, so the browser's word counts as well as the token.
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise CsrfFailed(STALE_FORM)
        if media_type(request) == "multipart/form-data":
            return await cls._with_uploads(request, await read_body(request, max_bytes))
        if media_type(request) != "application/x-www-form-urlencoded":
            raise UnsupportedMediaType("This address takes one of the dashboard's forms.")
        body = utf8(await read_body(request, max_bytes))
        try:
            return cls(parse_qs(body, keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS))
        except ValueError:
            raise Invalid(f"A form must be UTF-8, and have at most {MAX_FIELDS} fields.") from None

    @classmethod
    async def _with_uploads(cls, request: Request, body: bytes) -> "Form":
        async def whole() -> AsyncGenerator[bytes, None]:
            yield body

        try:
            parts = await MultiPartParser(request.headers, whole(), max_files=MAX_FILES, max_fields=MAX_FIELDS).parse()
        except MultiPartException as error:
            raise Invalid(error.message) from None
        fields: dict[str, list[str]] = {}
        uploads = []
        for name, value in parts.multi_items():
            if isinstance(value, str):
                fields.setdefault(name, []).append(value)
            elif value.filename:
                uploads.append(Upload(value.filename, await value.read()))
        await parts.close()
        return cls(fields, uploads)

    @property
    def everything(self) -> bytes:
        return orjson.dumps([self.fields, [(name, blake3(content).hexdigest()) for name, content in self.uploads]])

    def get(self, name: str) -> str:
        return self.fields.get(name, [""])[-1]

    def all(self, name: str) -> list[str]:
        return self.fields.get(name, [])

    def parse(self, model: type[Model]) -> Model:
        self.labels |= model.labels
        values = {
            name: self.all(name) if get_origin(field.annotation) is list else self.get(name)
            for name, field in model.model_fields.items()
            if self.all(name)
        }
        try:
            return model.model_validate(values)
        except ValidationError as error:
            problems = [
                {
                    "loc": ("form", *problem["loc"][:1]),
                    "msg": PLAIN_WORDS.get(problem["type"], "").format_map(problem.get("ctx", {})) or problem["msg"],
                }
                for problem in error.errors()[:1]
            ]
            raise invalid_request(RequestValidationError(problems)) from None

    def check_form_cookie(self, request: Request) -> None:
        expected = request.cookies.get(FORM_COOKIE)
        if not (expected and hmac.compare_digest(expected.encode(), self.get(TOKEN_FIELD).encode())):
            raise CsrfFailed(STALE_FORM)


def new_id() -> str:
    return secrets.token_urlsafe(16)


def form_cookie(request: Request) -> str:
    return request.cookies.get(FORM_COOKIE) or secrets.token_urlsafe(32)


def set_form_cookie(page: Response, token: str) -> Response:
    page.set_cookie(FORM_COOKIE, token, httponly=True, samesite="lax")
    return page
