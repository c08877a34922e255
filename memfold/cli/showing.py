"""The parts that the history commands print: times, names of items, diffs."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from memfold.cli.terminal import Piece

if TYPE_CHECKING:
    from memfold_client.history_results import Located, TextDiff

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def when(time: datetime) -> str:
    """Local, and exact, so that `--at` takes it back."""
    return time.astimezone().replace(tzinfo=None).isoformat(" ", "milliseconds")


def label(item: "Located") -> str:
    return item.name or item.path or f"{item.kind.replace('_', ' ')} {item.id}"


def whose(subject: str | None, partition: str | None) -> str:
    return " ".join(filter(None, (subject, partition and f"[{partition}]")))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def lines_of(text: str) -> list[str]:
    """Split as the server numbers lines: at line feeds only."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def hunks(diff: "TextDiff | None", indent: str = "") -> Iterator[list[Piece]]:
    """A diff without its two lines of labels."""
    if diff is None:
        return
    for line in lines_of(diff.text)[2:]:
        yield [indent, (line, DIFF_STYLES.get(line[:1], "none"))]
    if diff.truncated:
        yield [indent, (f"... cut short: +{diff.added_lines} -{diff.removed_lines} lines in all", "dim")]
