"""Searching everything, and listing."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from api.mcp.tool import PAGE, Offset, Tool, fitting, in_partition, line, page_of_rows, withheld
from events.text.recalled import flagged
from memfold_client import AsyncMemory
from memfold_client.file_results import FileInfo
from memfold_client.memories import MemoryRecord
from memfold_client.search import Hit

HIT_CHARACTERS = 1000


class Search(Tool):
    """Search memories, files and procedures by meaning and keyword. Best first; the last may be unrelated."""

    tool_name = "search_memory"

    query: str = Field(description="A question, or a few words.")
    limit: Annotated[int, Field(ge=1, le=20)] = 8

    async def run(self, memory: AsyncMemory) -> str:
        found = await memory.search(self.query, limit=self.limit, include_assistant=True)
        ranks = {hit.id: hit.rank for hit in found.hits}
        sources = [
            f"{hit.rank}. {_source(hit, ranks)}{in_partition(hit.partition)}: {flagged(hit.flag)}" for hit in found.hits
        ]
        room = min(HIT_CHARACTERS, (PAGE - sum(map(len, sources))) // max(len(sources), 1) - 2)
        rows = [source + line(hit.text, max(room, 100)) for source, hit in zip(sources, found.hits, strict=True)]
        return ("\n".join(fitting(rows)) or "Nothing found.") + withheld(found.withheld_count)


def _source(hit: Hit, ranks: Mapping[str, int]) -> str:
    if hit.said_on:
        speaker = f", said by {line(hit.voice)}" if hit.voice else ""
        older = f", older than hit {ranks[hit.followed_by]}, which may replace it" if hit.followed_by else ""
        return f"memory {hit.id} of {hit.said_on}{speaker}{older}"
    if hit.kind == "procedure":
        return f"procedure {hit.id}"
    section = f', section "{line(hit.section, 100)}"' if hit.section else ""
    if hit.kind == "document":
        return f"document {hit.id}{_titled(hit.name)}{section}"
    return f"file {hit.path or line(hit.name or hit.id)}{_titled(hit.title)}{section}"


def _titled(title: str | None) -> str:
    return f' titled "{line(title)}"' if title else ""


class List(Tool):
    """List the files, the memories (newest first), or the profile: what always applies. Read that first."""

    tool_name = "list_memory"

    kind: Literal["files", "memories", "profile"] = "files"
    offset: Annotated[Offset, Field(le=10_000)] = 0

    async def run(self, memory: AsyncMemory) -> str:
        if self.kind == "profile":
            return "\n".join(fitting((await memory.profile()).context.splitlines())) or "The profile is empty."
        if self.kind == "files":
            page = await page_of_rows(memory.files.list(paths=True), _file_row, self.offset)
        else:
            page = await page_of_rows(memory.memories.list(), memory_row, self.offset)
        return page or f"No {'more ' * bool(self.offset)}{self.kind}."


def _file_row(file: FileInfo) -> str:
    name = file.name + _titled(file.title)
    return f"{name} ({file.bytes} bytes, {file.updated_at:%Y-%m-%d}){in_partition(file.partition)}"


def memory_row(record: MemoryRecord) -> str:
    speaker = f", said by {line(record.speaker)}" if record.speaker else ""
    return f"memory {record.id} of {record.said_at:%Y-%m-%d}{speaker}: {line(record.content)}"


TOOLS = (Search, List)
