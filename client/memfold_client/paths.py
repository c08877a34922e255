"""Path files: any text, kept exactly as written under a path, and learned from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from memfold_client import _editing
from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._editing import EDIT_ATTEMPTS, precondition
from memfold_client._parsing import parse
from memfold_client._session import PAGE_SIZE, pages, write_key
from memfold_client.merging import Merging
from memfold_client.names import SPACE, check_path
from memfold_client.tasks import Write

FILES = "/v1/files"


@dataclass(frozen=True, kw_only=True)
class PathInfo:
    path: str
    size: int  # in characters
    version: int
    updated_at: datetime


@dataclass(frozen=True, kw_only=True)
class PathFile(PathInfo):
    text: str
    labels: dict[str, str]
    file_id: str = ""


@dataclass(frozen=True, kw_only=True)
class PathWrite(PathInfo, Write[Mode]):
    created: bool
    unchanged: bool
    file_id: str = ""


@dataclass(frozen=True, kw_only=True)
class PathMove(Write[Mode]):
    moved: int


class Paths(Merging[Mode]):
    """With no subject named, these are the files of the key's own space.

    `Memory.files` takes a path too, and has outlines, sections, appends, versions and grep.
    """

    @operation
    def read(self, path: str) -> Steps[PathFile]:
        return self._read(path)

    @operation
    def write(
        self,
        path: str,
        text: str,
        *,
        expected_version: int | None = None,
        create: bool = False,
        labels: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[PathWrite[Mode]]:
        """Create or replace the file. With `create`, only create it. Without `labels`, it keeps those it has."""
        return self._write(path, text, precondition(expected_version, create), labels, idempotency_key)

    @operation
    def edit(
        self, path: str, change: Callable[[str], str], *, create: bool = False, attempts: int = EDIT_ATTEMPTS
    ) -> Steps[PathWrite[Mode]]:
        """Write `change(text)`, reading and calling it again whenever another writer got in between.

        With `create`, a missing file counts as empty.
        """

        def read() -> Steps[tuple[str, int]]:
            file = yield from self._read(path)
            return file.text, file.version

        def write(text: str, version: int | None) -> Steps[PathWrite[Mode]]:
            return self._write(path, text, precondition(version, create=version is None), None, None)

        return _editing.edit(read, change, write, create=create, attempts=attempts)

    @listing
    def list(self, prefix: str = "/") -> Items[PathInfo]:
        """The files whose path starts with `prefix`, in path order."""
        query = self._where(prefix=_checked_prefix(prefix), limit=PAGE_SIZE)
        return pages(PathInfo, lambda cursor: self._session.get(FILES, **query, cursor=cursor), "files", "next")

    @operation
    def move(self, origin: str, target: str, *, expected_version: int | None = None) -> Steps[PathMove[Mode]]:
        """Move a file, or all beneath a directory. If any new path is taken, nothing moves: `ConflictError`."""
        reply = yield from self._session.request(
            "POST",
            f"{FILES}/move",
            query=self._where(),
            body={"from": check_path(origin), "to": check_path(target)},
            headers=precondition(expected_version),
            repeatable=False,
        )
        return parse(PathMove, reply, _session=self._session)

    @operation
    def delete(self, path: str, *, hard: bool = False, expected_version: int | None = None) -> Steps[Write[Mode]]:
        """Delete the file and what only it taught. `hard` erases its past too."""
        query, headers = self._where(path=check_path(path), hard=hard), precondition(expected_version)
        reply = yield from self._session.request("DELETE", FILES, query=query, headers=headers, repeatable=False)
        return parse(Write, reply, _session=self._session)

    @operation
    def delete_prefix(self, prefix: str, *, hard: bool = False) -> Steps[int]:
        """Delete every file whose path starts with `prefix`, and return how many there were."""
        query, deleted = self._where(prefix=_checked_prefix(prefix), hard=hard), 0
        while True:
            reply = yield from self._session.request("DELETE", FILES, query=query, repeatable=False)
            deleted += int(reply["deleted"])
            if not reply["more"]:
                return deleted

    @operation
    def correct_fact(self, id: int | str, text: str) -> Steps[Write[Mode]]:
        """Reword a fact that was learned from a file. The file stays as it is."""
        return self._change_fact("PATCH", id, {"text": text})

    @operation
    def forget_fact(self, id: int | str) -> Steps[Write[Mode]]:
        """Delete a fact that was learned from a file. The file stays as it is, and does not teach it again."""
        return self._change_fact("DELETE", id, None)

    def _change_fact(self, method: str, id: int | str, body: dict[str, Any] | None) -> Steps[Write[Mode]]:
        route = f"/v1/memories/{int(id)}"
        reply = yield from self._session.request(method, route, query=self._where(), body=body, repeatable=False)
        return parse(Write, reply, _session=self._session)

    def _where(self, **query: Any) -> dict[str, Any]:
        self._scope.refuse_partition("Path files")
        entity = self._scope.entity
        return {"space" if SPACE.fullmatch(entity or "") else "entity_id": entity, **query}

    def _read(self, path: str) -> Steps[PathFile]:
        reply = yield from self._session.get(FILES, **self._where(path=check_path(path)))
        return parse(PathFile, reply, labels=reply["source"]["labels"], file_id=_file_id(reply))

    def _write(
        self, path: str, text: str, headers: dict[str, str], labels: Mapping[str, str] | None, key: str | None
    ) -> Steps[PathWrite[Mode]]:
        reply = yield from self._session.request(
            "PUT",
            FILES,
            query=self._where(),
            body={"path": check_path(path), "text": text, "labels": None if labels is None else dict(labels)},
            headers={"Idempotency-Key": write_key(key), **headers},
            repeatable=True,
        )
        return parse(PathWrite, reply, _session=self._session, file_id=_file_id(reply))


def _file_id(reply: dict[str, Any]) -> str:
    """Spelt as history and the feed spell it."""
    return str(UUID(reply["source"]["id"]))


def _checked_prefix(prefix: str) -> str:
    if prefix != "/":
        check_path(prefix.removesuffix("/"))
    return prefix
