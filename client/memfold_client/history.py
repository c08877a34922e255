"""The past of a subject's files and memories, and ways back to it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._parsing import parse
from memfold_client._session import PAGE_SIZE, Resource, pages
from memfold_client.errors import InvalidRequestError
from memfold_client.history_results import (
    Blame,
    Comparison,
    Event,
    Reading,
    Restored,
    RollbackPlan,
    RolledBack,
    Snapshot,
    Undone,
    UndoPlan,
)
from memfold_client.names import check_name, check_path
from memfold_client.writes import ALL_WRITES, Writes

ItemKind = Literal["memory_file", "path_file", "memory", "fact", "document", "note"]
ItemId = str | int


class History(Resource[Mode]):
    """`file` is a memory file's name, or a path, which starts with "/". `id` names any item, a memory too.

    A time needs a time zone. With no subject named, it is the key's own, or else the owner's space.
    """

    @listing
    def list(
        self,
        file: str | None = None,
        *,
        id: ItemId | None = None,
        kinds: Sequence[ItemKind | Literal["procedure"]] | None = None,
        all_partitions: bool = False,
        all_subjects: bool = False,
        by: Writes = ALL_WRITES,
        diffs: bool = True,
        page_size: int = PAGE_SIZE,
    ) -> Items[Event]:
        """The events of an item or, if none is named, of the subject. Newest first."""
        of = self._subject(all_partitions) if file is None and id is None else self._item(file, id)
        body = of | {"kinds": kinds, "all_partitions": all_partitions, "diffs": diffs, "limit": page_size}
        body |= vars(by) | {"all_subjects": all_subjects or None}
        return pages(Event, lambda cursor: self._session.v2("history/list", body | {"cursor": cursor}))

    @operation
    def as_of(
        self,
        at: datetime | None = None,
        *,
        kinds: Sequence[ItemKind] | None = None,
        include_deleted: bool = False,
        include_assistant: bool | None = None,
        all_partitions: bool = False,
    ) -> Steps[Snapshot]:
        """The subject's files and memories as they stood at a time, or as they are."""
        body = self._subject(all_partitions) | {"at": at, "kinds": kinds, "include_deleted": include_deleted}
        body["include_assistant"] = include_assistant
        items: list[Any] = []
        cursor = None
        while True:
            page = yield from self._session.v2("history/items", body | {"limit": PAGE_SIZE, "cursor": cursor})
            items += page["items"]
            if (cursor := page["next_cursor"]) is None:
                return parse(Snapshot, page | {"items": items})

    @operation
    def read(
        self,
        file: str | None = None,
        *,
        id: ItemId | None = None,
        at: datetime | None = None,
        version: int | None = None,
    ) -> Steps[Reading]:
        """An item at a time or a version. With `at`, a path is the one that the file had then."""
        body = self._item(file, id) | {"at": at, "version": version}
        return parse(Reading, (yield from self._session.v2("history/read", body)))

    @operation
    def diff(
        self,
        file: str | None = None,
        *,
        id: ItemId | None = None,
        from_version: int | None = None,
        from_at: datetime | None = None,
        to_version: int | None = None,
        to_at: datetime | None = None,
        context: int = 3,
    ) -> Steps[Comparison]:
        """The change between two versions or times; by default, the last one."""
        sides = {"from_version": from_version, "from_at": from_at, "to_version": to_version, "to_at": to_at}
        body = self._item(file, id) | sides | {"context": context}
        return parse(Comparison, (yield from self._session.v2("history/diff", body)))

    @operation
    def blame(
        self,
        file: str | None = None,
        *,
        id: ItemId | None = None,
        at: datetime | None = None,
        version: int | None = None,
    ) -> Steps[Blame]:
        """For each line of a file, the version, author and principal that wrote it."""
        blame = yield from self._session.v2("history/blame", self._item(file, id) | {"at": at, "version": version})
        same = {"id": blame["item"]["id"], "version": blame["item"]["version"]}  # whatever is written meanwhile
        while len(blame["lines"]) < blame["total_lines"]:
            more = yield from self._session.v2("history/blame", same | {"first_line": len(blame["lines"]) + 1})
            blame["lines"] += more["lines"]
        return parse(Blame, blame)

    @operation
    def restore(
        self,
        file: str | None = None,
        *,
        id: ItemId | None = None,
        at: datetime | None = None,
        version: int | None = None,
        expected_version: int | None = None,
        to_path: str | None = None,
    ) -> Steps[Restored[Mode]]:
        """Bring back an old text as a new version or, with neither `at` nor `version`, a deleted item."""
        options = {"at": at, "version": version, "expected_version": expected_version, "to_path": to_path}
        body = self._item(file, id) | options
        reply = yield from self._session.v2("history/restore", body)
        return parse(Restored, reply, _session=self._session)

    @operation
    def plan_rollback(self, at: datetime, *, all_partitions: bool = False) -> Steps[RollbackPlan]:
        """A dry run: what `roll_back` would change, with diffs."""
        body = self._subject(all_partitions) | {"at": at, "dry_run": True}
        return parse(RollbackPlan, (yield from self._session.v2("history/rollback", body)))

    @operation
    def roll_back(
        self,
        at: datetime,
        *,
        expected_version: int | None = None,
        skip_pruned: bool = False,
        all_partitions: bool = False,
    ) -> Steps[RolledBack[Mode]]:
        """Put the subject back as it stood, all or nothing. Pass a plan's `version` to do only what it showed."""
        options = {"at": at, "expected_version": expected_version, "skip_pruned": skip_pruned}
        body = self._subject(all_partitions) | options
        reply = yield from self._session.v2("history/rollback", body)
        return parse(RolledBack, reply, _session=self._session)

    @operation
    def plan_undo(self, by: Writes) -> Steps[UndoPlan]:
        """A dry run: what `undo` would change, with diffs, and what it could not."""
        body = self._scope.place | vars(by) | {"dry_run": True}
        return parse(UndoPlan, (yield from self._session.v2("history/undo", body)))

    @operation
    def undo(self, by: Writes, *, expected_version: int | None = None) -> Steps[Undone[Mode]]:
        """Take back what one writer wrote, and keep what others did. With no subject named, in every subject.

        Pass a plan's `version` to do only what it showed. `undo(Writes(task_id=done.task_id))` undoes it.
        """
        body = self._scope.place | vars(by) | {"expected_version": expected_version}
        reply = yield from self._session.v2("history/undo", body)
        return parse(Undone, reply, _session=self._session)

    def _subject(self, all_partitions: bool) -> dict[str, Any]:
        return self._scope.place | {"all_partitions": all_partitions}

    def _item(self, file: str | None, id: ItemId | None) -> dict[str, Any]:
        if (file is None) == (id is None):
            raise InvalidRequestError("Name the item once: by a file's name or path, or by id.")
        if file is None:
            return {"id": str(id), "partition": self._scope.partition}
        return self._scope.place | ({"path": check_path(file)} if file.startswith("/") else {"name": check_name(file)})
