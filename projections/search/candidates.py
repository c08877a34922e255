"""Reads the passages that a search ranks. Every statement here is confined to the caller's scope."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from projections.search.corrections import Reading, Statements
from projections.search.files import Layout
from projections.search.ranking import Floats, Integers, Pool
from projections.search.store import Connection, Vector
from projections.search.traits import UNKNOWN_TRAITS

Filter = tuple[str, Mapping[str, Any]]

EXACT_LIMIT = 3000
"""A scope of up to so many passages is ranked whole."""

COUNTED_TERM = re.compile(r"'([^']+)':(\d+)")
_NO_TRAITS = UNKNOWN_TRAITS.astype("<f2").tobytes()


@dataclass(frozen=True)
class Scope:
    workspace: UUID
    corpora: Mapping[str, Sequence[str] | None]
    """The exact subjects to search in each corpus. None is all of them."""
    subject_prefix: str = ""
    partition: str | None = None


class Row(NamedTuple):
    """Rows sort by their first two fields, which a replay keeps."""

    stream: bytes
    key: bytes
    matched: str
    """The question's terms that it has, with their counts, as a tsvector."""
    length: int
    similarity: float | None
    asking: float
    tells_time: bool
    speaker: str
    said_at: float | None
    thread: int
    position: int
    assistant: bool
    told: bytes
    traits: bytes
    section: int = 0
    opening: bool = True
    title: str = ""
    siblings: int = 0
    """How many passages its item has, where the pool may lack some."""
    layer: int = 0


@dataclass(frozen=True)
class Pooled:
    """Passages in the order of their rows. What they have of a query is in the pool alone."""

    pool: Pool
    row: Callable[[int], Row]
    """Of the passage with this index in the pool. A shelf makes only those that are asked for."""

    @classmethod
    def of(cls, rows: Sequence[Row], terms: Sequence[str]) -> "Pooled":
        """There must be one."""
        return cls(pool_of(rows, terms), rows.__getitem__)


class Sketch(NamedTuple):
    """Enough of some passages to tell whether they are a fair choice."""

    item: Integers
    """The same number for the passages of one stream."""
    assistant: NDArray[np.bool_]
    thread: Integers

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Sketch":
        assistant, thread = [row.assistant for row in rows], [row.thread for row in rows]
        return cls(_numbered(row.stream for row in rows), np.array(assistant, bool), np.array(thread, np.int64))


class Detail(NamedTuple):
    corpus: str
    partition: str
    subject: str
    text: bytes
    start: int
    vector: Vector | None
    indexed_seq: int
    notability: float
    reading: Reading | None = None
    """Of its text, where the detail is kept from one search to the next."""


DISTANCE = "embedding <#> %(_vector)b::halfvec"
MATCHED = """ts_filter(setweight(words, 'A', %(_terms)s::text[]), ARRAY['a']::"char"[])"""
_COLUMNS = """
    uuid_send(stream), key, {}::text, length, {}, asking, tells_time, speaker, date_part('epoch', said_at), thread,
    position, assistant, told, traits, section, opening, title, 0, layer
"""
_ROW = _COLUMNS.format(MATCHED, f"-({DISTANCE})")
ROW_FOR_NO_QUERY = _COLUMNS.format("''", "NULL::float8")
# OFFSET 0, here and elsewhere, keeps a lookup by key, whatever the planner believes of a growing table.
_FILTER = """ AND EXISTS (
    SELECT FROM search.entries WHERE workspace = p.workspace AND stream = p.stream AND ({}) OFFSET 0
)"""


class Reader:
    """One search's view of the index.

    In its statements `{scope}` is a condition for any table, and `{visible}` is that and the caller's
    filters, for passages named `p`.
    """

    def __init__(
        self,
        conn: Connection,
        scope: Scope,
        where: Filter | None,
        exclude: Sequence[UUID],
        terms: Sequence[str] = (),
        vector: Vector | None = None,
        superseded: bool = False,
    ) -> None:
        self.scope, self.terms, self.vector = scope, terms, vector
        self._conn = conn
        self._scope, self._parameters = condition_of(scope)
        self._parameters |= {"_exclude": list(exclude), "_terms": list(terms), "_vector": vector}
        self._visible = self._scope + (" AND stream <> ALL(%(_exclude)b::uuid[])" if exclude else "")
        if not superseded:
            self._visible += " AND NOT superseded"
        if where:
            self._visible += _FILTER.format(where[0])
            self._parameters |= where[1]

    async def fetch(self, statement: str, **parameters: Any) -> list[Any]:
        statement = statement.format(scope=self._scope, visible=self._visible)
        cursor = await self._conn.execute(statement, self._parameters | parameters, binary=True)
        return await cursor.fetchall()

    async def rows(self, source: str = "search.passages p WHERE {visible}", **parameters: Any) -> list[Row]:
        """`source` is all that follows FROM."""
        return list(map(Row._make, await self.fetch(f"SELECT {_ROW} FROM {source}", **parameters)))

    async def details(self, rows: Sequence[Row], *, vectors: bool = True) -> list[Detail | None]:
        if not rows:
            return []
        statement = f"""
            SELECT place, found.* FROM unnest(%(_streams)b::uuid[], %(_keys)b::bytea[])
            WITH ORDINALITY hit (s, k, place), LATERAL (
                SELECT corpus, partition, subject, text, starts[array_position(keys, key)],
                    {"embedding" if vectors else "NULL"}, seq, notability
                FROM search.passages JOIN search.entries USING (workspace, stream)
                JOIN search.progress USING (workspace, stream)
                WHERE workspace = %(_workspace)s AND stream = s AND key = k OFFSET 0
            ) found"""
        streams, keys = [UUID(bytes=row.stream) for row in rows], [row.key for row in rows]
        details: list[Detail | None] = [None] * len(rows)
        for place, *detail in await self.fetch(statement, _streams=streams, _keys=keys):
            details[place - 1] = Detail(*detail)
        return details


