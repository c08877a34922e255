"""`search` and `grep`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import StrEnum
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memfold.cli.formats import counted, lines_of, whose
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, PartitionOption, UrlOption, connect
from memfold.cli.terminal import Piece, note, print_json, print_lines, warn

if TYPE_CHECKING:
    from memfold_client.file_results import GrepMatch, GrepResult
    from memfold_client.search import Hit

commands = typer.Typer()

PASSAGE_LINES = 6


class Kind(StrEnum):
    memory_file = "memory_file"
    path_file = "path_file"
    memory = "memory"
    fact = "fact"
    document = "document"
    procedure = "procedure"


@commands.command()
def search(
    query: Annotated[list[str], typer.Argument(help="A question, or some words.", show_default=False)],
    entity: EntityOption = None,
    agent: AgentOption = None,
    kind: Annotated[list[Kind] | None, typer.Option(help="Only this kind; repeatable.")] = None,
    keywords: Annotated[bool, typer.Option("--keywords", help="Match words only, not meaning.")] = False,
    assistant: Annotated[bool, typer.Option("--assistant", help="Also what the assistant said.")] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=100, metavar="N", help="The most hits.")] = 10,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Search files, memories, documents and procedures by meaning and keyword."""
    kinds: list[Any] | None = [one.value for one in kind] if kind else None
    with connect(data_dir, url, entity, agent, partition) as memory:
        found = memory.search(
            " ".join(query),
            limit=limit,
            kinds=kinds,
            method="lexical" if keywords else "hybrid",
            include_assistant=assistant,
        )
    if as_json:
        print_json(found)
        return
    print_lines(line for hit in found.hits for line in _hit_lines(hit))
    if not found.hits:
        note("Nothing found.")
    if found.withheld_count:
        note(f"Not searched: {counted(found.withheld_count, 'item')} withheld from keys.")


def _hit_lines(hit: "Hit") -> Iterator[list[Piece]]:
    name = hit.name or hit.path or f"{hit.kind} {hit.id}"
    name = f"{hit.title} ({name})" if hit.title else name
    if hit.rank > 1:
        yield []
    yield [
        (f"{hit.rank}. ", "yellow"),
        (f"{name} > {hit.section}" if hit.section else name, "bold"),
        (f"  v{hit.version}  {whose(hit.subject_id, hit.partition)}".rstrip(), "cyan"),
        (f"  said{f' by {hit.voice}' if hit.voice else ''} on {hit.said_on}" if hit.said_on else "", "dim"),
    ]
    if hit.flag:
        yield ["   ", (f"Flagged: it {hit.flag}.", "red")]
    lines = [line for line in lines_of(hit.text) if line.strip()]
    for line in lines[:PASSAGE_LINES]:
        yield ["   ", line]
    if lines[PASSAGE_LINES:]:
        yield ["   ", (f"... {counted(len(lines) - PASSAGE_LINES, 'more line')}", "dim")]


@commands.command()
def grep(
    pattern: Annotated[str, typer.Argument(help="A literal text.", show_default=False)],
    names: Annotated[list[str] | None, typer.Argument(help="Only the files with these names or paths.")] = None,
    entity: EntityOption = None,
    agent: AgentOption = None,
    regex: Annotated[bool, typer.Option("--regex", "-E", help="The pattern is an RE2 expression.")] = False,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Match either case.")] = False,
    context: Annotated[int, typer.Option("--context", "-C", min=0, max=10, metavar="N", help="Lines around.")] = 0,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, metavar="N", help="The most matches.")] = 1000,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Print the lines of memory files and path files that hold a text. The exit status is 1 if there is none."""
    with connect(data_dir, url, entity, agent, partition) as memory:
        scan = partial(
            memory.files.grep,
            pattern,
            regex=regex,
            ignore_case=ignore_case,
            files=names or None,
            context=context,
            paths=True,
        )
        found = _whole(scan, limit)
    if as_json:
        print_json(found)
    else:
        print_lines(_match_lines(found.matches, separated=context > 0))
    if found.truncated_reason:
        warn("Stopped early: there may be more matches. Raise --limit.")
    if not found.matches:
        note(f"No match in {counted(found.files_scanned, 'file')}.")
        raise typer.Exit(1)


def _whole(scan: Callable[..., "GrepResult"], limit: int) -> "GrepResult":
    """As many scans as it takes to reach the end or the limit, as one."""
    found = last = scan(max_matches=limit)
    while True:
        if line := last.unsearched:
            warn(f"Line {line.line} of {line.name} is too long for this pattern, and was not searched.")
        if last.next_cursor is None or len(found.matches) == limit:
            return found
        last = scan(max_matches=limit - len(found.matches), cursor=last.next_cursor)
        found = replace(
            last,
            matches=found.matches + last.matches,
            files_scanned=found.files_scanned + last.files_scanned,
            bytes_scanned=found.bytes_scanned + last.bytes_scanned,
        )


def _match_lines(matches: list["GrepMatch"], separated: bool) -> Iterator[list[Piece]]:
    """As grep prints them: context that overlaps comes once, and `--` stands between runs."""
    last = None
    for file, some in groupby(matches, lambda match: f"{whose(match.entity_id, match.partition)} {match.name}"):
        lines: dict[int, str] = {}
        matching = set()
        for match in some:
            lines |= enumerate([*match.before, match.text, *match.after], match.line - len(match.before))
            matching.add(match.line)
        for number, text in sorted(lines.items()):
            if separated and last not in (None, (file, number - 1)):
                yield [("--", "dim")]
            last, mark = (file, number), ":" if number in matching else "-"
            yield [(file, "magenta"), mark, (str(number), "green"), mark, (text, "none" if mark == ":" else "dim")]
