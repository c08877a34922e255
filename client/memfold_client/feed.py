"""Every change, in order, from a cursor."""

from memfold_client._drivers import Item, Items, Mode, Steps, listing, operation
from memfold_client._parsing import parse
from memfold_client._session import PAGE_SIZE, Resource
from memfold_client.history_results import Change, Changes
from memfold_client.tasks import LONGEST_POLL_SECONDS
from memfold_client.writes import ALL_WRITES, Writes


class Feed(Resource[Mode]):
    """With no subject named, it covers all that the key can read. With no cursor, it starts at the beginning."""

    @operation
    def now(self) -> Steps[str]:
        """The cursor after every write so far."""
        return str((yield from self._session.v2("feed", {"start": "now"}))["next_cursor"])

    @listing
    def changes(self, cursor: str | None = None, *, follow: bool = False, by: Writes = ALL_WRITES) -> Items[Change]:
        """The changes after a cursor, oldest first. With `follow`, it waits for more and never ends.

        Keep the `cursor` of the last change that you handled. `ResyncRequiredError` says that it is no longer valid.
        """
        while True:
            page = yield from self._read(cursor, PAGE_SIZE, LONGEST_POLL_SECONDS if follow else 0, by)
            for change in page.items:
                yield Item(change)
            if not (follow or page.has_more):
                return
            cursor = page.next_cursor

    @operation
    def read(
        self, cursor: str | None = None, *, limit: int = 100, wait: float = 0, by: Writes = ALL_WRITES
    ) -> Steps[Changes]:
        """One page. `wait` holds the reply for up to 30 seconds, until there is a change."""
        return self._read(cursor, limit, wait, by)

    def _read(self, cursor: str | None, limit: int, wait: float, by: Writes) -> Steps[Changes]:
        body = self._scope.place | vars(by) | {"cursor": cursor, "limit": limit, "wait": wait}
        return parse(Changes, (yield from self._session.v2("feed", body, wait=wait)))
