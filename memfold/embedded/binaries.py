"""The cache of server programs, with one installation for each major version of Postgres."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from events.errors import Unavailable
from memfold.locks import locked

_INSTALLER = Path(__file__).with_name("installer.py")


def cache_dir() -> Path:
    if chosen := os.environ.get("MEMFOLD_CACHE_DIR"):
        return Path(chosen).expanduser().resolve()
    if os.geteuid() == 0:
        return Path("/var/cache/memfold")  # root's home is closed to the user that runs the servers
    return platformdirs.user_cache_path("memfold")


def bin_dir_for(postgres_major: int) -> Path:
    return cache_dir() / f"postgres-{postgres_major}" / "bin"


def ensure_binaries(postgres_major: int) -> Path:
    """The folder that holds `postgres`, its tools and `redis-server`, installed first if need be."""
    bin_dir = bin_dir_for(postgres_major)
    # Paths are compiled into the programs, so they are installed in place and marked when whole.
    marker = bin_dir.with_name(".installed")
    try:
        if not marker.exists():
            _make_readable_folder(cache_dir())
            with locked(cache_dir() / "install.lock") as lock:
                if not marker.exists():
                    _install(postgres_major, marker, lock)
    except OSError as error:
        raise Unavailable(
            f"Cannot install Postgres and Redis in {cache_dir()}: {error.strerror}. "
            "Set MEMFOLD_CACHE_DIR to a folder you can write to."
        ) from error
    return bin_dir


def _make_readable_folder(folder: Path) -> None:
    """Whatever the umask, the servers' user must be able to pass through the folders that we make."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(exist_ok=True)
        missing.chmod(0o755)


def _install(postgres_major: int, marker: Path, lock: int) -> None:
    prefix, downloads = marker.parent, cache_dir() / "downloads"
    channel = os.environ.get("MEMFOLD_CONDA_CHANNEL") or "conda-forge"
    print(f"Installing Postgres {postgres_major}, pgvector and Redis in {prefix} (once)", file=sys.stderr)
    for leftover in (prefix, downloads):
        shutil.rmtree(leftover, ignore_errors=True)
    # The solver favours the first: the newest pgvector that there is for this Postgres.
    packages = ["pgvector", f"postgresql {postgres_major}.*", "redis-server"]
    result = subprocess.run(
        [sys.executable, "-P", _INSTALLER, channel, prefix, downloads, *packages],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        umask=0o022,
        pass_fds=[lock],  # should we be killed, the next start waits for this installer to end
    )
    shutil.rmtree(downloads, ignore_errors=True)
    if result.returncode != 0:
        raise Unavailable(
            f"Could not download Postgres {postgres_major}, pgvector and Redis from {channel}: "
            f"{result.stderr.strip() or f'the installer ended with status {result.returncode}'}\n"
            "The first start needs the network, or a mirror in MEMFOLD_CONDA_CHANNEL. To use servers of "
            "your own instead, set MEMFOLD_DATABASE_URL and MEMFOLD_REDIS_URL."
        )
    os.sync()  # the marker must not reach the disk before the programs do
    marker.touch()
