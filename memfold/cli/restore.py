"""`restore`, of one item or of a whole subject."""

import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from events.errors import HistoryPruned, Invalid
from memfold.cli.formats import counted, hunks, label, reversal_lines, when
from memfold.cli.item_names import ITEM_HELP, AllPartitionsOption, AtOption, VersionOption, named
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, PartitionOption, UrlOption, connect
from memfold.cli.terminal import note, print_json, print_lines, warn

if TYPE_CHECKING:
    from memfold_client import Memory
    from memfold_client.history_results import RollbackPlan

commands = typer.Typer()


@commands.command()
def restore(
    item: Annotated[str | None, typer.Argument(help=f"{ITEM_HELP} Default: roll the whole subject back.")] = None,
    entity: EntityOption = None,
    agent: AgentOption = None,
    at: AtOption = None,
    version: VersionOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Roll a subject back without asking.")] = False,
    skip_pruned: Annotated[
        bool, typer.Option("--skip-pruned", help="Roll back the rest, where some items' past is pruned.")
    ] = False,
    partition: PartitionOption = None,
    all_partitions: AllPartitionsOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Bring back an old version or a deleted item, or roll a subject back to a time.

    Each is a new event, so nothing is lost and it can be undone.
    """
    if item is not None:
        if skip_pruned or all_partitions:
            option = "--skip-pruned" if skip_pruned else "--all-partitions"
            raise Invalid(f"{option}: it goes with a subject, not with one item.")
        with connect(data_dir, url, entity, agent, partition) as memory:
            (_preview if dry_run else _restore)(memory, item, at, version, as_json)
            return
    if at is None or version:
        raise Invalid("Name the item to restore, or give --at alone to roll the whole subject back.")
    if not (dry_run or yes) and (as_json or not sys.stdin.isatty()):
        raise Invalid("A rollback asks first, but only on a terminal and without --json. Pass --dry-run, or --yes.")
    with connect(data_dir, url, entity, agent, partition) as memory:
        plan = memory.history.plan_rollback(at, all_partitions=all_partitions)
        if not as_json:
            print_lines(line for change in plan.changes for line in reversal_lines(change))
        _warn_of_what_stays(plan)
        if dry_run and as_json:
            print_json(plan)
            return
        changes = counted(len(plan.changes), "change")
        if dry_run:
            note(f"This was a dry run: rolling back to {when(at)} would make {changes}.")
            return
        if plan.pruned and not skip_pruned:
            raise HistoryPruned("Nothing was rolled back. --skip-pruned rolls back the items that can be.")
        if plan.changes and not yes:
            typer.confirm(f"Make {changes}?", abort=True, err=True)
        done = memory.history.roll_back(
            at, expected_version=plan.version, skip_pruned=skip_pruned, all_partitions=all_partitions
        )
    if as_json:
        print_json(done)
    elif done.undo_at:
        undo = done.undo_at.astimezone().isoformat(timespec="milliseconds")
        print_lines([[f"Rolled back to {when(at)}. To undo it, run this again with --at {undo}"]])
    else:
        print_lines([[f"There is nothing to roll back to {when(at)}."]])


def _restore(memory: "Memory", item: str, at: datetime | None, version: int | None, as_json: bool) -> None:
    done = memory.history.restore(**named(item), at=at, version=version)
    name = label(done.item)
    if as_json:
        print_json(done)
    elif not done.changed:
        why = "already has that text" if at or version else "is not deleted. --version or --at brings back an old text"
        print_lines([[f"Nothing changed: {name} {why}."]])
    elif done.restored_version == done.item.version:
        print_lines([[f"Restored {name} at version {done.item.version}."]])
    else:
        print_lines([[f"Restored version {done.restored_version} of {name} as version {done.item.version}."]])
    if done.item.availability == "withheld":
        warn("It is withheld from keys until a person approves it.")


def _preview(memory: "Memory", item: str, at: datetime | None, version: int | None, as_json: bool) -> None:
    then = memory.history.read(**named(item), at=at, version=version)
    now = memory.history.read(id=then.id)
    compared = memory.history.diff(id=then.id, from_version=0 if now.deleted else now.version, to_version=then.version)
    if as_json:
        print_json(compared)
        return
    print_lines(hunks(compared.diff))
    outcome = f"version {then.version} would come back" if now.deleted or compared.diff.text else "nothing would change"
    note(f"This was a dry run: {outcome}.")


def _warn_of_what_stays(plan: "RollbackPlan") -> None:
    for item in plan.pruned:
        warn(f"{label(item)} cannot be rolled back: its past is pruned.")
    if plan.withheld_count:
        warn(
            f"Left as it is: {counted(plan.withheld_count, 'item')} withheld. Only a signed-in person can change that."
        )
    if plan.erased_count:
        warn(f"Gone for good: {counted(plan.erased_count, 'item')} erased since then.")
