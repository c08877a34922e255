"""Memory files: named, versioned markdown."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from memfold_client import _editing
from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._editing import EDIT_ATTEMPTS, precondition
from memfold_client._parsing import parse
from memfold_client._session import PAGE_SIZE, pages, write_key
from memfold_client.errors import InvalidRequestError
from memfold_client.file_results import Diff, File, FileDeletion, FileHit, FileInfo, FileVersion, FileWrite, GrepResult
from memfold_client.merging import Merging
from memfold_client.names import check_name

FILES = "/v1/memory/files"


class Files(Merging[Mode]):
    """A write may name an `author`, for attribution, and its own `idempotency_key`, to be safe to run again."""

    @operation
    def read(
        self,
        name: str,
        *,
        version: int | None = None,
        section: str | None = None,
        outline: bool = False,
        offset: int | None = None,
        max_bytes: int | None = None,
    ) -> Steps[File]:
        """The file, one section (by heading or slug), a page of either, or only the outline."""
        return self._read(name, version=version, section=section, outline=outline, offset=offset, max_bytes=max_bytes)

    @operation
    def write(
        self,
        name: str,
        content: str,
        *,
        expected_version: int | None = None,
        create: bool = False,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[FileWrite[Mode]]:
        """Replace the whole file. Pass the `expected_version` that you read, or `create=True`."""
        return self._write(name, content, _required(expected_version, create), author, idempotency_key)

    @operation
    def edit(
        self,
        name: str,
        change: Callable[[str], str],
        *,
        create: bool = False,
        author: str | None = None,
        attempts: int = EDIT_ATTEMPTS,
    ) -> Steps[FileWrite[Mode]]:
        """Write `change(text)`, reading and calling it again whenever another writer got in between.

        With `create`, a missing file counts as empty.
        """

        def read() -> Steps[tuple[str, int]]:
            file = yield from self._read(name)
            return file.content, file.version

        def write(content: str, headers: dict[str, str]) -> Steps[FileWrite[Mode]]:
            return self._write(name, content, headers, author, None)

        return _editing.edit(read, change, write, create=create, attempts=attempts)

    @operation
    def append(
        self,
        name: str,
        content: str,
        *,
        expected_version: int | None = None,
        create_if_missing: bool = True,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[FileWrite[Mode]]:
        """Add to the end of the file. Concurrent appends all land."""
        patch = {"op": "append", "content": content, "create_if_missing": create_if_missing}
        return self._write(name, patch, precondition(expected_version), author, idempotency_key)

    @operation
    def append_section(
        self,
        name: str,
        section: str,
        content: str,
        *,
        expected_version: int | None = None,
        level: int = 2,
        create_if_missing: bool = True,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[FileWrite[Mode]]:
        """Add under a heading. Concurrent appends all land. `level` is for a heading that has to be made."""
        patch = _section_patch("append_section", section, content, level, create_if_missing)
        return self._write(name, patch, precondition(expected_version), author, idempotency_key)

    @operation
    def replace_section(
        self,
        name: str,
        section: str,
        content: str,
        *,
        expected_version: int | None = None,
        create: bool = False,
        level: int = 2,
        create_if_missing: bool = True,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[FileWrite[Mode]]:
        """Replace what is under a heading. Pass the `expected_version` that you read, or `create=True`."""
        patch = _section_patch("replace_section", section, content, level, create_if_missing)
        return self._write(name, patch, _required(expected_version, create), author, idempotency_key)

    @operation
    def delete(
        self, name: str, *, hard: bool = False, expected_version: int | None = None
    ) -> Steps[FileDeletion[Mode]]:
        """Hide the file or, with `hard`, erase every version of it for good."""
        reply = yield from self._session.request(
            "DELETE",
            self._route(name),
            query=self._where(hard=hard),
            headers=precondition(expected_version),
            repeatable=False,
        )
        return parse(FileDeletion, reply, _session=self._session)

    @listing
    def list(self, prefix: str | None = None) -> Items[FileInfo]:
        """The live files, in order of name."""
        query = self._where(prefix=prefix, limit=PAGE_SIZE)
        return pages(FileInfo, lambda cursor: self._session.get(FILES, **query, cursor=cursor), "files")

    @operation
    def versions(self, name: str, *, limit: int = 100) -> Steps[builtins.list[FileVersion]]:
        """The retained versions, newest first."""
        reply = yield from self._session.get(f"{self._route(name)}/versions", **self._where(limit=limit))
        return [parse(FileVersion, version) for version in reply["versions"]]

    @operation
    def diff(
        self, name: str, *, from_version: int | None = None, to_version: int | None = None, context: int = 3
    ) -> Steps[Diff]:
        """A unified diff; by default, what the current version changed."""
        query = self._where(to=to_version, context=context) | {"from": from_version}
        return parse(Diff, (yield from self._session.get(f"{self._route(name)}/diff", **query)))

    @operation
    def grep(
        self,
        pattern: str,
        *,
        regex: bool = False,
        ignore_case: bool = False,
        files: Sequence[str] | None = None,
        context: int = 0,
        max_matches: int = 100,
    ) -> Steps[GrepResult]:
        """The lines that hold a literal text or, with `regex`, match an RE2 pattern."""
        body = {
            "entity_id": self._scope.entity,
            "pattern": pattern,
            "regex": regex,
            "ignore_case": ignore_case,
            "files": files,
            "context": context,
            "max_matches": max_matches,
        }
        query = {"partition": self._scope.partition}
        reply = yield from self._session.request("POST", f"{FILES}/grep", query=query, body=body, repeatable=True)
        return parse(GrepResult, reply)

    @operation
    def search(
        self, query: str, *, prefix: str = "", limit: int = 10, offset: int = 0
    ) -> Steps[builtins.list[FileHit]]:
        """The best passage of each matching file whose name starts with `prefix`, by meaning and by keyword."""
        asked = self._where(q=query, k=limit, offset=offset, tag_prefix=f"memfile:{prefix}")
        reply = yield from self._session.get("/v1/search", **asked)
        return [parse(FileHit, hit | hit["memory_file"]) for hit in reply["results"] if "memory_file" in hit]

    def _where(self, **query: Any) -> dict[str, Any]:
        return {"entity_id": self._scope.entity, "partition": self._scope.partition, **query}

    def _route(self, name: str) -> str:
        if self._scope.entity is None:
            raise InvalidRequestError("A memory file belongs to a user or an agent: name one.")
        return f"{FILES}/{check_name(name)}"

    def _read(self, name: str, **query: Any) -> Steps[File]:
        return parse(File, (yield from self._session.get(self._route(name), **self._where(**query))))

    def _write(
        self, name: str, body: str | dict[str, Any], headers: dict[str, str], author: str | None, key: str | None
    ) -> Steps[FileWrite[Mode]]:
        whole = isinstance(body, str)
        reply = yield from self._session.request(
            "PUT" if whole else "PATCH",
            self._route(name),
            query=self._where(author=author),
            body=body,
            headers={"Content-Type": "text/markdown; charset=utf-8", "Idempotency-Key": write_key(key), **headers},
            repeatable=True,
        )
        return parse(FileWrite, reply, _session=self._session)


def _section_patch(op: str, section: str, content: str, level: int, create_if_missing: bool) -> dict[str, Any]:
    return {"op": op, "section": section, "content": content, "level": level, "create_if_missing": create_if_missing}


def _required(expected_version: int | None, create: bool) -> dict[str, str]:
    if expected_version is None and not create:
        raise InvalidRequestError("Pass the expected_version that you read, or create=True. Or use edit().")
    return precondition(expected_version, create)