def condition_of(scope: Scope) -> tuple[str, dict[str, Any]]:
    parameters: dict[str, Any] = {"_workspace": scope.workspace}
    corpora = []
    for number, (corpus, subjects) in enumerate(scope.corpora.items()):
        parameters |= {f"_corpus{number}": corpus, f"_subjects{number}": list(subjects or ())}
        exact = "" if subjects is None else f" AND subject = ANY(%(_subjects{number})s::text[])"
        corpora.append(f"corpus = %(_corpus{number})s{exact}")
    condition = f"workspace = %(_workspace)s AND corpus <> '' AND ({' OR '.join(corpora) or 'false'})"
    if scope.subject_prefix:
        parameters["_prefix"] = scope.subject_prefix
        condition += " AND starts_with(subject, %(_prefix)s)"
    if scope.partition is not None:
        parameters["_partition"] = scope.partition
        condition += " AND partition = %(_partition)s"
    return condition, parameters


def _term_counts(matched: Sequence[str], terms: Sequence[str]) -> Floats:
    """A row for each tsvector, given as text, and a column for each term."""
    columns = {term: column for column, term in enumerate(terms)}
    distinct: dict[str, int] = {}
    rows = [distinct.setdefault(words, len(distinct)) for words in matched]
    counts = np.zeros((len(distinct), len(terms)))
    for words, row in distinct.items():
        for term, count in COUNTED_TERM.findall(words):
            counts[row, columns[term]] = int(count)
    return counts.take(rows, axis=0)


def pool_of(rows: Sequence[Row], terms: Sequence[str]) -> Pool:
    column = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
    item = _numbered(column["stream"])
    return Pool(
        counts=_term_counts(column["matched"], terms),
        length=np.array(column["length"], float),
        similarity=np.array(column["similarity"], float),
        asking=np.array(column["asking"], float),
        tells_time=np.array(column["tells_time"], bool),
        speaker=column["speaker"],
        said_at=np.array(column["said_at"], float),
        thread=np.array(column["thread"], np.int64),
        position=np.array(column["position"], np.int64),
        assistant=np.array(column["assistant"], bool),
        layer=np.array(column["layer"], np.int8),
        traits=traits_table(column["traits"]),
        told=told_of(column["told"]),
        layout=Layout(
            item=item,
            size=np.maximum(np.bincount(item)[item], column["siblings"]),
            section=_numbered(zip(column["stream"], column["section"], strict=True)),
            opening=np.array(column["opening"], bool),
            title=column["title"],
        ),
    )


def _numbered(values: Iterable[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def statements_of(rows: Sequence[Row], details: Sequence[Detail]) -> Statements:
    vectors = [detail.vector.to_numpy() if detail.vector else None for detail in details]
    blank = np.zeros(max((len(vector) for vector in vectors if vector is not None), default=0))
    return Statements(
        readings=[detail.reading or Reading(detail.text.decode()) for detail in details],
        authors=[(*detail[:3], row.speaker, row.assistant) for row, detail in zip(rows, details, strict=True)],
        said_at=np.array([row.said_at for row in rows], float),
        thread=np.array([row.thread for row in rows], np.int64),
        position=np.array([row.position for row in rows], np.int64),
        traits=traits_table([row.traits for row in rows]),
        vectors=np.array([blank if vector is None else vector for vector in vectors], float),
    )


def traits_table(packed: Sequence[bytes]) -> Floats:
    joined = b"".join([traits or _NO_TRAITS for traits in packed])
    return np.frombuffer(joined, "<f2").reshape(len(packed), -1).astype(float)


def told_of(packed: Sequence[bytes]) -> Floats:
    spans = np.frombuffer(b"".join(packed), "<f8").reshape(-1, 2)
    owners = np.repeat(np.arange(len(packed)), [len(told) // 16 for told in packed])
    return np.column_stack([owners, spans])
