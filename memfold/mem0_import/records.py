"""What mem0's `get_all` returns, read from a file: hosted or self-run, from Python or from TypeScript."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from api.mem0.labels import CATEGORIES
from api.mem0.times import INSTANT, End, Start
from events.errors import Invalid

ID = "mem0_id"  # the metadata name under which a memory keeps the id that it had
ONE_WRITE = timedelta(seconds=1)  # mem0 reads the clock twice when it creates a memory
NOT_SPACE = re.compile(r"\S")
EXPECTED = "what mem0's get_all returns: a list of memories, or an object with `results`"

Id = Annotated[str | None, BeforeValidator(lambda value: value if value != "" else None)]


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, coerce_numbers_to_str=True)

    id: Id = None
    memory: Annotated[str, Field(pattern=r"\S")]
    user_id: Id = None
    agent_id: Id = None
    app_id: Id = None
    run_id: Id = None
    session_id: Id = None  # the hosted listing's name for the run
    metadata: dict[str, Any] | None = None
    categories: list[str] | None = None
    created_at: Start | None = None
    updated_at: Start | None = None
    expiration_date: End | None = None
    replaced_by: Id = None
    role: str | None = None
    attributed_to: str | None = None
    actor_id: Id = None

    @property
    def subject(self) -> dict[str, str]:
        return {"user_id": self.user_id} if self.user_id else {"agent_id": self.agent_id} if self.agent_id else {}

    @property
    def changed_at(self) -> datetime | None:
        return max(filter(None, (self.created_at, self.updated_at)), default=None)

    @property
    def ending(self) -> str | None:
        """Why mem0 itself no longer holds it true."""
        if self.expiration_date and self.expiration_date <= datetime.now(UTC):
            return "it has expired"
        return self.replaced_by and f"mem0 had replaced it by {self.replaced_by}"

    @property
    def request(self) -> dict[str, Any]:
        """It is said when it was created, and again when it was last updated."""
        told = self.role or self.attributed_to
        role = told if told in ("user", "assistant") else "assistant" if "agent_id" in self.subject else "user"
        said = {"role": role, "content": self.memory, "name": self.actor_id}
        times = sorted(filter(None, (self.created_at, self.updated_at)))
        if len(times) == 2 and times[1] - times[0] < ONE_WRITE:
            del times[1]
        ours = {name: value for name, value in ((ID, self.id), (CATEGORIES, self.categories)) if value}
        return {
            "messages": [said | {"created_at": at.isoformat()} for at in times] or [said],
            **self.model_dump(include={"user_id", "agent_id", "app_id"}),
            "run_id": self.run_id or self.session_id,
            "metadata": (self.metadata or {}) | ours,
            "expiration_date": self.expiration_date and (self.expiration_date - INSTANT).isoformat(),
            "infer": False,
            "async_mode": True,
        }


@dataclass(frozen=True)
class Entry:
    name: str  # how a report speaks of it
    record: Record | None
    problem: str = ""  # if there is no record


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]
    lacking: int  # how many more memories its pages say that there are


def read(path: Path) -> Contents:
    """The file holds one JSON value or several, each a page, a memory or a list of those."""
    try:
        data = path.read_bytes()
        values = list(_values(data.decode(json.detect_encoding(data))))
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise Invalid(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not JSON ({error}). Write it with json.dump or JSON.stringify.") from None
    found, lacking = list[Any](), 0
    for one in _unlisted(_unlisted(values)):
        is_page = isinstance(one, dict) and isinstance(one.get("results"), list)
        if is_page and str(one.get("count")).isdecimal() and not one.get("previous"):
            lacking += int(one["count"])  # a listing's first page
        found += one["results"] if is_page else [one]
    if not values or (found and not any(isinstance(one, dict) and "memory" in one for one in found)):
        raise Invalid(f"{path} does not hold {EXPECTED}.")
    return Contents([_entry(number, one) for number, one in enumerate(found, 1)], max(lacking - len(found), 0))


def _values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while following := NOT_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, following.start())
        yield value


def _unlisted(values: list[Any]) -> list[Any]:
    return [one for value in values for one in (value if isinstance(value, list) else [value])]


def _entry(number: int, fields: Any) -> Entry:
    has_id = isinstance(fields, dict) and fields.get("id")
    name = f"record {number}" + (f" ({str(fields['id'])[:80]})" if has_id else "")
    try:
        return Entry(name, Record.model_validate(fields))
    except ValidationError as error:
        problem = error.errors()[0]
        reason = "it must not be blank" if problem["type"] == "string_pattern_mismatch" else problem["msg"]
        where = ".".join(map(str, problem["loc"])) or "the record"
        return Entry(name, None, f"{where}: {reason.removeprefix('Value error, ')}.")
