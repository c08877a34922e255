"""Listing and grepping memory files, and path files beside them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.files.memory_files import doc_id
from events.domain.files.model import File
from events.domain.model import Kind, subject_id
from events.errors import Invalid
from events.identity import audit
from events.store import conditions
from events.store.audit_trail import Shown
from events.store.conditions import Condition
from events.store.head import Head
from events.store.log import Log
from events.text.markdown.grep import MAX_BYTES, MAX_FILES, Grep, Match
from projections.current.grep_apart import search_apart
from projections.queried import tables_for

ORDER = "partition, entity, name, subject"
Position = tuple[str, str, str, str]


class Listed(NamedTuple):
    partition: str
    entity: str
    name: str
    subject: str
    stream: UUID
    version: int
    size: int
    content_hash: bytes
    op: str
    author: str | None
    principal: str
    created_at: datetime
    updated_at: datetime
    kind: str
    attributes: dict[str, Any]

    @classmethod
    def of(cls, head: Head[File]) -> Self:
        file, place = head.state, head.state.place
        return cls(
            partition=place.partition,
            entity=subject_id(place.subject) or "",
            name=place.name,
            subject=place.subject,
            stream=head.stream,
            version=file.version,
            size=len(file.content),
            content_hash=file.content_hash,
            op=file.op,
            author=file.author,
            principal=file.principal,
            created_at=file.created_at,
            updated_at=file.updated_at,
            kind=head.kind,
            attributes=file.attributes,
        )

    @property
    def position(self) -> Position:
        return self.partition, self.entity, self.name, self.subject


COLUMNS = ", ".join(Listed._fields)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which of the live files that a caller may read are wanted."""

    kinds: Sequence[Kind] = (Kind.MEMORY_FILE,)
    partition: str | None = None
    entity: str | None = None
    entity_prefix: str | None = None
    name_prefix: str | None = None
    names: Sequence[str] | None = None


async def _condition(log: Log, caller: Caller, selection: Selection) -> tuple[str, dict[str, Any]]:
    """The selection as `FROM ... f WHERE ...`."""
    caller.require(Verb.READ)
    partition = selection.partition
    if Kind.MEMORY_FILE in selection.kinds:
        caller.check_partition(partition)
    elif caller.multi_tenant:
        partition = partition or caller.own_partition
    if selection.entity is not None and selection.entity_prefix is not None:
        raise Invalid("entity_id and entity_prefix cannot be used together.")
    subjects = None if selection.entity is None else caller.subjects_named(selection.entity)
    tables = await tables_for(log, [caller.workspace], selection.kinds, caller.readable_subjects(subjects))
    condition, parameters = conditions.readable(caller, "f")
    # The kinds are written out, since a parameter would rule out the index of memory files.
    condition += f" AND kind IN ({', '.join(repr(kind.value) for kind in selection.kinds)}) AND live"
    for name, test, value in (
        ("partition", "partition = {}", partition),
        ("subjects", "subject = ANY({})", subjects),
        ("entity_prefix", "starts_with(entity, {})", selection.entity_prefix),
        ("name_prefix", "starts_with(name, {})", selection.name_prefix),
        ("names", "name = ANY({})", None if selection.names is None else list(selection.names)),
    ):
        if value is not None:
            condition += " AND " + test.format(f"%({name})s")
            parameters[name] = value
    return f"FROM {tables['current.files']} f WHERE {condition}", parameters | tables.parameters


async def list_files(
    log: Log, caller: Caller, selection: Selection, *, after: Position | None, limit: int
) -> list[Listed]:
    condition, parameters = _from(await _condition(log, caller, selection), ">", after)
    query = f"SELECT {COLUMNS} {condition} ORDER BY {ORDER} LIMIT %(limit)s"
    return [Listed(*row) for row in await log.db.rows(query, {**parameters, "limit": limit})]


class GrepPlace(NamedTuple):
    """Where a scan goes on."""

    position: Position
    version: int  # if the file has changed since, it is scanned from its first line
    line: int


class Scanned(NamedTuple):
    matches: list[tuple[Listed, Match]]
    next: GrepPlace | None
    unsearched: tuple[Listed, int] | None  # a line that was passed over, as a whole scan's time was not enough for it


async def grep_files(log: Log, caller: Caller, selection: Selection, grep: Grep, start: GrepPlace | None) -> Scanned:
    """Matches in list order. `grep` is left holding the counts and the reason it stopped, if any."""
    condition, parameters = _from(await _condition(log, caller, selection), ">=", start and start.position)
    found = await log.db.rows(
        # One file past each limit, so that the scan can tell that it was cut short.
        f"""SELECT content, {COLUMNS} FROM (
            SELECT *, sum(size) OVER (ORDER BY {ORDER}) - size AS bytes_before
            {condition} ORDER BY {ORDER} LIMIT {MAX_FILES + 1}
        ) f WHERE bytes_before <= {MAX_BYTES} ORDER BY {ORDER}""",
        parameters,
    )

    def scan() -> Scanned:
        matches: list[tuple[Listed, Match]] = []
        for content, *fields in found:
            file = Listed(*fields)
            line = start.line if start and (start.position, start.version) == (file.position, file.version) else 1
            matches += [(file, match) for match in grep.scan(content, line, search_apart)]
            if grep.truncated_reason:
                unsearched = (file, grep.unsearched_line) if grep.unsearched_line else None
                return Scanned(matches, GrepPlace(file.position, file.version, grep.next_line), unsearched)
        return Scanned(matches, None, None)

    scanned = await asyncio.to_thread(scan)
    documents = (file for file, _ in scanned.matches if file.kind == Kind.MEMORY_FILE)
    shown = {Shown(caller.workspace, file.stream, doc_id(file.stream, file.version)) for file in documents}
    await audit.record(log.db, caller, "read", shown)
    return scanned


def _from(selected: Condition, comparison: str, position: Position | None) -> Condition:
    if position is None:
        return selected
    condition = f"{selected[0]} AND ({ORDER}) {comparison} (%(from0)s, %(from1)s, %(from2)s, %(from3)s)"
    return condition, selected[1] | {f"from{index}": value for index, value in enumerate(position)}
