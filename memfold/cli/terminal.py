"""Printing. Users' text is never taken as markup or as a terminal's control sequence."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def inert(text: object) -> str:
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(text: object, style: str | None = None) -> None:
    out.print(inert(text), style=style)


Piece = str | tuple[str, str]  # a text, or a text and its style


def print_lines(lines: Iterable[Sequence[Piece]]) -> None:
    """Each line stays one line, whatever its pieces hold. Unlike `say`, it keeps tabs."""
    segments = []
    for line in lines:
        for piece in line:
            text, style = (piece, "none") if isinstance(piece, str) else piece
            segments.append(Segment(inert(text).replace("\n", "\\n"), Style.parse(style)))
        segments.append(Segment.line())
    out.print(Segments(segments), end="")


def note(text: object) -> None:
    err.print(inert(text), style="dim")


def warn(text: object) -> None:
    err.print(inert(text), style="yellow")


def fail(text: object) -> None:
    err.print(f"memfold: {inert(text)}", style="red")


def print_json(value: Any) -> None:
    print(json.dumps(orjson.loads(orjson.dumps(value))), flush=True)  # ASCII, so safe on any terminal


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*("-" if cell is None else inert(cell) for cell in row))
    (out if out.is_terminal else Console(markup=False, highlight=False, emoji=False, width=10_000)).print(table)


def progress_bar() -> Progress:
    return Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=err)
