"""How many tokens a text may take. The model's tokenizer is out of reach, so this errs high."""

import re
from typing import Any

import orjson

_UNIT = re.compile(r" ?[A-Z]?[a-z]{1,5}| ?[A-Z]{1,2}|[\"{}\[\]:,]{1,2}|[\x00-\x7f]")


def estimate(text: str) -> int:
    """A small vocabulary spends nearly a token on each byte of other scripts."""
    return len(_UNIT.findall(text)) + len(text.encode()) - len(text)


def as_json(data: Any) -> str:
    return orjson.dumps(data).decode()


def of_data(data: Any) -> int:
    return estimate(as_json(data))
