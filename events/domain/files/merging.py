"""A write that names the text it started from, and is merged with what came since."""

from dataclasses import dataclass

from events.domain.files import memory_files, path_files
from events.domain.files.model import File
from events.domain.files.rules import Put
from events.domain.model import Event, Kind
from events.errors import Conflict, Invalid
from events.text.merge import Merged, merge


class MergeConflict(Conflict):
    """Context: `current_version`, `current_content`, `your_content`, `marked_content` and `conflicts`."""


@dataclass(frozen=True, kw_only=True)
class Merge:
    kind: Kind
    base: bytes
    content: bytes
    author: str | None = None

    def __call__(self, file: File) -> list[Event]:
        merged = merge(self.base, self.content, file.content)
        if merged.conflicts:
            raise self._conflict(file, merged)
        return whole_text(self.kind, file, merged.content, self.author)(file)

    def _conflict(self, file: File, merged: Merged) -> MergeConflict:
        """It quotes nothing of the base, which may have been erased since."""
        return MergeConflict(
            f"Your text and version {file.version} change the same lines. Nothing was written.",
            current_version=file.version,
            current_content=file.content.decode(),
            your_content=self.content.decode(),
            marked_content=merged.content.decode(),
            conflicts=[
                {"yours": b"".join(overlap.ours).decode(), "current": b"".join(overlap.theirs).decode()}
                for overlap in merged.conflicts
            ],
        )


def check_text(kind: Kind, content: bytes, field: str) -> None:
    """Refuses a text that no file of the kind could hold, before any time is spent on it."""
    if kind is Kind.PATH_FILE:
        path_files.check_length(len(content.decode()), field)
    else:
        memory_files.check_size(len(content), field)


def whole_text(kind: Kind, file: File, content: bytes, author: str | None = None) -> Put:
    """The write that gives a memory file or a path file this text, within the limits of its kind."""
    check_text(kind, content, "the merged text")
    if kind is Kind.PATH_FILE:
        return Put(
            place=file.place, max_bytes=path_files.MAX_BYTES, limits_headings=False, author=author, content=content
        )
    if not content:
        raise Invalid("content: the merged text is empty, and a memory file cannot be.")
    return Put(place=file.place, max_bytes=memory_files.MAX_BYTES, author=author, content=content)
