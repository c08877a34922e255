"""What it takes to bring the two sides together: a pure function of each side and of what they last agreed on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from memfold_client.sync.folder import Scan, portable
from memfold_client.sync.record import Tracked

MANY_MISSING = 10


class Remote(NamedTuple):
    id: str
    spelling: str  # its path, as the server has it
    version: int
    deleted: bool

    @property
    def path(self) -> str:
        return portable(self.spelling)


class Do(Enum):
    """In the order in which they are done, so that a path is given up before it is taken."""

    FORGET = auto()
    FOLLOW = auto()  # both sides have it at a new path already
    HOLD_BACK = auto()
    DELETE_HERE = auto()
    DELETE_THERE = auto()
    RESTORE_THERE = auto()
    MOVE_THERE = auto()
    MOVE_HERE = auto()
    SEND = auto()
    FETCH = auto()
    COMPARE = auto()  # both sides have a file at the path, and no common past
    DOWNLOAD = auto()
    UPLOAD = auto()


class Step(NamedTuple):
    do: Do
    path: str  # where the file is afterwards
    id: str = ""
    digest: str = ""  # of the folder's text
    origin: str = ""  # where a move takes it from


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    tracked: int = 0
    missing: int = 0
    clashes: list[str] = field(default_factory=list)  # the server's paths that would share a name in the folder

    @property
    def deletions(self) -> int:
        return sum(step.do is Do.DELETE_THERE for step in self.steps)

    @property
    def looks_like_an_accident(self) -> bool:
        most = self.missing >= MANY_MISSING and 2 * self.missing > self.tracked
        return bool(self.deletions) and (most or self.missing == self.tracked)


@dataclass(kw_only=True)
class Planner:
    scan: Scan
    remotes: Mapping[str, Remote]
    renamed: Mapping[str, str]  # in the folder: the new path of each id
    fetch_missing: bool = False
    upload_erased: bool = False

    def plan(self, files: Sequence[Tracked]) -> Plan:
        self._plan = Plan()
        self._paths: set[str] = set()  # the folder's files that are accounted for
        self._ids: set[str] = set()  # and the server's
        self._live: dict[str, Remote] = {}
        known = {file.id for file in files}
        for remote in sorted(self.remotes.values(), key=lambda remote: (remote.id not in known, remote.spelling)):
            if not remote.deleted and self._live.setdefault(remote.path, remote) is not remote:
                self._plan.clashes.append(remote.spelling)
        for file in files:
            self._tracked(file)
        self._untracked()
        self._plan.steps.sort(key=lambda step: (step.do.value, step.path))
        return self._plan

    def _add(self, do: Do, path: str, id: str = "", digest: str = "", origin: str = "") -> None:
        self._plan.steps.append(Step(do, path, id, digest, origin))

    def _tracked(self, file: Tracked) -> None:
        remote, here = self.remotes.get(file.id), self.renamed.get(file.id, file.path)
        if remote is None:
            self._erased(file, here)
        elif file.erased or remote.version < file.version:  # the server has gone back, as after a restore
            self._add(Do.FORGET, here, file.id)
        elif self.scan.is_blocked(here) or self.scan.is_blocked(remote.path):
            self._claim(here, remote)
        elif not self.scan.covers(here):
            if remote.path != here:
                self._add(Do.FORGET, here, file.id)
        else:
            self._plan.tracked += 1
            self._on_both_sides(file, remote, here)

    def _erased(self, file: Tracked, here: str) -> None:
        digest = self.scan.files.get(here)
        if self.scan.covers(here) and (digest is None or self.upload_erased):
            self._add(Do.FORGET, here, file.id)
        else:
            self._paths.add(here)
            self._add(Do.HOLD_BACK, here, file.id, digest or file.digest)

    def _on_both_sides(self, file: Tracked, remote: Remote, here: str) -> None:
        """An edit outweighs a deletion, and the server's rename outweighs the folder's."""
        digest = self.scan.files.get(here)
        gone = remote.deleted or not self.scan.covers(remote.path)
        if digest is None:
            self._plan.missing += not gone
            self._plan.tracked -= gone
            if gone or remote.version != file.version or self.fetch_missing:
                self._add(Do.FORGET, here, file.id)
            else:
                self._ids.add(remote.id)
                self._add(Do.DELETE_THERE, remote.path, file.id, origin=here)
        elif gone and (digest, here) == (file.digest, file.path):
            self._paths.add(here)
            self._add(Do.DELETE_HERE, here, file.id, digest)
        elif gone and (not remote.deleted or remote.path in self._live or not self.scan.covers(remote.path)):
            self._add(Do.FORGET, here, file.id)
        else:
            self._in_step(file, remote, here, digest)

    def _in_step(self, file: Tracked, remote: Remote, here: str, digest: str) -> None:
        self._claim(here, remote)
        path = remote.path
        if remote.deleted:
            self._live[path] = remote
            self._add(Do.RESTORE_THERE, path, file.id)
        if here != path and path == file.path and here not in self._live:
            self._add(Do.MOVE_THERE, here, file.id, origin=path)
            path = here
        else:
            if here != file.path:
                self._add(Do.FOLLOW, here, file.id)
            if here != path:
                self._paths.add(path)  # a new file that is in the way is set aside, and uploaded under that name
                self._add(Do.MOVE_HERE, path, file.id, origin=here)
        if digest != file.digest:
            self._add(Do.SEND, path, file.id, digest)
        elif remote.version != file.version:
            self._add(Do.FETCH, path, file.id, digest)

    def _claim(self, here: str, remote: Remote) -> None:
        self._paths.add(here)
        self._ids.add(remote.id)

    def _untracked(self) -> None:
        new = {path: digest for path, digest in self.scan.files.items() if path not in self._paths}
        for path, remote in self._live.items():
            if remote.id not in self._ids and self.scan.covers(path):
                digest = new.pop(path, "")
                self._add(Do.COMPARE if digest else Do.DOWNLOAD, path, remote.id, digest)
        for path, digest in new.items():
            self._add(Do.UPLOAD, path, digest=digest)
