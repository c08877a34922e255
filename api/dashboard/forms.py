"""Reading a posted form."""

from typing import TypeVar, get_origin
from urllib.parse import parse_qs

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from api.bodies import media_type, read_body, utf8
from api.errors import UnsupportedMediaType, invalid_request
from events.errors import CsrfFailed, Invalid

Model = TypeVar("Model", bound=BaseModel)

TOKEN_FIELD = "csrf_token"
MAX_FIELDS = 500
STALE_FORM = "This form is out of date, or was sent from another site. Go back, reload the page and try again."


class Form:
    def __init__(self, fields: dict[str, list[str]]) -> None:
        self._fields = fields

    @classmethod
    async def read(cls, request: Request, max_bytes: int) -> "Form":
        # A neighbouring host or port can plant cookies, so the browser's word counts as well as the token.
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise CsrfFailed(STALE_FORM)
        if media_type(request) != "application/x-www-form-urlencoded":
            raise UnsupportedMediaType("This address takes one of the dashboard's forms.")
        body = utf8(await read_body(request, max_bytes))
        try:
            return cls(parse_qs(body, keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS))
        except ValueError:
            raise Invalid(f"A form must be UTF-8, and have at most {MAX_FIELDS} fields.") from None

    def get(self, name: str) -> str:
        return self._fields.get(name, [""])[-1]

    def all(self, name: str) -> list[str]:
        return self._fields.get(name, [])

    def parse(self, model: type[Model]) -> Model:
        values = {
            name: self.all(name) if get_origin(field.annotation) is list else self.get(name)
            for name, field in model.model_fields.items()
            if self.all(name)
        }
        try:
            return model.model_validate(values)
        except ValidationError as error:
            problems = [{**problem, "loc": ("form", *problem["loc"][:1])} for problem in error.errors()]
            raise invalid_request(RequestValidationError(problems)) from None
