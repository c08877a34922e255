"""Versioned text, under a name (a memory file) or a path (a path file)."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from memfold_client import _editing
from memfold_client._drivers import Items, Mode, Steps, listing, operation
from memfold_client._editing import EDIT_ATTEMPTS, precondition
from memfold_client._parsing import parse
from memfold_client._session import PAGE_SIZE, pages, write_key
from memfold_client.errors import InvalidRequestError
from memfold_client.expiry import Expiry, ExpirySet
from memfold_client.file_results import Diff, File, FileDeletion, FileHit, FileInfo, FileVersion, FileWrite, GrepResult
from memfold_client.merging import Merging
from memfold_client.names import check_file, check_name, is_path

FILES = "/v1/memory/files"


class Files(Merging[Mode]):
    """A `name` that starts with "/" is a path file's. `Memory.paths` moves and labels those.

    A write may name an `author`, for attribution, and its own `idempotency_key`, to be safe to run again.
    """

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
        title: str | None = None,
        expires_at: Expiry | None = None,
        author: str | None = None,
        idempotency_key: str | None = None,
    ) -> Steps[FileWrite[Mode]]:
        """Replace the whole file. Pass the `expected_version` that you read, or `create=True`.

        A memory file with a `title` is shown and found by that, which can be in any script.
        """
        change = {"op": "put", "content": content, "title": title, "expires_at": expires_at}
        return self._write(name, change, _required(expected_version, create), create, author, idempotency_key)

    @operation
    def edit(
        self,
        name: str,
        change: Callable[[str], str],
        *,
        create: bool = False,
        author: str | None = None,
        attempts: int = EDIT_ATTEMPTS,
        expires_at: Expiry | None = None,
    ) -> Steps[FileWrite[Mode]]:
        """Write `change(text)`, reading and calling it again whenever another writer got in between.

        With `create`, a missing file counts as empty.
        """

        def read() -> Steps[tuple[str, int]]:
            file = yield from self._read(name)
            return file.content, file.version

        def write(content: str, version: int | None) -> Steps[FileWrite[Mode]]:
            put = {"op": "put", "content": content, "expires_at": expires_at}
            return self._write(name, put, version, version is None, author, None)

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
        return self._write(name, patch, expected_version, False, author, idempotency_key)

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
        return self._write(name, patch, expected_version, False, author, idempotency_key)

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
        return self._write(name, patch, _required(expected_version, create), create, author, idempotency_key)

    @operation
    def expire(self, name: str, at: Expiry, *, expected_version: int | None = None) -> Steps[ExpirySet[Mode]]:
        """Have the file deleted at a time, or "never". Later writes keep that, unless they give `expires_at`."""
        file = {"user_id": self._scope.entity, "path" if is_path(name) else "name": check_file(name)}
        body = file | {"partition": self._scope.partition, "expires_at": at, "expected_version": expected_version}
        return parse(ExpirySet, (yield from self._session.v2("expiry/set", body)), _session=self._session)

    @operation
    def delete(
        self, name: str, *, hard: bool = False, expected_version: int | None = None
    ) -> Steps[FileDeletion[Mode]]:
        """Hide the file or, with `hard`, erase every version of it for good."""
        if is_path(name):
            reply = yield from self._v2("delete", name, hard=hard, expected_version=expected_version)
        else:
            query, headers = self._where(hard=hard), precondition(expected_version)
            route = self._route(name)
            reply = yield from self._session.request("DELETE", route, query=query, headers=headers, repeatable=False)
        return parse(FileDeletion, reply, _session=self._session)

    @listing
    def list(self, prefix: str | None = None, *, paths: bool = False) -> Items[FileInfo]:
        """The live memory files, in order of name. With `paths`, or a prefix that is one, path files too."""
        if paths or is_path(prefix or ""):
            body = self._where(prefix=prefix, kinds=["path_file"] if is_path(prefix or "") else None)
            return self._session.v2_pages(FileInfo, "files/list", body)
        query = self._where(prefix=prefix, limit=PAGE_SIZE)
        return pages(FileInfo, lambda cursor: self._session.get(FILES, **query, cursor=cursor), "files")

    @operation
    def versions(self, name: str, *, limit: int = 100) -> Steps[builtins.list[FileVersion]]:
        """The retained versions, newest first."""
        if is_path(name):
            reply = yield from self._v2("versions", name, limit=limit)
        else:
            reply = yield from self._session.get(f"{self._route(name)}/versions", **self._where(limit=limit))
        return [parse(FileVersion, version) for version in reply["versions"]]

    @operation
    def diff(
        self, name: str, *, from_version: int | None = None, to_version: int | None = None, context: int = 3
    ) -> Steps[Diff]:
        """A unified diff; by default, what the current version changed."""
        if is_path(name):
            file = {"id": (yield from self._read(name, max_bytes=1)).file_id, "context": context}
            sides = {"from_version": from_version, "to_version": to_version}
            reply = yield from self._session.v2("history/diff", file | sides)
            return parse(Diff, reply | reply["diff"] | {"diff": reply["diff"]["text"]})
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
        paths: bool = False,
        cursor: str | None = None,
    ) -> Steps[GrepResult]:
        """The lines that hold a literal text or, with `regex`, match an RE2 pattern.

        It covers the memory files and, with `paths`, the path files. Or it covers the `files` named, of either kind.
        After a scan that was cut short, pass its `next_cursor` as `cursor` to go on.
        """
        body = {
            "entity_id": self._scope.entity,
            "pattern": pattern,
            "regex": regex,
            "ignore_case": ignore_case,
            "files": files,
            "context": context,
            "max_matches": max_matches,
            **({"cursor": cursor} if cursor else {}),
        }
        query = {"partition": self._scope.partition}
        if paths or any(map(is_path, files or ())):
            kinds = ["path_file"] if files and all(map(is_path, files)) else None
            return parse(GrepResult, (yield from self._session.v2("files/grep", body | query | {"kinds": kinds})))
        reply = yield from self._session.request("POST", f"{FILES}/grep", query=query, body=body, repeatable=True)
        return parse(GrepResult, reply)

    @operation
    def search(
        self, query: str, *, prefix: str = "", limit: int = 10, offset: int = 0
    ) -> Steps[builtins.list[FileHit]]:
        """The best passage of each matching memory file whose name starts with `prefix`, by meaning and keyword."""
        if is_path(prefix):
            raise InvalidRequestError('prefix: search path files with Memory.search(kinds=["path_file"]).')
        asked = self._where(q=query, k=limit, offset=offset, tag_prefix=f"memfile:{prefix}")
        reply = yield from self._session.get("/v1/search", **asked)
        return [parse(FileHit, hit | hit["memory_file"]) for hit in reply["results"] if "memory_file" in hit]

    def _where(self, **query: Any) -> dict[str, Any]:
        return {"entity_id": self._scope.entity, "partition": self._scope.partition, **query}

    def _route(self, name: str) -> str:
        if self._scope.entity is None:
            raise InvalidRequestError("A memory file belongs to a user or an agent: name one.")
        return f"{FILES}/{check_name(name)}"

    def _v2(self, route: str, name: str, **body: Any) -> Steps[Any]:
        return self._session.v2(f"files/{route}", self._where(name=check_file(name), **body))

    def _read(self, name: str, **query: Any) -> Steps[File]:
        if is_path(name):
            return parse(File, (yield from self._v2("read", name, **query)))
        return parse(File, (yield from self._session.get(self._route(name), **self._where(**query))))

    def _write(
        self, name: str, change: dict[str, Any], version: int | None, create: bool, author: str | None, key: str | None
    ) -> Steps[FileWrite[Mode]]:
        headers, whole = precondition(version, create), change["op"] == "put"
        if is_path(name) or change.get("title") or change.get("expires_at"):
            options: dict[str, Any] = {"expected_version": version, "create": create, "author": author}
            reply = yield from self._v2("write", name, **change, **options, idempotency_key=write_key(key))
            return parse(FileWrite, reply, _session=self._session)
        reply = yield from self._session.request(
            "PUT" if whole else "PATCH",
            self._route(name),
            query=self._where(author=author),
            body=change["content"] if whole else change,
            headers={"Content-Type": "text/markdown; charset=utf-8", "Idempotency-Key": write_key(key), **headers},
            repeatable=True,
        )
        return parse(FileWrite, reply, _session=self._session)


def _section_patch(op: str, section: str, content: str, level: int, create_if_missing: bool) -> dict[str, Any]:
    return {"op": op, "section": section, "content": content, "level": level, "create_if_missing": create_if_missing}


def _required(expected_version: int | None, create: bool) -> int | None:
    if expected_version is None and not create:
        raise InvalidRequestError("Pass the expected_version that you read, or create=True. Or use edit().")
    return expected_version
