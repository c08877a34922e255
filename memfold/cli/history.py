"""`log`, `show`, `diff` and `blame`."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from events.errors import Invalid
from memfold.cli.formats import column, counted, hunks, label, lines_of, when, whose
from memfold.cli.item_names import (
    ITEM_HELP,
    AllPartitionsOption,
    AtOption,
    ItemArgument,
    VersionOption,
    named,
    time_option,
)
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, PartitionOption, UrlOption, connect
from memfold.cli.terminal import Piece, inert, note, print_json, print_lines, warn
from memfold.cli.writers import KeyOption, PrincipalOption, SessionOption, SinceOption, TaskOption, UntilOption

if TYPE_CHECKING:
    from memfold_client.history_results import Blame, Event, PastItem, Reading

commands = typer.Typer()

MAX_PAGE = 200
NAME_A_SUBJECT = "Name a subject with --entity or --agent."

ItemOrSubject = Annotated[str | None, typer.Argument(help=f"{ITEM_HELP} Default: the whole subject.")]


@commands.command()
def log(
    item: ItemOrSubject = None,
    entity: EntityOption = None,
    agent: AgentOption = None,
    patch: Annotated[bool, typer.Option("--patch", "-p", help="Show each change's diff.")] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="0 shows all.")] = 50,
    key: KeyOption = None,
    principal: PrincipalOption = None,
    session: SessionOption = None,
    task: TaskOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    partition: PartitionOption = None,
    all_partitions: AllPartitionsOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """List who changed an item or a subject, and when. Newest first.

    With a writer and no subject, it covers every subject.
    """
    from memfold_client import Writes

    by = Writes(key_id=key, principal=principal, session_id=session, task_id=task, since=since, until=until)
    everywhere = bool(key or principal or session or task) and not (item or entity or agent)
    with connect(data_dir, url, entity, agent, partition) as memory:
        page_size = min(limit + 1, MAX_PAGE) if limit else MAX_PAGE
        events = memory.history.list(
            **named(item),
            all_partitions=all_partitions or (everywhere and not partition),
            all_subjects=everywhere,
            by=by,
            page_size=page_size,
        )
        shown = list(islice(events, limit or None))
        has_more = next(events, None) is not None
    if as_json:
        print_json(shown)
    else:
        print_lines(_log_lines(shown, patch, everywhere))
    if has_more:
        note(f"These are the newest {limit}. --limit 0 shows all.")
    elif not shown:
        note("No events." if entity or agent or everywhere else f"No events. {NAME_A_SUBJECT}")


def _log_lines(events: list["Event"], patch: bool, with_subjects: bool) -> Iterator[list[Piece]]:
    types = column(event.type for event in events)
    for event in events:
        target = f"{event.previous_path} -> {label(event)}" if event.previous_path else label(event)
        subject = f"{event.user_id or event.agent_id or '-'} " if with_subjects else ""
        line: list[Piece] = [(when(event.at), "yellow"), f"  {types[event.type]}{subject}", (target, "bold")]
        line.append(f" {whose(f'v{event.version}', event.partition)}")
        if event.restored_version:
            line.append(f" from v{event.restored_version}")
        if event.verdict:
            line.append(f" {event.verdict}")
        if event.diff:
            line += [(f"  +{event.diff.added_lines}", "green"), (f" -{event.diff.removed_lines}", "red")]
        line.append((f"  {event.author} ({event.principal})" if event.author else f"  {event.principal}", "cyan"))
        yield [*line, ("  pruned", "dim")] if event.pruned else line
        if patch and event.diff:
            yield from hunks(event.diff, "    ")
            yield []
        elif event.diff and event.kind in ("memory", "fact"):  # an id alone says nothing of what it is about
            added = [line[1:] for line in lines_of(event.diff.text)[2:] if line.startswith("+")]
            for text in added[:1]:
                yield ["    ", (text, "dim")]


@commands.command()
def show(
    item: ItemOrSubject = None,
    entity: EntityOption = None,
    agent: AgentOption = None,
    at: AtOption = None,
    version: VersionOption = None,
    section: Annotated[str | None, typer.Option(help="Only this section of a file.")] = None,
    deleted: Annotated[bool, typer.Option("--deleted", help="List deleted items too.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="Print the exact bytes, control characters too.")] = False,
    partition: PartitionOption = None,
    all_partitions: AllPartitionsOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Print an item, or list a subject's items, as of now or of an earlier time."""
    if item is None and (version or raw or section):
        raise Invalid(f"{'--version' if version else '--raw' if raw else '--section'}: name the item to show.")
    if item is not None and (deleted or all_partitions):
        raise Invalid(f"{'--deleted' if deleted else '--all-partitions'}: it goes with a subject, not with one item.")
    with connect(data_dir, url, entity, agent, partition) as memory:
        if item is not None:
            reading = memory.history.read(**named(item), at=at, version=version)
            if section is not None:
                reading = replace(reading, content=_section_of(reading.content, section))
            if as_json:
                print_json(reading)
            else:
                _print_text(reading, raw)
            return
        snapshot = memory.history.as_of(at, include_deleted=deleted, all_partitions=all_partitions)
    if as_json:
        print_json(snapshot)
    elif snapshot.items:
        print_lines(_item_lines(snapshot.items))
    else:
        note("No items." if entity or agent else f"No items. {NAME_A_SUBJECT}")
    if snapshot.erased_count:
        warn(f"Left out: {counted(snapshot.erased_count, 'item')} erased since then.")


