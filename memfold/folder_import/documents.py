"""Storing a folder's PDF, DOCX and HTML files as documents, each once."""

from events.domain.files import originals
from memfold.folder_import.sources import Skip, Source
from memfold.folder_import.targets import title_of
from memfold_client import Memory

ORIGIN, DIGEST = "imported_from", "imported_cid"  # in a document's metadata
WAIT_SECONDS = 10


class Documents:
    def __init__(self, memory: Memory, *, wait: bool) -> None:
        self._memory = memory
        self._wait = WAIT_SECONDS if wait else 0
        self._imported = {one.metadata[ORIGIN]: one for one in memory.documents.list() if ORIGIN in one.metadata}

    def store(self, source: Source, overwrite: bool) -> tuple[str, str | None]:
        """The outcome, and its task if anything was written."""
        data, title = source.data(originals.MAX_BYTES), title_of(source.relative)
        if not data:
            raise Skip("it is empty", loses_text=False)
        # A listing that names no partition covers them all.
        origin = "".join(f"[{name}] " for name in filter(None, [self._memory._scope.partition])) + title
        cid, known = f"blake3:{originals.Original.of(data).digest}", self._imported.get(origin)
        if known and known.cid == cid:
            return "unchanged", None
        if known and known.cid != known.metadata.get(DIGEST) and not overwrite:
            changed_here = cid != known.metadata.get(DIGEST)
            raise Skip("its document was changed on the server; --overwrite replaces it", loses_text=changed_here)
        stored = self._memory.documents.add(
            data,
            title=title,
            tags=known.tags if known else (),
            metadata=(known.metadata if known else {}) | {ORIGIN: origin, DIGEST: cid},
            replaces=known.doc_id if known else None,
            wait=self._wait,
        )
        return "updated" if known else "created", stored.task_id
