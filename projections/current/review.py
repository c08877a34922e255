"""What waits for a person's verdict, and what has had one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from events.domain.access import Caller
from events.domain.files.flags import SCREENED_KINDS
from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.model import Kind, State
from events.domain.registry import REVIEWED_KINDS, RULES
from events.domain.review import Trust
from events.store import conditions
from events.store.head import Head
from events.store.log import Log
from projections.current.cursor_pages import Position, newest_first
from projections.current.flagged_passages import Passage, flagged_passages
from projections.kinds.registry import REVIEWED
from projections.queried import Tables, tables_for

Standing = Literal["flagged", "rejected", "pending", "unverified", "approved"]

WAITING: tuple[Standing, ...] = ("flagged", "pending")
HELD_BACK: tuple[Standing, ...] = ("flagged", "rejected", "pending")
LISTED_KINDS = (*REVIEWED_KINDS, *SCREENED_KINDS)
AWAITS_APPROVAL = "it is newer than the approved version"
FOLLOWS_UNSERVED = "it answers or repeats a memory that is withheld or deleted"
BORROWS_WITHHELD = "the question that it answers is withheld"

_VIEW_OF_STATE = {RULES[view.kinds[0]].aggregate.state: view for view in REVIEWED}


def reviewable(tables: Tables) -> str:
    """`standing_of` in SQL."""
    items = " UNION ALL ".join(
        f"""SELECT workspace, stream, created_at, {view.kind_sql} AS kind, partition, subject, live, verification,
        withheld AND NOT {view.hidden_sql} AS flagged, {view.pending_sql} AS pending,
        {view.background_sql} AS background FROM {tables[f"current.{view.table}"]} t"""
        for view in REVIEWED
    )
    items += f""" UNION ALL SELECT workspace, stream, created_at, kind, partition, subject, live, 'unverified',
        true, false, false FROM {tables["current.files"]} t WHERE flagged"""
    return f"""SELECT workspace, stream, created_at FROM ({items}) r WHERE live AND kind = ANY(%(kinds)s) AND CASE
        WHEN verification <> 'unverified' THEN verification WHEN pending THEN 'pending' WHEN flagged THEN 'flagged'
        ELSE 'unverified' END = ANY(%(standings)s)"""


@dataclass(frozen=True)
class Case:
    head: Head[Any]
    replaces: list[Head[Memory]]  # the memories that approving it would supersede
    passages: Sequence[Passage] = ()  # a file's flagged ones


def trust_of(state: State) -> Trust:
    """In the newest version, which is the one under review."""
    return _VIEW_OF_STATE[type(state)].trust(state)


def standing_of(state: State) -> Standing:
    verification = trust_of(state).verification
    if verification != "unverified":
        return verification
    view = _VIEW_OF_STATE[type(state)]
    if view.is_pending(state):
        return "pending"
    return "flagged" if state.withheld and not view.is_hidden(state) else "unverified"


def reason_of(state: State) -> str | None:
    """Why keys are not served its newest version."""
    usual = {"rejected": "a person rejected it", "pending": AWAITS_APPROVAL}
    reason = trust_of(state).flag or usual.get(standing_of(state))
    if reason is None and isinstance(state, Memory) and state.is_hidden:
        return FOLLOWS_UNSERVED if state.background else BORROWS_WITHHELD
    return reason


async def list_cases(
    log: Log,
    caller: Caller,
    *,
    standings: Collection[Standing] = HELD_BACK,
    kinds: Collection[Kind] = REVIEWED_KINDS,
    subject: str | None = None,
    background: bool = False,
    after: Position | None = None,
    limit: int,
) -> tuple[list[Case], Position | None]:
    """Newest first, and where the next page starts. Background memories that are held back are always listed."""
    caller.require_person()
    tables = await tables_for(log, caller.workspaces, kinds, [subject] if subject else None)
    condition, parameters = conditions.readable(caller, "r")
    source = f"{reviewable(tables)} AND {condition}" + (" AND subject = %(subject)s" if subject else "")
    source += "" if background else " AND (flagged OR NOT background)"
    parameters |= tables.parameters
    parameters |= {"kinds": [kind.value for kind in kinds], "standings": list(standings), "subject": subject}

    def holds(head: Head[Any]) -> bool:
        return head.state.live and (isinstance(head.state, File) or standing_of(head.state) in standings)

    listing = await newest_first(log, source, parameters, holds, after=after, limit=limit)
    cases = [await case_of(log, caller, head) for head in listing.heads]
    return [case for case in cases if case.passages or case.head.kind not in SCREENED_KINDS], listing.next


async def case_of(log: Log, caller: Caller, head: Head[Any]) -> Case:
    if isinstance(head.state, File):
        head, passages = await flagged_passages(log, caller, head)
        return Case(head, [], passages)
    memory = head.state
    if not (isinstance(memory, Memory) and memory.replaces):
        return Case(head, [])
    rivals = await log.heads(head.workspace, memory.replaces)
    return Case(head, [rival for rival in rivals.values() if memory.would_supersede(rival.state)])
