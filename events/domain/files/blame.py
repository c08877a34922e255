"""Which write each line of a file came from."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO

from events.domain.files.model import Created, Written
from events.domain.model import Event, Stamp
from events.text.markdown.alignment import matching_lines
from events.text.splice import Splice


@dataclass(frozen=True)
class Origin:
    version: int
    author: str | None
    principal: str
    at: datetime


def split_lines(content: bytes) -> list[bytes]:
    return BytesIO(content).readlines()


@dataclass(frozen=True)
class Blame:
    version: int = 0
    lines: tuple[int, ...] = ()  # the version that wrote each line
    origins: tuple[Origin, ...] = ()

    def after(self, content: bytes, steps: Iterable[tuple[Event, Stamp]]) -> "Blame":
        """The blame once these events have been applied to `content`, which this one describes."""
        version, lines, origins = self.version, list(self.lines), list(self.origins)
        for event, stamp in steps:
            if not isinstance(event, Written):
                continue
            version += 1
            origins.append(Origin(version, event.author, stamp.principal, stamp.at))
            new = event.splice.apply(content)
            if isinstance(event, Created):
                lines = [version] * len(split_lines(new))
            else:
                _attribute(lines, content, new, event.splice, version)
            content = new
        surviving = set(lines)
        return Blame(version, tuple(lines), tuple(origin for origin in origins if origin.version in surviving))


def _attribute(lines: list[int], old: bytes, new: bytes, splice: Splice, version: int) -> None:
    """Compare only the lines that the splice touches; one that merely gained a line ending keeps its origin."""
    start = old.rfind(b"\n", 0, splice.offset) + 1
    end = old.find(b"\n", splice.offset + splice.length) + 1 or len(old)
    before = [line.rstrip(b"\r\n") for line in split_lines(old[start:end])]
    after = [line.rstrip(b"\r\n") for line in split_lines(new[start : end + len(new) - len(old)])]
    first = old.count(b"\n", 0, start)
    origins = [version] * len(after)
    for old_index, new_index, count in matching_lines(before, after):
        origins[new_index : new_index + count] = lines[first + old_index : first + old_index + count]
    lines[first : first + len(before)] = origins
