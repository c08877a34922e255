"""Whose work a lane takes next: workspaces take turns, and so do the subjects within each."""

from typing import NamedTuple
from uuid import UUID

from cachetools import LRUCache

from events.store import pending
from events.store.database import Connection
from events.store.pending import Lane, Lease
from events.store.turns import Party, Turns

STEPS_AT_ONCE = 4  # in one lane of one process
CROWD = 4  # more subjects than this share a step, which costs less than a step for each
WORKSPACES_REMEMBERED = 10_000


class _Place(NamedTuple):
    """Where a workspace's round of its subjects stands."""

    subject: str = ""
    newest: bool = True


def party_of(lease: Lease) -> Party:
    return Party(lease.workspace, lease.subjects)


class Rota:
    """A subject has one step under way at a time."""

    def __init__(self, lane: Lane, streams_a_step: int) -> None:
        self._lane = lane
        self._limit = streams_a_step
        self._steps = Turns(STEPS_AT_ONCE)
        self._under_way: list[Lease] = []
        self._last_workspace = UUID(int=0)
        self._places: LRUCache[UUID, _Place] = LRUCache(WORKSPACES_REMEMBERED)

    async def claim(self, conn: Connection) -> Lease | None:
        """The next lease, if there is room for one. Call `end` when it is over."""
        if not self._steps.has_room(None):
            return None
        # Leases that have run out come before all else: their tasks have had their wait in the queue.
        lease = await pending.claim_abandoned(conn, self._lane, limit=self._limit) or await self._next(conn)
        if lease:
            self._steps.take_anyway(party_of(lease))
            self._under_way.append(lease)
        return lease

    def end(self, lease: Lease) -> None:
        self._under_way.remove(lease)
        self._steps.give_back(party_of(lease))

    async def _next(self, conn: Connection) -> Lease | None:
        for workspace in await pending.due_workspaces(
            conn, self._lane, after=self._last_workspace, limit=STEPS_AT_ONCE
        ):
            if self._steps.has_room(Party(workspace, None)) and (lease := await self._next_of(conn, workspace)):
                self._last_workspace = workspace
                return lease
        return None

    async def _next_of(self, conn: Connection, workspace: UUID) -> Lease | None:
        busy = {subject for lease in self._under_way if lease.workspace == workspace for subject in lease.subjects}
        place = self._places.get(workspace, _Place())
        due = await pending.due_subjects(
            conn, self._lane, workspace, after=place.subject, limit=self._limit + len(busy)
        )
        idle = [subject for subject in due if subject not in busy]
        if not (subjects := idle[: self._limit if len(idle) > CROWD else 1]):
            return None
        # Each round takes from the other end of a subject's queue: its small write need not
        # wait behind its bulk import, and the import is not starved either.
        newest = place.newest ^ (min(subjects) <= place.subject or workspace not in self._places)
        self._places[workspace] = _Place(subjects[-1], newest)
        return await pending.claim(conn, self._lane, workspace, subjects, limit=self._limit, newest=newest)
