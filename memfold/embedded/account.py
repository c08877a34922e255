"""Whom the servers run as.

An ordinary user runs them as themselves. Postgres refuses root, so root runs them under a numeric id that
no account has, and so no other service shares. Such a process is put inside its folder before it gives up
root, and names that folder `/proc/self/cwd`: it needs no right to the folders above, and they stay as they
are.
"""

import grp
import os
import pwd
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from events.errors import Invalid

# Above the ids that useradd hands out, outside systemd's ranges, and within a rootless container's.
_SPARE_IDS = range(60842, 61184)
_OWN_FOLDER = Path("/proc/self/cwd")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @property
    def _is_ours(self) -> bool:
        return self.uid == os.geteuid()

    def spawn(self, command: Sequence[str | Path], folder: Path, **options: Any) -> "subprocess.Popen[bytes]":
        """Start `command` in `folder`, away from the terminal's signals and the environment's secrets."""
        if not self._is_ours:
            options |= {"user": self.uid, "group": self.gid, "extra_groups": []}
        options.setdefault("stdin", subprocess.DEVNULL)
        environment = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
        return subprocess.Popen(command, cwd=folder, env=environment, umask=0o077, start_new_session=True, **options)

    def name_of(self, folder: Path) -> Path:
        """What a process spawned in `folder` must call it."""
        return folder if self._is_ours else _OWN_FOLDER

    def adopt(self, folder: Path) -> None:
        """Make `folder` exist, private and this account's, as it may not be after being copied."""
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
        if not self._is_ours and folder.stat().st_uid != self.uid:
            # The folder itself goes last, so that an interrupted pass is made again.
            for path in [*folder.rglob("*"), folder]:
                os.lchown(path, self.uid, self.gid)

    def with_a_name(self) -> "Account":
        """An account for `initdb`, which insists on a user that the system knows.

        It borrows `nobody` but keeps its own group, and the kernel lets a process trace or look into
        another only if both ids match.
        """
        return self if self._is_ours else Account(pwd.getpwnam("nobody").pw_uid, self.gid)

    def check_can_run(self, program: Path) -> None:
        if self._is_ours:
            return
        try:
            self.spawn([program, "--version"], Path("/"), stdout=subprocess.DEVNULL).wait()
        except OSError as error:
            raise Invalid(
                f"Postgres refuses to run as root, and an unprivileged user cannot run {program}: "
                f"{error.strerror}. Set MEMFOLD_CACHE_DIR to a folder that every user can read, such as "
                "/var/cache/memfold, or run memfold as an ordinary user."
            ) from error


def server_account() -> Account:
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    if not _OWN_FOLDER.exists():
        raise Invalid(
            "Postgres refuses to run as root, and without Linux's /proc memfold cannot run it safely as "
            "someone else. Run memfold as an ordinary user, or set MEMFOLD_DATABASE_URL and "
            "MEMFOLD_REDIS_URL."
        )
    taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
    spare = next(number for number in _SPARE_IDS if number not in taken)
    return Account(spare, spare)
