"""Carrying out a plan's steps. Each leaves the record true, at whatever point the process is killed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import assert_never
from uuid import uuid4

from memfold_client import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    Memory,
    MergeConflictError,
    NotFoundError,
)
from memfold_client.names import MAX_PATH_CHARACTERS
from memfold_client.sync.folder import Changed, Folder
from memfold_client.sync.plan import Do, Remote, Step
from memfold_client.sync.record import Record, Tracked, Transfer
from memfold_client.sync.report import Report

REFUSALS = (ConflictError, NotFoundError, InvalidRequestError, ForbiddenError)  # the request wrote nothing
MAX_NAME_BYTES = 255


@dataclass
class Steps:
    memory: Memory
    folder: Folder
    record: Record
    report: Report
    set_aside: int = 0  # how many files; each needs another round

    def finish_transfer(self) -> None:
        """Settles the one that a killed run, or a lost connection, left open."""
        transfer = self.record.unfinished()
        if transfer and transfer.direction == "up":
            try:
                self._deliver(transfer)
            except REFUSALS:
                self.record.abandon()  # the plan finds out why
        elif transfer and transfer.id and not self.folder.staged.exists():
            self.record.agree(transfer.id, transfer.path, transfer.version, transfer.text)
        elif transfer:
            self.record.abandon()
        self.folder.staged.unlink(missing_ok=True)

    def take(self, step: Step, remotes: Mapping[str, Remote]) -> None:
        do, path, id, digest, origin = step
        match do:
            case Do.FORGET:
                self.record.forget(id)
            case Do.FOLLOW:
                self.record.follow(id, path)
            case Do.HOLD_BACK:
                self.record.hold_back(id, path, digest)
                self.report.held_back(path)
            case Do.DELETE_HERE:
                self.folder.remove(path, digest)
                self.record.forget(id)
            case Do.DELETE_THERE:
                if self.folder.has(origin) and not self.folder.place(origin).is_dir():
                    raise Changed
                self.memory.paths.delete(self._confirmed(remotes[id]), expected_version=remotes[id].version)
                self.record.forget(id)
            case Do.RESTORE_THERE:
                self.memory.history.restore(id=id)
            case Do.MOVE_THERE:
                self.memory.paths.move(self._confirmed(remotes[id]), path)
                self.record.follow(id, path)
            case Do.MOVE_HERE:
                self._move_here(id, path)
            case Do.SEND:
                self._send(self._tracked(id), digest)
                return
            case Do.FETCH:
                self._fetch(id, self._tracked(id).path, digest)
            case Do.COMPARE:
                self._compare(id, path, digest)
                return
            case Do.DOWNLOAD:
                if (holder := self.record.at(path)) and holder.erased:
                    self._set_aside(path, holder.digest)
                self._fetch(id, path, None)
            case Do.UPLOAD:
                self._upload(None, path, digest)
            case _:
                assert_never(do)
        self.report.did(step)

    def _tracked(self, id: str) -> Tracked:
        if file := self.record.get(id):
            return file
        raise Changed

    def _confirmed(self, remote: Remote) -> str:
        """Moves and deletions go by path, and another file may have taken it since the listing."""
        if self.memory.paths.read(remote.spelling).file_id != remote.id:
            raise Changed
        return remote.spelling

    def _move_here(self, id: str, path: str) -> None:
        file = self._tracked(id)
        if self.folder.holds_another(path, file.path):
            holder = self.record.at(path)
            aside = self._set_aside(path, holder.digest if holder else id)
            if holder is None:
                self.report.conflict(path, aside)
        self.folder.rename(file.path, path)
        self.record.follow(id, path)

    def _send(self, file: Tracked, digest: str) -> None:
        try:
            merged = self._upload(file.id, file.path, digest)
        except MergeConflictError as conflict:
            self.record.forget(file.id)  # first, or the copy would pass for this file under a new name
            self.report.conflict(file.path, self._set_aside(file.path, digest))
            self._receive(file.id, file.path, conflict.current_version, conflict.current_content, None)
            return
        self.report.did(Step(Do.SEND, file.path), merged=merged)
        if merged:
            self._fetch(file.id, file.path, digest)

    def _upload(self, id: str | None, path: str, digest: str) -> bool:
        transfer = Transfer("up", path, id, 0, str(uuid4()), self.folder.read(path, digest))
        self.record.begin(transfer)
        try:
            return self._deliver(transfer)
        except REFUSALS:
            self.record.abandon()
            raise

    def _deliver(self, transfer: Transfer) -> bool:
        """Safe to repeat. Returns whether the server now has more than was sent."""
        _, path, id, _, key, text = transfer
        if id is None:
            created = self.memory.paths.write(path, text, create=True, idempotency_key=key)
            self.record.agree(created.file_id, path, created.version, text)
            return False
        # The base goes as text, since the server may have pruned it, or never have had it as a version.
        done = self.memory.paths.merge(id, text, base_content=self.record.base(id), idempotency_key=key)
        self.record.agree(id, path, 0 if done.merged else done.version, text)
        return done.merged

    def _compare(self, id: str, path: str, digest: str) -> None:
        theirs = self.memory.history.read(id=id)
        if theirs.content == self.folder.read(path, digest):
            self.record.agree(id, path, theirs.version, theirs.content)
        else:
            self.report.conflict(path, self._set_aside(path, digest))
            self._receive(id, path, theirs.version, theirs.content, None)

    def _fetch(self, id: str, path: str, replacing: str | None) -> None:
        theirs = self.memory.history.read(id=id)
        self._receive(id, path, theirs.version, theirs.content, replacing)

    def _receive(self, id: str, path: str, version: int, text: str, replacing: str | None) -> None:
        self.folder.stage(text)
        self.record.begin(Transfer("down", path, id, version, "", text))
        try:
            self.folder.put_staged(path, replacing)
        finally:
            self.finish_transfer()

    def _set_aside(self, path: str, mark: str) -> str:
        """Gives a file another name. It is made from the text, so two machines with the same conflict make one copy."""
        aside = copy_name(path, mark[:8])
        while self.folder.has(aside):
            aside = copy_name(path, uuid4().hex[:8])
        holder = self.record.at(path)
        self.folder.rename(path, aside)
        if holder:
            self.record.follow(holder.id, aside)
        self.set_aside += 1
        return aside


def copy_name(path: str, mark: str) -> str:
    original = PurePosixPath(path)
    stem, ending = original.stem, f".conflict-{mark}{original.suffix}"
    room = MAX_PATH_CHARACTERS - len(path) + len(original.name)
    while len(stem) > 1 and (len(stem + ending) > room or len((stem + ending).encode()) > MAX_NAME_BYTES):
        stem = stem[:-1]
    return str(original.with_name(stem + ending))
