"""What applies whatever the question: pinned memories, standing constraints, and who the subject is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

import numpy as np

from events.text.words import query_terms
from projections.search.candidates import Detail, Filter, Row, Scope, statements_of
from projections.search.corrections import Statements, pair_signals
from projections.search.cues import rule_among_other_things
from projections.search.fitted import Fitted, Sense, chance, fitted
from projections.search.shelved import Cached, Index, source_of
from projections.search.traits import MARKED, PINNED, STANDS_OUT, Trait, doubt_of

Sort = Literal["pinned", "constraint", "identity"]

_CHANGES = 48  # of the latest statements that tell of one, so many are checked against the profile
_COMPARED = 48
_REPLACED = 0.4
_REPEATED = 0.85  # the share of words


@dataclass(frozen=True)
class Line:
    stream: UUID
    sort: Sort
    strength: float
    """From 0 to 1. It is 1 for what is pinned, or marked by a language model."""
    text: str
    start: int
    indexed_seq: int
    rule: str
    """The part of a constraint that holds even if the rest of its text is outdated. Mostly empty."""
    rest_outdated: bool


async def profile(
    index: Index, scope: Scope, model: str | None, *, where: Filter | None, exclude: Sequence[UUID], limit: int
) -> list[Line]:
    """Pinned lines first, then constraints, then identity, the surest of each first."""
    source = source_of(index, scope, where, exclude)
    rows = await source.notable(max(2 * limit, _COMPARED), _CHANGES)
    known = index.shelf.profile if isinstance(index, Cached) else None
    if known and known[0] == rows:
        return known[1][:limit]
    found = [(row, detail) for row, detail in zip(rows, await source.details(rows), strict=True) if detail]
    if not found:
        return []
    sense = Sense.of(model if all(detail.vector for _, detail in found) else None)
    lines = lines_of([row for row, _ in found], [detail for _, detail in found], sense, fitted())
    if isinstance(index, Cached):
        index.shelf.profile = rows, lines
    return lines[:limit]


def lines_of(rows: Sequence[Row], details: Sequence[Detail], sense: Sense, models: Fitted) -> list[Line]:
    statements = statements_of(rows, details)
    signals, later = pair_signals(statements, sense, models), statements.may_replace
    serious = 1 - doubt_of(statements.traits)
    replaces = models.network("outdates", sense).choices(signals, statements.may_outdate) * serious[:, np.newaxis]
    repeats = (signals["same_words"] > _REPEATED) & (signals["other_numbers"] < 1 - _REPEATED)
    outdates = ((replaces > _REPLACED) | repeats) & later
    lines: dict[bytes, Line] = {}
    for old, (row, detail, traits) in enumerate(zip(rows, details, statements.traits, strict=True)):
        if detail.notability < STANDS_OUT:
            continue
        constrains = detail.notability >= MARKED or traits[Trait.CONSTRAINT] >= traits[Trait.IDENTITY]
        sort: Sort = "pinned" if detail.notability >= PINNED else "constraint" if constrains else "identity"
        text, successors = statements.texts[old], np.flatnonzero(outdates[:, old]).tolist()
        rule = "" if sort == "pinned" else rule_among_other_things(text)
        if any(_bears_on(rule, statements, new) for new in successors):
            rule = ""
        if sort == "pinned" or rule or not successors:
            strength, partly = min(detail.notability, 1.0), bool(rule and successors)
            sort = "constraint" if rule else sort
            line = Line(UUID(bytes=row.stream), sort, strength, text, detail.start, detail.indexed_seq, rule, partly)
            lines.setdefault(row.stream, line)
    return sorted(lines.values(), key=lambda line: (line.sort != "pinned", line.sort, -line.strength))


def _bears_on(rule: str, statements: Statements, new: int) -> bool:
    """Whether a later statement may change a rule, and not only what was said beside it."""
    constrains = chance(statements.traits[new, Trait.CONSTRAINT]) >= STANDS_OUT
    return bool(constrains or set(query_terms(rule)) & set(query_terms(statements.texts[new])))
