"""`remember`, `recall`, `profile` and `pin`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from events.errors import Invalid
from memfold.cli.formats import counted
from memfold.cli.item_names import AHEAD_HELP, time_ahead
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, UrlOption, connect
from memfold.cli.search import Kind
from memfold.cli.terminal import note, print_json, print_lines

commands = typer.Typer()

MetadataOption = Annotated[list[str] | None, typer.Option("--metadata", metavar="NAME=TEXT", help="Repeatable.")]
SessionOption = Annotated[str | None, typer.Option(metavar="ID", help="The conversation's id.")]
ZoneOption = Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Europe/Oslo. By default, UTC.")]


@commands.command()
def remember(
    text: Annotated[list[str], typer.Argument(help="What the user or the agent said.", show_default=False)],
    entity: EntityOption = None,
    agent: AgentOption = None,
    supersedes: Annotated[list[str] | None, typer.Option(metavar="ID", help="A memory that it replaces.")] = None,
    expires: Annotated[datetime | None, typer.Option(parser=time_ahead, metavar="TIME", help=AHEAD_HELP)] = None,
    session: SessionOption = None,
    metadata: MetadataOption = None,
    time_zone: ZoneOption = None,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Store a message, and print the ids of the memories that it taught."""
    _require_subject(entity, agent)
    with connect(data_dir, url, entity, agent, None) as memory:
        added = memory.add(
            " ".join(text),
            session_id=session,
            time_zone=time_zone,
            metadata=_pairs(metadata),
            supersedes=supersedes,
            expires_at=expires,
        )
        task = added.wait()
    print_lines([id_] for id_ in task.memory_ids or [])
    if task.withheld_count:
        note(f"Stored. Memories that are withheld until a person reviews them: {task.withheld_count}.")
    elif not task.memory_ids:
        note("Stored, but no memory is served from it: it states no fact.")


@commands.command()
def recall(
    query: Annotated[list[str], typer.Argument(help="A question, or a request.", show_default=False)],
    entity: EntityOption = None,
    agent: AgentOption = None,
    kind: Annotated[list[Kind] | None, typer.Option(help="Repeatable. By default, memories alone.")] = None,
    max_chars: Annotated[int, typer.Option(min=1, metavar="N", help="The longest context.")] = 8000,
    min_relevance: Annotated[float, typer.Option(min=0, max=1, metavar="R", help="Leave out weaker hits.")] = 0,
    session: SessionOption = None,
    metadata: MetadataOption = None,
    time_zone: ZoneOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Print the context that an agent would get for a query."""
    kinds: list[Any] | None = [one.value for one in kind] if kind else None
    with connect(data_dir, url, entity, agent, None) as memory:
        recalled = memory.recall(
            " ".join(query),
            max_chars=max_chars,
            kinds=kinds,
            min_relevance=min_relevance,
            session_id=session,
            metadata=_pairs(metadata),
            time_zone=time_zone,
        )
    if as_json:
        print_json(recalled)
    else:
        print_lines([line] for line in recalled.context.splitlines())
        _note_missing("Nothing fits." * (not recalled.context), recalled.withheld_count)


@commands.command()
def profile(
    entity: EntityOption = None,
    agent: AgentOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Print what applies whatever the question: pins, standing constraints, and who the subject is."""
    _require_subject(entity, agent)
    with connect(data_dir, url, entity, agent, None) as memory:
        found = memory.profile()
    if as_json:
        print_json(found)
        return
    lines = zip(found.context.splitlines(), found.items, strict=True)
    print_lines([line, (f"  {item.reason} {item.record.id}", "dim")] for line, item in lines)
    _note_missing("The profile is empty." * (not found.items), found.withheld_count)


@commands.command()
def pin(
    id: Annotated[str, typer.Argument(help="A memory's id.", show_default=False)],
    remove: Annotated[bool, typer.Option("--remove", help="Take the pin off.")] = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Put a memory first in its subject's profile, and so in every context."""
    with connect(data_dir, url, None, None, None) as memory:
        (memory.memories.unpin(id) if remove else memory.memories.pin(id)).wait()
    note("It is not pinned." if remove else "It is pinned.")


def _require_subject(entity: str | None, agent: str | None) -> None:
    if not (entity or agent):
        raise Invalid("Say whose memory it is, with --entity or --agent.")


def _pairs(assignments: list[str] | None) -> dict[str, str] | None:
    if wrong := [one for one in assignments or () if "=" not in one]:
        raise Invalid(f"--metadata {wrong[0]}: write it as NAME=TEXT.")
    return dict(one.split("=", 1) for one in assignments) if assignments else None


def _note_missing(nothing: str, withheld: int) -> None:
    if nothing:
        note(nothing)
    if withheld:
        note(f"Left out: {counted(withheld, 'item')} withheld from keys.")
