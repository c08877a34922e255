"""What a tool is, and how it keeps its answer short."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from events.domain.access import Verb
from memfold_client import AsyncMemory

T = TypeVar("T")

PAGE = 6000
"""The most that an answer holds beside its first and last lines: characters, or bytes of a file."""
LINE = 240
ROWS = 20

Days = Annotated[float, Field(ge=0, le=36_500)]
Offset = Annotated[int, Field(ge=0, description="Only to continue: the offset that the last answer gave.")]


class Tool(BaseModel):
    """A subclass's docstring is what the model is told, and its fields are the arguments."""

    model_config = ConfigDict(extra="forbid")

    tool_name: ClassVar[str]
    verb: ClassVar[Verb] = Verb.READ
    overwrites: ClassVar[bool] = False
    personal: ClassVar[bool] = True  # it works on one subject's memory
    if_missing: ClassVar[str] = "Call search_memory, and use what it gives."  # advice, when nothing is found

    _author: str = ""  # of what it writes

    @abstractmethod
    async def run(self, memory: AsyncMemory) -> str: ...


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def line(text: str, limit: int = LINE) -> str:
    """Stored text on one line, so that it cannot pass for another row."""
    return clip(" ".join(text.split()), limit)


def fitting(rows: Iterable[str], limit: int = PAGE) -> list[str]:
    kept = []
    for row in rows:
        if (limit := limit - len(row) - 1) < 0:
            break
        kept.append(row)
    return kept


def continuation(offset: int | None) -> str:
    return "" if offset is None else f"\n[More follows: call again with offset={offset}.]"


def page_of_text(text: str, offset: int) -> str:
    return text[offset : offset + PAGE] + continuation(offset + PAGE if len(text) > offset + PAGE else None)


async def page_of_rows(items: AsyncIterator[T], row: Callable[[T], str], offset: int) -> str:
    rows, seen = [], 0
    async for item in items:
        if (seen := seen + 1) > offset:
            rows.append(row(item))
        if len(rows) > ROWS:
            break
    shown = fitting(rows[:ROWS])
    return "\n".join(shown) + continuation(offset + len(shown) if len(shown) < len(rows) else None)


def in_partition(partition: str | None) -> str:
    return f" in partition {line(partition, 100)}" if partition else ""


def withheld(count: int) -> str:
    return f"\n[{count} stored item(s) are withheld: only a person can see them.]" if count else ""


def after_days(days: float) -> datetime | None:
    return datetime.now(UTC) + timedelta(days=days) if days else None
