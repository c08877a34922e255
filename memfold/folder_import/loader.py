"""One run of an import: store, report, and wait for the index."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from rich.progress import Progress

from events.errors import Invalid
from memfold.cli.terminal import progress_bar, say, warn
from memfold.folder_import.documents import Documents
from memfold.folder_import.sources import SUFFIXES, Skip, Source, walk
from memfold.folder_import.targets import Target
from memfold_client import (
    InvalidNameError,
    MemfoldError,
    Memory,
    NotFoundError,
    TaskFailedError,
    TaskTimeoutError,
    TooLargeError,
    VersionConflictError,
)

PARALLEL_FILES = 8
PATIENCE_SECONDS = 5
IDLE_ROUNDS = 3  # of that patience, with no sign of a worker
OUTCOMES = ("created", "updated", "unchanged", "skipped")


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    tasks: dict[str, str] = field(default_factory=dict)  # by relative path
    complete: bool = True

    def skip(self, relative: str, why: Skip) -> None:
        self.counts["skipped"] += 1
        self.complete &= not why.loses_text
        warn(f"skipped {relative}: {why}")


def import_folder(folder: Path, target: Target, *, overwrite: bool, wait: bool) -> bool:
    """Whether the text of every file is now stored, and none failed to index."""
    report = Report()
    sources = _named_sources(folder, target, report)
    if not sources and report.complete:
        raise Invalid(f"There is no markdown ({', '.join(SUFFIXES)}), PDF, DOCX or HTML in {folder}.")
    documents = Documents(target.memory, wait=wait) if any(one.is_document for one in sources.values()) else None

    def store(name: str, source: Source) -> tuple[str, str | None]:
        if documents and source.is_document:
            return documents.store(source, overwrite)
        return _store(target, name, source, overwrite)

    with progress_bar() as bar:
        renamed = _store_all(sources, store, report, bar)
        if wait:
            _wait_for_index(target.memory, report, bar)
    for relative, name in renamed:
        say(f"renamed {relative} -> {name}")
    say(", ".join(f"{report.counts[outcome]} {outcome}" for outcome in OUTCOMES) + ".")
    return report.complete


def _named_sources(folder: Path, target: Target, report: Report) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for found in walk(folder):
        if not isinstance(found, Source):
            report.skip(*found)
            continue
        name = found.relative if found.is_document else target.name_for(found.relative)
        if (holder := sources.setdefault(name, found)) is not found:
            report.skip(found.relative, Skip(f"{holder.relative} takes the name {name}"))
    return sources


def _store_all(
    sources: dict[str, Source], store: Callable[[str, Source], tuple[str, str | None]], report: Report, bar: Progress
) -> list[tuple[str, str]]:
    """Returns the path and name of each new file that could not keep its path as its name."""
    renamed = []
    pool = ThreadPoolExecutor(PARALLEL_FILES)
    try:
        storing = {name: pool.submit(store, name, source) for name, source in sources.items()}
        for name, source in bar.track(sources.items(), description="Storing"):
            try:
                outcome, task = storing[name].result()
            except Skip as why:
                report.skip(source.relative, why)
            except (InvalidNameError, TooLargeError, VersionConflictError) as error:
                report.skip(source.relative, Skip(error.message))
            except MemfoldError as error:
                if error.code not in ("unsupported_file_type", "conflict"):  # the second: it is still being converted
                    raise
                report.skip(source.relative, Skip(error.message.removeprefix("body: ")))
            else:
                report.counts[outcome] += 1
                if task:
                    report.tasks[source.relative] = task
                if outcome == "created" and name.removeprefix("/") != source.relative:
                    renamed.append((source.relative, name))
    finally:
        pool.shutdown(cancel_futures=True)
    return renamed


def _store(target: Target, name: str, source: Source, overwrite: bool) -> tuple[str, str]:
    """The outcome and its task."""
    text = source.text(target.max_bytes)
    try:
        outcome, stored = "created", target.put(name, text, None, source.relative)
    except VersionConflictError as conflict:
        version = conflict.current_version
        if version is not None and not overwrite and not target.is_as_imported(name):
            raise Skip(
                f"{name} was edited on the server; --overwrite replaces it",
                loses_text=not target.last_import_was(name, text),
            ) from None
        outcome, stored = "updated", target.put(name, text, version, source.relative)
    return "unchanged" if stored.unchanged else outcome, stored.task_id


def _wait_for_index(memory: Memory, report: Report, bar: Progress) -> None:
    keywords_only = 0
    for relative, task_id in bar.track(report.tasks.items(), description="Indexing"):
        try:
            keywords_only += wait_while_workers_run(memory, task_id)
        except TaskFailedError as error:
            report.complete = False
            is_markdown = relative.lower().endswith(SUFFIXES)
            warn(f"{relative} is {'stored, but ' * is_markdown}not searchable. {error.message}")
        except TaskTimeoutError:
            warn("No worker seems to be running. The files are stored, and become searchable once one does.")
            return
    if keywords_only:
        warn(f"{keywords_only} files are searchable by keywords only for now. `memfold status` says why.")


def wait_while_workers_run(memory: Memory, task_id: str) -> bool:
    """Whether the task succeeded without vectors."""
    idle_rounds = 0
    while True:
        try:
            return memory.tasks.wait(task_id, PATIENCE_SECONDS).degraded
        except NotFoundError:  # an unchanged file's task, expired since
            return False
        except TaskTimeoutError:
            idle_rounds = 0 if next(memory.tasks.list("processing"), None) else idle_rounds + 1
            if idle_rounds == IDLE_ROUNDS:
                raise
