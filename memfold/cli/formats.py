"""The parts that the history commands print: times, names of items, diffs."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from rich.cells import cell_len

from memfold.cli.terminal import Piece, inert

if TYPE_CHECKING:
    from memfold_client.history_results import Located, Reversal, TextDiff

MAX_COLUMN_CELLS = 44
ACTION_WORDS = {"relabel": "reset the labels of", "resupport": "reset the sources of", "cancel": "cancel the upload to"}
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def when(time: datetime) -> str:
    """Local, and exact, so that `--at` takes it back."""
    return time.astimezone().replace(tzinfo=None).isoformat(" ", "milliseconds")


def label(item: "Located") -> str:
    kind = "messages" if item.kind == "batch" else item.kind.replace("_", " ")
    return item.name or item.path or f"{kind} {item.id}"


def whose(subject: str | None, partition: str | None) -> str:
    return " ".join(filter(None, (subject, partition and f"[{partition}]")))


def column(values: Iterable[str]) -> dict[str, str]:
    """Each value, padded to line up with the others. A very long one sticks out, and does not widen them all."""
    widths = {value: cell_len(inert(value)) for value in values}
    widest = min(max(widths.values(), default=0), MAX_COLUMN_CELLS)
    return {value: value + " " * (widest - width) + "  " * bool(widest) for value, width in widths.items()}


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


def reversal_lines(change: "Reversal", subject: str | None = None, remark: str = "") -> Iterator[list[Piece]]:
    """What a rollback or an undo does to one item."""
    words = ACTION_WORDS | {"relabel": "reset the visibility of"} if change.kind == "procedure" else ACTION_WORDS
    line: list[Piece] = [(" and ".join(words.get(action, action) for action in change.actions), "yellow"), " "]
    line += [(f"{subject} " if subject else "", "magenta"), (whose(label(change), change.partition), "bold")]
    if change.to_path:
        line.append(f" -> {change.to_path}")
    if "rewrite" in change.actions and change.to_version:
        line.append(f"  v{change.version} -> the text of v{change.to_version}")
    yield [*line, (remark, "red")]
    yield from hunks(change.diff, "    ")
