"""Working out what it takes to put a subject back as it stood."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

import orjson
from blake3 import blake3

from events.domain.access import Verb
from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.messages.model import Messages
from events.domain.model import MEMORY_KINDS, TEACHES, Kind
from events.errors import AlreadyExists
from events.store.database import rows
from events.store.head import Head
from events.store.past import EVENT_AT, Past, is_kept, is_withheld
from events.store.scope import Scope
from events.store.transaction import LOCK

Action = Literal["delete", "undelete", "rewrite", "move", "relabel", "resupport"]

# What memories are learned from goes back too, or a lagging worker would teach it all again.
SOURCE_KINDS = (Kind.MEMORY_FILE, *TEACHES)
VERSION_BITS = 52  # what JavaScript can hold exactly, with room to add one

SOURCE_TARGETS = f"""SELECT s.stream, e.seq, e.version FROM streams s LEFT JOIN {EVENT_AT} ON true
WHERE s.workspace = %(workspace)s AND s.stream = ANY(%(changed)s)"""
# Learning lags behind writing, and its events carry the write's task. So what was written
# by that time keeps what it taught, however late.
MEMORY_TARGETS = f"""WITH written AS MATERIALIZED (SELECT e.task FROM ({{sources}}) s, {EVENT_AT})
SELECT s.stream, e.seq, e.version FROM unnest(%(changed)s::uuid[]) s (stream) LEFT JOIN (
    SELECT stream, max(seq) AS seq, max(version) AS version FROM events
    WHERE workspace = %(workspace)s AND stream = ANY(%(changed)s)
      AND (at <= %(at)s OR task IN (SELECT task FROM written)) GROUP BY stream
) e USING (stream)"""


@dataclass(frozen=True)
class Step:
    now: Head[Any]
    then: Any  # its state at that time; None if it came later

    @property
    def stood(self) -> bool:
        return self.then is not None and self.then.live

    @property
    def actions(self) -> list[Action]:
        now, then = self.now.state, self.then
        if not self.stood:
            if now.live:
                return ["delete"]
            ended = (then.ending, then.supports) if isinstance(then, Memory) else ("deleted", ())
            still_linked = (
                isinstance(now, Memory) and (now.supports or ended[1]) and (now.ending, now.supports) != ended
            )
            return ["resupport"] if still_linked else []
        differs: dict[Action, bool] = {
            "undelete": not now.live,
            "rewrite": now.messages != then.messages if isinstance(now, Messages) else now.content != then.content,
            "move": isinstance(now, File) and now.place != then.place,
            "relabel": not isinstance(now, Memory) and now.attributes != then.attributes,
            "resupport": isinstance(now, Memory) and now.live and now.supports != then.supports,
        }
        return [action for action in differs if differs[action]]


@dataclass(frozen=True)
class Plan:
    sources: list[Step]
    memories: list[Step]
    pruned: list[Head[Any]]  # changed since, but what they were is no longer known
    withheld_count: int

    @property
    def steps(self) -> list[Step]:
        return [*self.sources, *self.memories]

    @property
    def version(self) -> int:
        """Stands for exactly these changes to exactly these heads."""
        heads = sorted(step.now.hash.hex() for step in self.steps)
        return 1 + int.from_bytes(blake3(orjson.dumps(heads)).digest(8)) % (1 << VERSION_BITS)

    @property
    def verbs(self) -> set[Verb]:
        """Those of the equivalent writes. A memory that ends with its sources' words takes none of its own."""
        planned = {step.now.stream for step in self.sources}

        def follows(step: Step) -> bool:
            theirs = {support.source for support in step.now.state.supports}
            return bool(theirs) and theirs <= planned and not step.stood

        acting = [*self.sources, *(step for step in self.memories if not follows(step))]
        actions = {action for step in acting for action in step.actions} - {"resupport"}
        return {Verb.DELETE if action == "delete" else Verb.WRITE for action in actions} or {Verb.WRITE}


async def plan(past: Past, scope: Scope, at: datetime, *, lock: bool) -> Plan:
    sources, pruned_sources, _ = await _steps(past, scope, SOURCE_KINDS, at, lock)
    memories, pruned_memories, withheld = await _steps(past, scope, MEMORY_KINDS, at, lock)
    # Only an erasure prunes a batch, and it is never taken back.
    pruned_sources = [head for head in pruned_sources if head.kind is not Kind.BATCH]
    staying = {head.stream for head in pruned_sources}
    memories = [step for step in memories if not staying & {link.source for link in step.now.state.links}]
    return Plan(sources, memories, [*pruned_sources, *pruned_memories], withheld)


async def _steps(
    past: Past, scope: Scope, kinds: Collection[Kind], at: datetime, lock: bool
) -> tuple[list[Step], list[Head[Any]], int]:
    caller = past.caller
    here, parameters = scope.condition(caller, "s")
    parameters |= {"workspace": caller.workspace, "at": at, "kinds": [kind.value for kind in kinds]}
    in_scope = f"SELECT * FROM streams s WHERE {here} AND (holds_name OR NOT holds_name)"  # an index for each half
    found = await rows(
        past.conn, f"SELECT stream FROM ({in_scope}) s WHERE kind = ANY(%(kinds)s) AND at > %(at)s", parameters
    )
    heads = await past.reader.heads(past.conn, caller.workspace, [row[0] for row in found], lock=LOCK if lock else "")
    teachers = f"{in_scope} AND kind = ANY(%(teachers)s)"
    targets = await rows(
        past.conn,
        MEMORY_TARGETS.format(sources=teachers) if kinds == MEMORY_KINDS else SOURCE_TARGETS,
        {**parameters, "changed": list(heads), "teachers": [kind.value for kind in TEACHES]},
    )
    wanted: list[tuple[Head[Any], int]] = []
    pruned, withheld = [], 0
    for stream, seq, version in sorted(targets):
        head = heads[stream]
        if seq == head.seq:
            continue
        if is_withheld(caller, head, version or head.state.version):
            withheld += 1
        elif seq and not is_kept(head, seq, version):
            pruned.append(head)
        else:
            wanted.append((head, seq or 0))
    folded = await past.fold((head, seq) for head, seq in wanted if seq)
    steps = [Step(head, folded[head.stream].state if seq else None) for head, seq in wanted]
    return [step for step in steps if step.actions], pruned, withheld


async def check_names(past: Past, steps: list[Step]) -> None:
    """Refuse if a name that a file must take back is held by one that stays, such as one whose past is pruned."""
    returning = [step for step in steps if step.stood and step.then.holds_name(step.now.kind)]
    wanted = {(step.now.kind.value, step.then.place.partition, step.then.place.name) for step in returning}
    planned: list[UUID] = [step.now.stream for step in steps]
    if not wanted:
        return
    held = await rows(
        past.conn,
        """SELECT kind, partition, name FROM streams WHERE workspace = %s AND subject = %s AND holds_name
        AND name = ANY(%s) AND stream <> ALL(%s) ORDER BY name""",
        (past.caller.workspace, returning[0].then.place.subject, [name for *_, name in wanted], planned),
    )
    for kind, partition, name in held:
        if (kind, partition, name) in wanted:
            raise AlreadyExists(f"A file that cannot be rolled back is now at {name}. Move or delete it first.")
