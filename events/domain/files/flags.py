"""A file's flags: what the screen finds in its text, less what a person has dismissed. Nothing is withheld."""

from collections.abc import Iterator
from itertools import islice

from blake3 import blake3

from events.domain.files.model import File, FlagsDismissed
from events.domain.model import Event, Kind
from events.text.flags import Flag, flags_in

SCREENED_KINDS = (Kind.MEMORY_FILE, Kind.PATH_FILE, Kind.DOCUMENT)
MAX_SHOWN = 100


def open_flags(file: File, start: int = 0, end: int | None = None) -> Iterator[Flag]:
    return (flag for flag in flags_in(file.content, start, end) if _digest(file, flag) not in file.dismissed)


def shown_flags(file: File) -> list[Flag]:
    """Those that a person is shown, and so dismisses, at one time."""
    return list(islice(open_flags(file), MAX_SHOWN))


def flag_on(file: File, start: int, end: int) -> str | None:
    """Why a passage is flagged. It is served with its heading, so that counts too."""
    section = file.outline.at(start)
    spans = [(start, end), (section.start, section.body_start)] if section else [(start, end)]
    return next((flag.reason for span in spans for flag in open_flags(file, *span)), None)


def decide_dismissal(file: File, seen: File) -> list[Event]:
    """It covers the words that the person saw, wherever they have moved to, and none that came since."""
    covered = {*file.dismissed, *(_digest(seen, flag) for flag in shown_flags(seen))}
    passages = covered & {_digest(file, flag) for flag in flags_in(file.content)}
    if passages <= set(file.dismissed):
        return []
    return [FlagsDismissed(version=seen.version, verdict="approved", passages=tuple(sorted(passages)))]


def _digest(file: File, flag: Flag) -> str:
    return blake3(b" ".join(file.content[flag.start : flag.end].split())).hexdigest(16)
