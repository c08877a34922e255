"""The four kinds of file."""

from collections.abc import Callable
from functools import partial

from events.domain.aggregate import Aggregate, History, KindRules, by_type
from events.domain.files import documents, memory_files, path_files
from events.domain.files.model import File, FileEvent, evolve
from events.domain.files.originals import Original
from events.domain.files.portability import FilePortability
from events.domain.model import Kind
from events.errors import Invalid, TooLarge

AGGREGATE = Aggregate(state=File, events=by_type(FileEvent), evolve=evolve, portability=FilePortability())


def _limits(max_bytes: int, check_name: Callable[[str], None] | None = None) -> Callable[[File], None]:
    def check(file: File) -> None:
        if check_name:
            check_name(file.place.name)
        if len(file.content) > max_bytes:
            raise TooLarge(f"its text is longer than {max_bytes} bytes")
        file.content.decode()
        Original.named_in(file.attributes)
        if file.upload is not None and not (Original.named_in(file.upload) and "content_type" in file.upload):
            raise Invalid("its upload names no file")

    return check


_file = partial(KindRules, aggregate=AGGREGATE, named=True, pruned=True)

KINDS = (
    _file(
        kind=Kind.MEMORY_FILE,
        history=History.UNDO,
        partitioned=True,
        check=_limits(memory_files.MAX_BYTES, memory_files.check_name),
    ),
    _file(kind=Kind.DOCUMENT, history=History.TEXT, partitioned=True, check=_limits(documents.MAX_BYTES)),
    _file(
        kind=Kind.PATH_FILE,
        history=History.UNDO,
        teaches=Kind.FACT,
        purged=True,
        check=_limits(path_files.MAX_BYTES, path_files.check_path),
    ),
    _file(
        kind=Kind.NOTE,
        history=History.TEXT,
        teaches=Kind.FACT,
        raw=True,
        purged=True,
        check=_limits(path_files.MAX_BYTES),
    ),
)
