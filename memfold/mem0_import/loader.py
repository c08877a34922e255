"""One run of an import: send each record, follow what became of it, and account for all of them."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, get_args

from api.mem0.filters import MAX_LISTED
from events.text.screen import fingerprint, strip_marker
from memfold.cli.terminal import progress_bar, say, warn
from memfold.folder_import.loader import wait_while_workers_run
from memfold.mem0_import import records
from memfold.mem0_import.records import ID, Entry, Record
from memfold.mem0_import.routes import Routes, Sent
from memfold_client import (
    ForbiddenError,
    InvalidRequestError,
    MemfoldError,
    Memory,
    TaskFailedError,
    TaskTimeoutError,
)

Outcome = Literal["stored", "merged", "withheld", "imported before", "waiting", "left out", "failed"]
ALWAYS_SHOWN = ("stored", "merged", "withheld")


@dataclass
class Report:
    counts: Counter[Outcome] = field(default_factory=Counter)

    def add(self, entry: Entry, outcome: Outcome, reason: str | None = None) -> None:
        self.counts[outcome] += 1
        if reason:
            warn(f"{outcome}: {entry.name}: {reason}")

    def __str__(self) -> str:
        shown = (one for one in get_args(Outcome) if self.counts[one] or one in ALWAYS_SHOWN)
        total = self.counts.total()
        return f"{total} record{'s' * (total != 1)}: " + ", ".join(f"{self.counts[one]} {one}" for one in shown) + "."


class Import:
    """`owner` is the subject of the records that name none."""

    def __init__(self, memory: Memory, owner: dict[str, str]) -> None:
        self._memory, self._routes, self._owner = memory, Routes(memory), owner
        self._report = Report()
        self._sent: list[tuple[Entry, Record, Sent]] = []

    def run(self, contents: records.Contents, *, wait: bool) -> bool:
        """Whether every memory that mem0 still served is now stored."""
        with progress_bar() as bar:
            seen: set[str] = set()
            try:
                for entry in bar.track(contents.entries, description="Storing"):
                    self._send(entry, seen)
            except MemfoldError:
                done = len(self._sent) + self._report.counts.total()
                warn(f"Stopped after {done} of {len(contents.entries)} records. Run it again to go on.")
                raise
            for entry, _, sent in bar.track(self._sent, description="Indexing"):
                wait = wait and self._wait(sent)
                self._report.add(entry, *_outcome(sent, self._routes.event(sent.event_id)))
        say(self._report)
        if self._report.counts["waiting"]:
            warn("Those that wait are stored, and become memories when a worker gets to them.")
        elif replaced := self._delete_replaced():
            say(f"Deleted {replaced} earlier text{'s' * (replaced != 1)} that mem0 has changed since the last import.")
        if contents.lacking:
            warn(f"The file lacks {contents.lacking} of the memories that its pages count. Save every page.")
        return not (self._report.counts["failed"] or contents.lacking)

    def _send(self, entry: Entry, seen: set[str]) -> None:
        if (record := entry.record) is None:
            return self._report.add(entry, "failed", entry.problem)
        if record.ending:
            return self._report.add(entry, "left out", f"{record.ending}.")
        if not (record.subject or self._owner):
            return self._report.add(
                entry, "failed", "it has no user_id or agent_id. Name one with --entity or --agent."
            )
        record = record if record.subject else record.model_copy(update=self._owner)
        if (key := json.dumps(record.request, sort_keys=True)) in seen:  # pages may overlap
            return self._report.add(entry, "merged")
        try:
            self._sent.append((entry, record, self._routes.add(record.request)))
        except (InvalidRequestError, ForbiddenError) as error:
            return self._report.add(entry, "failed", error.message)
        return seen.add(key)

    def _wait(self, sent: Sent) -> bool:
        """Whether it is worth waiting for the next."""
        try:
            wait_while_workers_run(self._memory, sent.event_id)
        except TaskFailedError:
            pass  # its event says why
        except TaskTimeoutError:
            warn("No worker seems to be running.")
            return False
        return True

    def _delete_replaced(self) -> int:
        """The memories from an earlier import whose records now say something else, unless they changed here since."""
        by_subject = defaultdict(list)
        for _, record, _ in self._sent:
            by_subject[next(iter(record.subject.items()))].append(record)
        outdated = []
        for (name, value), theirs in by_subject.items():
            texts, by_id = {fingerprint(one.memory) for one in theirs}, {one.id: one for one in theirs if one.id}
            ids, found = list(by_id), list[Any]()
            for start in range(0, len(ids), MAX_LISTED):
                whose = {name: value} if name == "user_id" else {name: value, "NOT": {"user_id": "*"}}
                found += self._routes.find(whose | {"metadata": {ID: {"in": ids[start : start + MAX_LISTED]}}})
            served = {fingerprint(strip_marker(one["memory"])) for one in found}
            for one in found:
                record = by_id[one["metadata"][ID]]
                is_older = record.changed_at and datetime.fromisoformat(one["updated_at"]) < record.changed_at
                has_successor = fingerprint(record.memory) in served
                if is_older and has_successor and fingerprint(strip_marker(one["memory"])) not in texts:
                    outdated.append(one["id"])
        for memory_id in set(outdated):
            self._memory.memories.delete(memory_id)
        return len(set(outdated))


def _outcome(sent: Sent, event: dict[str, Any]) -> tuple[Outcome, str | None]:
    if event["status"] == "FAILED":
        return "failed", f"{event['error']} Retry its task, {sent.event_id}."
    if event["status"] != "SUCCEEDED":
        return "waiting", None
    if event["withheld_count"]:
        return "withheld", "it waits for review, or was rejected."
    if sent.before:
        return "imported before", None
    if not event["results"]:
        return "failed", "it holds only lines that were pasted from memfold, or it was deleted meanwhile."
    return "stored" if event["results"][0]["event"] == "ADD" else "merged", None