def _section_of(text: str, selector: str) -> str:
    from events.text.markdown.outline import Outline

    content = text.encode()
    section = Outline.of(content).select(selector)
    return content[section.start : section.end].decode()


def _print_text(reading: "Reading", raw: bool) -> None:
    text = reading.content if raw else "\r\n".join(map(inert, reading.content.split("\r\n")))
    is_file = reading.verification is None
    ending = "\n" if text and not text.endswith("\n") and not raw and (sys.stdout.isatty() or not is_file) else ""
    typer.echo((text + ending).encode(), nl=False)
    if text != reading.content:
        warn("Control characters are shown escaped. --raw prints them as they are.")
    if reading.deleted:
        warn(f"{label(reading)} was deleted at {when(reading.changed_at)}.")


def _item_lines(items: list["PastItem"]) -> Iterator[list[Piece]]:
    """Files by name, then memories."""
    pairs = [(whose(item.name or item.path or item.id, item.partition), item) for item in items]
    names, versions = column(name for name, _ in pairs), column(f"v{item.version}" for item in items)
    for name, item in sorted(pairs, key=lambda pair: (not (pair[1].name or pair[1].path), pair[0])):
        about = f"{item.size} bytes" if item.content is None else " ".join(item.content.split())
        yield [
            (names[name], "bold"),
            (f"{versions[f'v{item.version}']}{when(item.changed_at)}  ", "yellow"),
            ("(deleted) " if item.deleted else "", "red"),
            "(pruned)" if item.pruned else about,
        ]


@commands.command()
def diff(
    item: ItemArgument,
    entity: EntityOption = None,
    agent: AgentOption = None,
    from_version: Annotated[
        int | None, typer.Option("--from", min=0, metavar="N", help="The older version. 0 is the empty text.")
    ] = None,
    to_version: Annotated[int | None, typer.Option("--to", min=1, metavar="N", help="The newer version.")] = None,
    since: Annotated[datetime | None, time_option("--since", "A time, in place of --from.")] = None,
    until: Annotated[datetime | None, time_option("--until", "A time, in place of --to.")] = None,
    context: Annotated[int, typer.Option("--context", "-U", min=0, max=100, metavar="N", help="Lines around.")] = 3,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Compare two versions of an item. By default, show its last change."""
    if (since and from_version is not None) or (until and to_version):
        raise Invalid("Give each side as a version (--from, --to) or as a time (--since, --until), not both.")
    with connect(data_dir, url, entity, agent, partition) as memory:
        compared = memory.history.diff(
            **named(item), from_version=from_version, from_at=since, to_version=to_version, to_at=until, context=context
        )
    if as_json:
        print_json(compared)
    elif compared.diff.text:
        name = label(compared.item)
        old, new = f"--- {name}\tv{compared.from_version}", f"+++ {name}\tv{compared.to_version}"
        print_lines([[(old, "bold")], [(new, "bold")], *hunks(compared.diff)])
    else:
        note("No difference.")


@commands.command()
def blame(
    item: ItemArgument,
    entity: EntityOption = None,
    agent: AgentOption = None,
    at: AtOption = None,
    version: VersionOption = None,
    partition: PartitionOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Show the version, author and principal that wrote each line of a file."""
    with connect(data_dir, url, entity, agent, partition) as memory:
        blamed = memory.history.blame(**named(item), at=at, version=version)
    if as_json:
        print_json(blamed)
    else:
        print_lines(_blame_lines(blamed))


def _blame_lines(blamed: "Blame") -> Iterator[list[Piece]]:
    authors = column(line.author or "" for line in blamed.lines)
    principals = column(line.principal or "" for line in blamed.lines)
    version_width, number_width = len(str(blamed.item.version)), len(str(len(blamed.lines)))
    for line in blamed.lines:
        yield [
            (f"v{line.version:<{version_width}}  {when(line.at)[:16]}  ", "yellow"),
            (authors[line.author or ""], "cyan"),
            (f"{principals[line.principal or '']}{line.line:>{number_width}}  ", "dim"),
            *lines_of(line.text),
        ]
