"""The store's operations."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile

from langgraph.store.base import (
    BaseStore,
    GetOp,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

from memfold_client._drivers import Sync
from memfold_client.errors import (
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    RateLimitError,
    VersionConflictError,
)
from memfold_client.expiry import Expiry
from memfold_client.file_results import File, FileInfo, FileWrite
from memfold_client.langgraph import _layout, _matching
from memfold_client.langgraph._layout import Namespace
from memfold_client.memory import Memory

AUTHOR = "langgraph"
WAIT_SECONDS = 30
MAX_TTL_MINUTES = 100 * 365 * 24 * 60
THREADS = 32  # they wait on the server, so asyncio's few would hold a busy graph up
CACHE_BYTES = 16 * 2**20
RECORD_BYTES = 2000  # about what a file's fields take beside its text
# The server's limits on a search.
HITS_A_PAGE = 100
RANKED_ITEMS = 1000
QUERY_CHARACTERS = 4000


class MemfoldStore(BaseStore):
    """Long-term memory for a graph, sync or async: `builder.compile(store=MemfoldStore(Memory("my-app")))`.

    `fields` are the paths in a value that search goes by, unless a put names its own; the default is all of it.
    A put returns once it is searchable or, with `wait=False`, once it is stored.
    `ttl` has LangGraph's `default_ttl`, in minutes, and `refresh_on_read`. The server needs no sweep.
    """

    supports_ttl = True

    def __init__(
        self, memory: Memory, *, fields: Sequence[str] = ("$",), wait: bool = True, ttl: TTLConfig | None = None
    ) -> None:
        if not isinstance(memory, Memory):
            raise TypeError("MemfoldStore takes a Memory, which serves its async methods too.")
        if memory._scope.entity is None:
            raise InvalidRequestError("A store belongs to a user or an agent: name one, as in Memory('my-app').")
        self._files = memory.files
        self._fields = _checked_fields(fields)
        self._wait = wait
        self.ttl_config = ttl
        self._threads = ThreadPoolExecutor(THREADS, "memfold-store")
        self._versions: dict[str, File] = {}  # by doc id, which stands for one text for good
        self._cached_bytes = 0

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads come before the batch's puts, and the last put of a key counts."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        puts = {_layout.name_of(op.namespace, op.key): self._content(op) for op in ops if isinstance(op, PutOp)}
        results = list(map(self._read, ops))
        writes = [write for name, content in puts.items() if (write := self._write(name, content))]
        for write in writes if self._wait else ():
            with suppress(NotFoundError):  # an unchanged item's task has expired
                write.wait(WAIT_SECONDS)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self.batch, list(ops))

    def _content(self, op: PutOp) -> str | None:
        if op.ttl is not None and not 0 < op.ttl <= MAX_TTL_MINUTES:
            raise ValueError("ttl: it is in minutes, above 0 and up to 100 years.")
        if op.value is None:
            return None
        fields = self._fields if op.index is None else _checked_fields(op.index or ())
        return _layout.content_of(op.namespace, op.key, op.value, fields, op.ttl)

    def _write(self, name: str, content: str | None) -> FileWrite[Sync] | None:
        if content is not None:
            return self._files.edit(name, lambda _: content, create=True, author=AUTHOR, expires_at=_expiry(content))
        with suppress(NotFoundError):
            self._files.delete(name)
        return None

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                file = self._file(_layout.name_of(op.namespace, op.key))
                self._refresh([file] if file and op.refresh_ttl else [])
                return _layout.item_in(file) if file else None
            case SearchOp():
                found = list(islice(self._search(op), *_span(op)))
                self._refresh([file for file, _ in found] if op.refresh_ttl else [])
                return [item for _, item in found]
            case ListNamespacesOp():
                return self._namespaces(op)[slice(*_span(op))]
            case PutOp():
                return None
        raise ValueError(f"{type(op).__name__} is not an operation of a store.")

    def _refresh(self, files: Iterable[File]) -> None:
        """A read stands even if its item has changed since, or the key may not write."""
        for file in files:
            if (expiry := _expiry(file.content)) != "never":
                with suppress(NotFoundError, VersionConflictError, ForbiddenError, RateLimitError):
                    self._files.expire(file.name, expiry, expected_version=file.version)

    def _file(self, name: str, doc_id: str = "") -> File | None:
        """With the `doc_id` that the server has just named, a text that was read before is not fetched again."""
        if (file := self._versions.get(doc_id)) is None:
            try:
                file = self._files.read(name)
            except NotFoundError:
                return None
            if self._cached_bytes > CACHE_BYTES:
                self._versions, self._cached_bytes = {}, 0
            self._versions[file.doc_id] = file
            self._cached_bytes += file.bytes + RECORD_BYTES
        return file

    def _search(self, op: SearchOp) -> Iterator[tuple[File, SearchItem]]:
        namespace, passes, seen = tuple(op.namespace_prefix), _matching.fields_test(op.filter or {}), set()
        for name, doc_id, score in self._candidates(op):
            if name not in seen and _layout.folder_of(name) is not None:
                seen.add(name)
                file = self._file(name, doc_id)
                item = _layout.item_in(file) if file else None
                if file and item and item.namespace[: len(namespace)] == namespace and passes(item.value):
                    yield (
                        file,
                        SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score),
                    )

    def _candidates(self, op: SearchOp) -> Iterator[tuple[str, str, float | None]]:
        """Names, doc ids and scores: the best matches, then all items, newest first. Fetched only as they are used."""
        prefix = _layout.prefix_of(op.namespace_prefix)
        query = (op.query or "").replace("\0", " ").strip()[:QUERY_CHARACTERS]
        offset, limit = 0, HITS_A_PAGE if op.filter else min(op.offset + op.limit, HITS_A_PAGE)
        while query and offset + HITS_A_PAGE <= RANKED_ITEMS:
            hits = self._files.search(query, prefix=prefix, limit=limit, offset=offset)
            yield from ((hit.name, hit.doc_id, hit.score / 100) for hit in hits)
            if len(hits) < limit:
                break
            offset, limit = offset + limit, HITS_A_PAGE
        for file in sorted(self._files.list(prefix), key=lambda file: file.updated_at, reverse=True):
            yield file.name, file.doc_id, None

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        start = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
        files = self._files.list(_layout.prefix_of(tuple(takewhile(lambda label: label != "*", start))))
        folders = {folder: file for file in files if (folder := _layout.folder_of(file.name))}
        found = filter(None, map(self._namespace, folders, folders.values()))
        return sorted({one[: op.max_depth] for one in found if all(_matching.fits(one, c) for c in conditions)})

    def _namespace(self, folder: str, file: FileInfo) -> Namespace | None:
        if namespace := _layout.namespace_in(folder):
            return namespace
        read = self._file(file.name, file.doc_id)
        return _layout.item_in(read).namespace if read else None


def _expiry(content: str) -> Expiry:
    minutes = _layout.ttl_in(content)
    return "never" if minutes is None else datetime.now(UTC) + timedelta(minutes=minutes)


def _checked_fields(fields: Sequence[str]) -> list[str]:
    if isinstance(fields, str):
        raise TypeError(f"The fields to index are a list, such as [{fields!r}].")
    return list(fields)


def _span(op: SearchOp | ListNamespacesOp) -> tuple[int, int]:
    if op.limit < 0 or op.offset < 0:
        raise ValueError("limit and offset must not be negative.")
    return op.offset, op.offset + op.limit
