"""`status`, `verify` and `replay`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memfold.cli.local import run_locally
from memfold.cli.model_check import report_check
from memfold.cli.options import DataDirOption, JsonOption
from memfold.cli.terminal import print_json, print_table, progress_bar, say, warn
from projections.registry import NAMES

if TYPE_CHECKING:
    from memfold.wiring import Core

commands = typer.Typer()


if TYPE_CHECKING:
    Projection = StrEnum
else:
    Projection = StrEnum("Projection", NAMES)


@commands.command()
def status(
    data_dir: DataDirOption = None,
    as_json: JsonOption = False,
    check_model: Annotated[
        bool, typer.Option("--check-model", help="Instead, try the language model on one made-up message.")
    ] = False,
) -> None:
    """Show lag, failed tasks and the models."""
    if check_model:
        report_check(data_dir, as_json)
        return
    from workers.status import Status, status_of

    async def gather(core: "Core") -> tuple[str | None, Status]:
        return core.settings.folder.server_url(), await status_of(core.log, core.waker, core.settings.embedding_model)

    url, report = run_locally(data_dir, gather)
    if as_json:
        print_json({"url": url, **vars(report)})
        return
    say(f"Server:        {url or '`memfold serve` is not running on this folder'}")
    say(f"Workers:       {'unknown' if report.workers is None else report.workers}")
    say(f"Streams:       {report.streams} ({report.without_vectors} lack vectors)")
    say(f"Model:         {report.model}")
    if (spent := report.language_model_usage).calls:
        say(f"Model calls:   {spent.calls} ({spent.input_tokens} tokens in, {spent.output_tokens} out)")
    say(f"Failed tasks:  {report.failed_tasks}")
    for failure in report.latest_failures:
        say(f"  {failure.task_id}  {failure.error}")
    say("")
    print_table(
        ["Lag", "Streams", "Oldest"],
        [(lane, lag.streams, f"{lag.seconds:.1f} s") for lane, lag in report.lag.items()],
    )
    for warning in report.warnings:
        say(f"\n{warning}", style="yellow")


@commands.command()
def verify(data_dir: DataDirOption = None) -> None:
    """Check the hash chains, and compare the read models with a fresh fold of the log."""
    from events.store import census
    from projections.verify import verify

    async def check(core: "Core") -> tuple[int, int]:
        total = await census.count(core.log.db)
        checked = faulty = 0
        with progress_bar() as bar:
            task = bar.add_task("Verifying", total=total)
            async for count, faults in verify(core.log):
                checked, faulty = checked + count, faulty + len(faults)
                bar.update(task, completed=checked, total=max(total, checked))
                for fault in faults:
                    say(f"stream {fault.stream} ({fault.kind} {fault.name}): {fault.problem}", style="red")
        return checked, faulty

    checked, faulty = run_locally(data_dir, check)
    if faulty:
        say(f"{faulty} of {checked} streams differ. `memfold replay` mends read models, but not the log.")
        raise typer.Exit(1)
    say(f"All {checked} streams are sound.")


@commands.command()
def replay(
    data_dir: DataDirOption = None,
    projection: Annotated[list[Projection] | None, typer.Option(help="Rebuild only this one; repeatable.")] = None,
    model: Annotated[str | None, typer.Option(help="Move the search index to this embedding model.")] = None,
    processes: Annotated[int | None, typer.Option(min=1, help="At most so many. Default: to suit the machine.")] = None,
) -> None:
    """Rebuild the read models from the log, while the server goes on answering."""
    if model and (folder := Path(model).expanduser()).is_dir():
        model = str(folder.absolute())  # every process loads it by this name, from a working folder of its own
    run_locally(data_dir, lambda core: rebuild(core, [name.value for name in projection or ()], model, processes))


async def rebuild(core: "Core", wanted: list[str] | None, model: str | None, processes: int | None = None) -> None:
    from workers.replay import chosen, replay
    from workers.turn import sole_turn

    names = chosen(wanted, new_model=bool(model))
    async with sole_turn(core.log.db) as guard:
        with progress_bar() as bar:
            task = bar.add_task("Replaying", total=None)

            async def show(done: int, total: int) -> None:
                bar.update(task, completed=done, total=total)

            report = await replay(
                core.log,
                guard,
                names,
                model=model,
                default_model=core.settings.embedding_model,
                on_progress=show,
                processes=processes,
            )
    for stream, reason in report.skipped.items():
        warn(f"stream {stream} is searchable by keywords only: {reason}")
    if report.without_vectors:
        warn(f"{report.model} could not be loaded, so {report.without_vectors} streams wait for their vectors.")
    say(f"Rebuilt {', '.join(names)} from {report.streams} streams.")
