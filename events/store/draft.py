"""Events that have been decided and sealed, but not yet appended."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from blake3 import blake3

from events.domain.model import Actor, ById, Event, Stamp
from events.domain.registry import RULES
from events.store.codec import FIRST_LINK, Envelope, seal_event, seal_state
from events.store.crypto import MasterKey
from events.store.head import Head, fold_cost
from events.store.idempotency import Idempotency

SNAPSHOT_FROM_COST = 32 * 2**10  # about 16 small events; a larger state is stored less often


class Draft:
    """The next events of one stream. They commit only if `expected` is still its head."""

    def __init__(self, address: ById, expected: Head[Any] | None, master_key: MasterKey) -> None:
        self.address = address
        self.expected = self.head = expected
        self.master_key_name = master_key.name
        self.wrapped_key: bytes | None
        self.key, self.wrapped_key = (
            (expected.key, None) if expected else master_key.new_stream_key(address.workspace, address.stream)
        )
        self.events: list[dict[str, Any]] = []
        self.tasks: list[dict[str, Any]] = []
        self.snapshots: list[dict[str, Any]] = []
        self.unused_keys: list[bytes] = []  # idempotency keys that these decisions assume are new

    def add(
        self,
        events: Sequence[Event],
        actor: Actor,
        task: UUID,
        *,
        task_part: int | None = 0,
        idempotency: Idempotency | None = None,
        at: datetime | None = None,
    ) -> Head[Any]:
        """Add one decision's events. With a `task_part`, the task waits for this stream."""
        for event in events:
            self._add(event, actor, task, at or datetime.now(UTC))
        head = self.head
        assert head is not None and events
        if idempotency:
            self.events[-1] |= {"idempotency_key": idempotency.key, "request": idempotency.request}
        if task_part is not None:
            self.tasks.append({"id": task, "part": task_part, "seq": head.seq})
        return head

    def _add(self, event: Event, actor: Actor, task: UUID, now: datetime) -> None:
        workspace, kind, stream = self.address
        last = self.head
        seq, at, previous = (last.seq + 1, max(now, last.at), last.hash) if last else (1, now, FIRST_LINK)
        state = RULES[kind].aggregate.evolve(last.state if last else None, event, Stamp(seq, at, actor.principal))
        payload = seal_event(self.key, seq, event)
        envelope = Envelope(
            seq=seq,
            version=state.version,
            at=at,
            task=task,
            schema=event.schema,
            type=event.type,
            partition=state.place.partition,
            subject=state.place.subject,
            key_id=actor.key_id,
            principal=actor.principal,
            digest=blake3(payload).digest(),
        )
        chain = envelope.chained(workspace, stream, previous)
        self.events.append({**envelope._asdict(), "hash": chain, "payload": payload})
        cost = (last.fold_cost if last else 0) + fold_cost(payload)
        if cost >= max(SNAPSHOT_FROM_COST, 2 * state.weight):
            self.snapshots.append({"seq": seq, "payload": seal_state(self.key, seq, state)})
            cost = 0
        base = (last.base_seq, last.base_version) if last else (0, 0)
        self.head = Head(workspace, stream, kind, self.key, state, seq, chain, at, task, *base, cost)

    @property
    def relinks(self) -> bool:
        before = self.expected.state.links if self.expected else frozenset()
        return self.head is not None and self.head.state.links != before
