"""`undo`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from events.errors import Invalid
from memfold.cli.formats import counted, label, lines_of, reversal_lines, whose
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.remote import AgentOption, EntityOption, PartitionOption, UrlOption, connect
from memfold.cli.terminal import note, print_json, print_lines, warn
from memfold.cli.writers import KeyOption, PrincipalOption, SessionOption, SinceOption, TaskOption, UntilOption

if TYPE_CHECKING:
    from memfold_client.history_results import UndoPlan

commands = typer.Typer()

REASONS = {
    "edited": "someone else has changed the same text since",
    "pruned": "what it was before has been pruned",
    "name_taken": "another file now has its old path",
    "retired": "it was retired, which is final",
    "too_large": "it would be too large",
    "out_of_reach": "it was in a subject or partition that this key may not change",
}


@commands.command()
def undo(
    key: KeyOption = None,
    principal: PrincipalOption = None,
    session: SessionOption = None,
    task: TaskOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    entity: EntityOption = None,
    agent: AgentOption = None,
    partition: PartitionOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    url: UrlOption = None,
) -> None:
    """Take back what one key, principal or session wrote, in every subject. What others wrote stays."""
    from memfold_client import Writes

    if not (key or principal or session or task):
        raise Invalid("Say whose writes to undo, with --key, --principal, --session or --task.")
    if not (since or session or task):
        raise Invalid("--since: say how far back to go, as in --since 2h.")
    if not (dry_run or yes) and (as_json or not sys.stdin.isatty()):
        raise Invalid("An undo asks first, but only on a terminal and without --json. Pass --dry-run, or --yes.")
    by = Writes(key_id=key, principal=principal, session_id=session, task_id=task, since=since, until=until)
    with connect(data_dir, url, entity, agent, partition) as memory:
        plan = memory.history.plan_undo(by)
        if not as_json:
            for change in plan.changes:
                subject = change.user_id or change.agent_id
                print_lines(reversal_lines(change, subject, "  (final: it cannot be brought back)" * change.final))
        _warn_of_what_stays(plan)
        changes = counted(len(plan.changes), "change")
        if dry_run:
            if as_json:
                print_json(plan)
            note(f"This was a dry run: the undo would make {changes}.")
            return
        if plan.changes and not yes:
            typer.confirm(f"Make {changes}?", abort=True, err=True)
        done = memory.history.undo(by, expected_version=plan.version)
    if as_json:
        print_json(done)
    elif done.changes:
        print_lines([[f"Made {changes}. To take this back: memfold undo --task {done.task_id}"]])
    else:
        print_lines([["Nothing was undone."]])
        note("`memfold log`, with the same writer and time, shows which writes they pick.")


def _warn_of_what_stays(plan: "UndoPlan") -> None:
    for item in plan.left:
        where = whose(" ".join(filter(None, (item.user_id or item.agent_id, label(item)))), item.partition)
        warn(f"Not undone in {where}: {REASONS.get(item.reason, item.reason)}.")
        for line in lines_of(item.text or ""):
            warn(f"    {line}")
    if plan.withheld_count:
        warn(f"Left as it is: {counted(plan.withheld_count, 'item')} withheld. Only a signed-in person can undo that.")
    if plan.erased_count:
        warn(f"Gone for good: {counted(plan.erased_count, 'item')} erased since then, by this writer or another.")
