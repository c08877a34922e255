"""The plain tables as a query must see them: with every acknowledged write, even when it cannot be projected now."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from events.domain.model import Kind
from events.errors import Busy, Unavailable, WritesRefused
from events.store.database import records
from events.store.log import Log
from projections import registry, runner

LOCK_WAIT_SECONDS = 0.05
MAX_LATE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Tables:
    """`tables["current.files"]` is SQL to put after FROM. It needs an alias, and `parameters`."""

    late: Mapping[str, str] = field(default_factory=dict)  # by table: as JSON, the rows that it could not be given

    def __getitem__(self, table: str) -> str:
        if table not in self.late:
            return table
        return f"""(WITH late AS (SELECT * FROM json_populate_recordset(NULL::{table}, %(late {table})s))
            SELECT * FROM {table} t WHERE NOT EXISTS (
                SELECT FROM late WHERE (workspace, stream) = (t.workspace, t.stream))
            UNION ALL TABLE late)"""

    @property
    def parameters(self) -> dict[str, str]:
        return {f"late {table}": rows for table, rows in self.late.items()}


async def tables_for(
    log: Log,
    workspaces: Sequence[UUID],
    kinds: Collection[Kind] = tuple(Kind),
    subjects: Sequence[str] | None = None,
    *,
    read_models: Collection[str] = ("current",),
) -> Tables:
    """For a query that keeps within this scope."""
    return await tables_with(log, await runner.lagging(log, workspaces, kinds, subjects), read_models)


async def tables_with(log: Log, lagging: Mapping[UUID, Sequence[UUID]], read_models: Collection[str]) -> Tables:
    """Project these streams. The rows of those that meet a lock or a full disk go along with the query instead."""
    late: dict[str, list[str]] = defaultdict(list)
    refusal: Unavailable | None = None
    for workspace, streams in lagging.items():
        for start in range(0, len(streams), runner.STREAMS_A_QUERYS_STEP):
            some = streams[start : start + runner.STREAMS_A_QUERYS_STEP]
            if not isinstance(refusal, WritesRefused):
                try:
                    await runner.project(log, workspace, some, lock_wait=LOCK_WAIT_SECONDS)
                    continue
                except (Busy, WritesRefused) as error:
                    refusal = error
            for table, rows in (await _rows_from_log(log, workspace, some, read_models)).items():
                late[table].append(rows)
            if sum(len(rows) for pieces in late.values() for rows in pieces) > MAX_LATE_BYTES:
                raise Unavailable(
                    "Too many writes wait to be listed, and the database cannot take them now."
                ) from refusal
    return Tables({table: f"[{','.join(rows[1:-1] for rows in pieces)}]" for table, pieces in late.items()})


async def _rows_from_log(
    log: Log, workspace: UUID, streams: Sequence[UUID], read_models: Collection[str]
) -> dict[str, str]:
    heads, _ = await log.sound_heads(workspace, streams)
    found = {}
    for name in read_models:
        async with log.db.connection() as conn:
            by_table = await registry.plain()[name].rows(conn, log.reader, list(heads.values()))
        for table, rows in by_table.items():
            if rows:
                found[f"{name}.{table}"] = await asyncio.to_thread(records, rows)
    return found
