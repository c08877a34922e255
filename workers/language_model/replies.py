"""Finding the JSON in what a model wrote, and reading fields that it gave in a shape of its own."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from events.text.statements.splitting import clean
from workers.language_model.failures import ExtractionFailed

MAX_FALSE_STARTS = 100  # brackets that open no JSON; each costs a pass over the rest

_OPENING = re.compile(r"[{\[]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder(strict=False)  # line breaks within strings


def object_with(field: str, text: str) -> dict[str, Any]:
    """The last object with this field: thoughts, which may hold drafts, come first. A bare list counts as its value."""
    values = list(_values(text))
    for value in reversed(values):
        if isinstance(value, dict) and field in value:
            return value
    if len(values) == 1 and isinstance(values[0], list) and not re.search(rf'"{field}"\s*:', text):
        return {field: values[0]}
    raise ExtractionFailed(f"The language model's reply is not valid JSON with `{field}`.")


def _values(text: str) -> Iterator[Any]:
    start = false_starts = 0
    while false_starts < MAX_FALSE_STARTS and (opening := _OPENING.search(text, start)):
        try:
            value, start = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            start, false_starts = opening.end(), false_starts + 1
        else:
            yield value


def words(value: Any) -> str:
    """Fit to store. What is neither a string nor a number is empty."""
    with suppress(ValueError):  # an integer of thousands of digits
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            return _SURROGATE.sub("\ufffd", clean(str(value))).strip()
    return ""


def _listed(value: Any) -> list[str]:
    return list(filter(None, map(words, value if isinstance(value, list) else [value])))


Words = Annotated[str, BeforeValidator(words)]
Listed = Annotated[list[str], BeforeValidator(_listed)]
