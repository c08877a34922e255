"""Join a data folder's servers, and give their addresses."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from memfold.datadir import DataDir
from memfold.embedded.account import server_account
from memfold.embedded.binaries import bin_dir_for, ensure_binaries
from memfold.embedded.daemon import Daemon
from memfold.embedded.postgres import Postgres, major_version
from memfold.embedded.redis import Redis

# A socket's whole path must fit in about 100 bytes, and libpq reads a comma as a list of hosts.
_FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,72}", re.ASCII)


@dataclass(frozen=True)
class EmbeddedServers:
    database_url: str | None
    redis_url: str | None
    bin_dir: Path
    _daemons: list[Daemon]
    _shortcut: Path | None

    def revive(self) -> None:
        """Restart any server that has died. A failure is logged, and a later call tries again."""
        if self._shortcut:
            with suppress(FileNotFoundError):
                os.utime(self._shortcut, follow_symlinks=False)  # cleaners of /tmp go by age
        for daemon in self._daemons:
            daemon.revive()


@contextmanager
def embedded_servers(data_dir: DataDir, *, postgres: bool = True, redis: bool = True) -> Iterator[EmbeddedServers]:
    """Use the folder's servers, starting those that are not running. The last user to leave stops them.

    The URLs hold until the block ends, also across restarts. With neither server asked for, nothing is
    installed and `bin_dir` may not exist.
    """
    data_dir.create()
    major = major_version(data_dir)
    if not (postgres or redis):
        yield EmbeddedServers(None, None, bin_dir_for(major), [], None)
        return
    account = server_account()
    bin_dir = ensure_binaries(major)
    account.check_can_run(bin_dir / "postgres")
    with ExitStack() as stack:
        shortcut = None
        if not _FIT_FOR_SOCKETS.fullmatch(str(data_dir.path)):
            shortcut = stack.enter_context(_shortcut_to(data_dir.path))
        reach = shortcut or data_dir.path
        database = Postgres(data_dir, bin_dir, account, reach) if postgres else None
        queue = Redis(data_dir, bin_dir, account, reach) if redis else None
        daemons: list[Daemon] = [daemon for daemon in (database, queue) if daemon]
        for daemon in daemons:
            stack.enter_context(daemon.joined())
        yield EmbeddedServers(
            database.url if database else None, queue.url if queue else None, bin_dir, daemons, shortcut
        )


@contextmanager
def _shortcut_to(folder: Path) -> Iterator[Path]:
    """A short, plain path to `folder`: a link in a private folder under /tmp, as $TMPDIR may be long too."""
    with tempfile.TemporaryDirectory(prefix="memfold-", dir="/tmp") as private:
        link = Path(private, "data")
        link.symlink_to(folder)
        yield link
