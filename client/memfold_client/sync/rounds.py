"""A sync: look at both sides, plan and act, once or whenever either changes."""

import time
from dataclasses import dataclass
from typing import Literal, NoReturn

from memfold_client import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    Memory,
    NotFoundError,
    RateLimitError,
    ResyncRequiredError,
    ServerError,
    TransportError,
)
from memfold_client.sync.folder import NOT_A_FILE, NOT_TEXT, NOTE_SUFFIXES, Changed, Folder, Scan, Unfit, digest
from memfold_client.sync.plan import Do, Plan, Planner, Remote, Step
from memfold_client.sync.record import Record, Tracked
from memfold_client.sync.renames import renames
from memfold_client.sync.report import Report
from memfold_client.sync.steps import Steps

ROUNDS = 4
LOOKS = 4
POLL_SECONDS = 1
RECONNECT_SECONDS = 2


@dataclass
class Sync:
    memory: Memory
    folder: Folder
    record: Record
    report: Report
    missing: Literal["delete", "fetch"] | None = None
    upload_erased: bool = False
    settle_seconds: float = 0.5

    def once(self) -> None:
        """Takes another round if a file changed under the plan, or was set aside and is yet to be uploaded."""
        steps = Steps(self.memory, self.folder, self.record, self.report)
        steps.finish_transfer()
        for _ in range(ROUNDS):
            plan, remotes = self._plan()
            self._refuse_accident(plan)
            steps.set_aside = 0
            stale = self._act(steps, plan, remotes)
            if not (stale or steps.set_aside):
                return
        for path, why in stale.items():
            self.report.skipped(path, why)

    def _act(self, steps: Steps, plan: Plan, remotes: dict[str, Remote]) -> dict[str, object]:
        """Returns the paths that are worth another try, and what went wrong with each."""
        stale: dict[str, object] = {}
        failed = set()
        for step in self.report.track(plan.steps):
            try:
                if step.id and step.id in failed:
                    continue
                failed.add(step.id)
                steps.take(step, remotes)
                failed.remove(step.id)
            except Changed:
                stale[step.path] = "it keeps changing"
            except (ConflictError, NotFoundError) as error:
                stale[step.path] = error.message
            except (InvalidRequestError, ForbiddenError) as error:
                self.report.skipped(step.path, error.message)
            except (Unfit, OSError) as error:
                self.report.skipped(step.path, error.strerror if isinstance(error, OSError) else error)
        return stale

    def preview(self) -> None:
        if transfer := self.record.unfinished():
            self.report.note(f"The last run was cut off at {transfer.path[1:]}. A real run finishes that first.")
        plan, remotes = self._plan()
        for step in plan.steps:
            if step.do is Do.HOLD_BACK:
                self.report.held_back(step.path)
            elif step.do is Do.COMPARE:
                if digest(self.memory.history.read(id=step.id).content) != step.digest:
                    self.report.would(step, "keep both texts")
            else:
                self.report.would(step, "merge" if self._both_changed(step, remotes) else None)
        self._refuse_accident(plan)

    def _both_changed(self, step: Step, remotes: dict[str, Remote]) -> bool:
        file = self.record.get(step.id)
        return step.do is Do.SEND and file is not None and file.version != remotes[step.id].version

    def watch(self) -> NoReturn:
        is_online = True
        while True:
            try:
                cursor, seen = self.memory.feed.now(), self.folder.glance()
                self.once()
                self.missing, self.upload_erased = None, False  # they were said of the folder as it then was
                if not is_online:
                    self.report.note("The server is back.", "dim")
                is_online = True
                self._wait(cursor, seen)
            except ResyncRequiredError:
                continue
            except (TransportError, ServerError, RateLimitError) as error:
                if is_online:
                    self.report.note(f"Trying again until it works. {error}")
                is_online = False
                time.sleep(max(RECONNECT_SECONDS, error.retry_after or 0))

    def _wait(self, cursor: str, seen: object) -> None:
        while self.folder.glance() == seen:
            page = self.memory.feed.read(cursor, limit=1000, wait=POLL_SECONDS)
            if any(change.kind == "path_file" for change in page.items):
                return
            cursor = page.next_cursor

    def _plan(self) -> tuple[Plan, dict[str, Remote]]:
        files = self.record.files()
        scan = self._settled_scan(files)
        listed = self.memory.history.as_of(kinds=["path_file"], include_deleted=True).items
        remotes = {item.id: Remote(item.id, item.path or "", item.version, bool(item.deleted)) for item in listed}
        paths = {file.path for file in files}
        renamed = renames(
            [file for file in files if file.path not in scan.files and scan.covers(file.path)],
            {path: found for path, found in scan.files.items() if path not in paths},
            self.record.base,
            lambda path: self._text_or_nothing(path, scan.files[path]),
        )
        planner = Planner(
            scan=scan,
            remotes=remotes,
            renamed=renamed,
            fetch_missing=self.missing == "fetch",
            upload_erased=self.upload_erased,
        )
        plan = planner.plan(files)
        self._report_left_out(scan, plan, paths | {remote.path for remote in remotes.values() if not remote.deleted})
        return plan, remotes

    def _text_or_nothing(self, path: str, expected: str) -> str:
        try:
            return self.folder.read(path, expected)
        except (Changed, Unfit, OSError):
            return ""

    def _settled_scan(self, files: list[Tracked]) -> Scan:
        """While an editor saves, a file can be missing or half written. So a change must stand a moment."""
        scan = self.folder.scan()
        if any(scan.files.get(file.path) != file.digest and scan.covers(file.path) for file in files):
            for _ in range(LOOKS):
                time.sleep(self.settle_seconds)
                earlier, scan = scan, self.folder.scan()
                if scan == earlier:
                    break
        return scan

    def _report_left_out(self, scan: Scan, plan: Plan, shared: set[str]) -> None:
        attachments = 0
        for path, why in scan.unfit.items():
            if why == NOT_TEXT and path not in shared and not path.lower().endswith(NOTE_SUFFIXES):
                attachments += 1
            elif why == NOT_A_FILE and not any(f"{one}/".startswith(f"{path}/") for one in shared):
                self.report.note_once(f"left out: {path[1:]}: {why}")
            else:
                self.report.skipped(path, why)
        if attachments:
            self.report.note_once(f"Files that are not UTF-8 text, such as images, are left out: {attachments}.")
        for path in plan.clashes:
            self.report.skipped(path, "another of the server's paths differs only in how its accents are written")

    def _refuse_accident(self, plan: Plan) -> None:
        if plan.looks_like_an_accident and self.missing is None:
            raise ConflictError(
                f"{plan.missing} of this folder's {plan.tracked} files are missing, so nothing was synced. Pass "
                "--missing delete to delete them on the server too, or --missing fetch to get them back."
            )
