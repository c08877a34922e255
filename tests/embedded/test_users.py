"""Who runs the servers, and who can reach them."""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from events.errors import Invalid
from memfold.datadir import DataDir
from memfold.embedded import embedded_servers
from memfold.embedded.account import server_account
from memfold.embedded.binaries import cache_dir, ensure_binaries
from memfold.embedded.postgres import NEW_FOLDER_MAJOR
from tests.embedded.support import HOLDER, ROOT, as_root, is_alive, ping, server_processes, sql

pytestmark = as_root

NOBODY = pwd.getpwnam("nobody").pw_uid
STRANGER = 54321


def identity(uid):
    return {"user": uid, "group": uid, "extra_groups": [], "cwd": "/"}


def succeeds(uid, *command):
    return subprocess.run(command, capture_output=True, **identity(uid)).returncode == 0


def can_connect(uid, servers):
    """To Postgres and to Redis."""
    programs = ensure_binaries(NEW_FOLDER_MAJOR)
    return (
        succeeds(uid, programs / "psql", servers.database_url, "-c", "SELECT 1"),
        succeeds(uid, programs / "redis-cli", "-s", servers.redis_url.removeprefix("unix://"), "ping"),
    )


@pytest.fixture
def public():
    """A folder that every user can read, so that only what memfold does keeps them out."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def as_nobody(public):
    """Options that run the holder as `nobody`, who may not be able to read this checkout or its Python."""
    ensure_binaries(NEW_FOLDER_MAJOR)
    for package in ["memfold", "events", "workers"]:
        shutil.copytree(ROOT / package, public / package)
    libraries = sysconfig.get_path("purelib")
    for executable in [sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)]:
        with suppress(OSError):
            if succeeds(NOBODY, executable, "-c", f"import os; os.listdir({libraries!r})"):
                env = {"PYTHONPATH": f"{public}:{libraries}", "MEMFOLD_CACHE_DIR": str(cache_dir())}
                script = shutil.copy(HOLDER, public)
                return {"script": script, "executable": executable, "env": env, **identity(NOBODY)}
    pytest.skip("an ordinary user can reach no Python with these libraries")


def test_an_ordinary_user_runs_the_servers_and_shuts_others_out(public, as_nobody, hold):
    data = public / "data"
    data.mkdir(mode=0o755)
    os.chown(data, NOBODY, NOBODY)
    killed = hold(data, **as_nobody).ready()
    processes = server_processes(killed)
    assert {process.uids().real for process in processes[:2]} == {NOBODY}
    assert can_connect(NOBODY, killed) == (True, True)
    assert can_connect(STRANGER, killed) == (False, False)
    with pytest.raises(Invalid, match=f"belongs to user {NOBODY}"), embedded_servers(DataDir(data)):
        pass

    killed.kill()
    processes[0].kill()
    again = hold(data, **as_nobody).ready()
    assert sql(again.database_url, "SELECT 1") == [(1,)]
    assert ping(again.redis_url)
    again.leave()
    assert not any(map(is_alive, processes))


def test_under_root_the_servers_have_an_id_of_their_own_that_cannot_read_the_keys(public):
    folder = DataDir(public)
    for key in [folder.admin_key, folder.master_key]:
        folder.write_secret(key, "secret")
    with embedded_servers(folder) as servers:
        postgres, queue, *_ = server_processes(servers)
        (uid,) = {*postgres.uids(), *queue.uids(), *postgres.gids(), *queue.gids()}
        assert uid not in {user.pw_uid for user in pwd.getpwall()}
        assert not succeeds(uid, "cat", folder.admin_key)
        assert not succeeds(uid, "cat", folder.master_key)
        assert can_connect(0, servers) == (True, True)
        for other in [NOBODY, STRANGER]:
            assert can_connect(other, servers) == (False, False)
            assert not succeeds(other, "cat", public / "postgres/PG_VERSION")
            assert not succeeds(other, "cat", public / "logs/postgres.log")
        assert {path.lstat().st_uid for path in (public / "postgres").rglob("*")} == {uid}


def test_other_processes_of_nobody_cannot_look_into_a_cluster_being_built(tmp_path):
    builder = server_account().with_a_name()
    builder.adopt(tmp_path / "draft")
    with builder.spawn(["cat"], tmp_path / "draft", stdin=subprocess.PIPE) as process:
        look = ["ls", f"/proc/{process.pid}/cwd/"]
        assert builder.spawn(look, Path("/")).wait() == 0
        assert not succeeds(NOBODY, *look)


def test_root_can_keep_its_data_under_a_closed_folder_which_stays_closed(public):
    home = public / "home"
    home.mkdir(mode=0o700)
    with embedded_servers(DataDir(home / "data")) as servers:
        sql(servers.database_url, "CREATE EXTENSION vector")
        assert ping(servers.redis_url)
    for path in [home, home / "data"]:
        assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (0, 0o700)


def test_a_cache_that_the_servers_cannot_reach_is_refused_with_the_fix(public, monkeypatch):
    closed = public / "closed"
    closed.mkdir(mode=0o700)
    installed = ensure_binaries(NEW_FOLDER_MAJOR).parent
    (closed / installed.name).symlink_to(installed)
    monkeypatch.setenv("MEMFOLD_CACHE_DIR", str(closed))
    with pytest.raises(Invalid, match="Set MEMFOLD_CACHE_DIR"), embedded_servers(DataDir(public / "data")):
        pass
    assert closed.stat().st_mode & 0o777 == 0o700
