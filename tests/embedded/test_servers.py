import os
import shutil
import signal
import subprocess

import psutil
import psycopg
import pytest
import redis

from events.errors import Invalid, Unavailable
from memfold.datadir import DataDir
from memfold.embedded import daemon, embedded_servers
from tests.embedded.support import is_alive, kill, ping, server_processes, sql, wait_for

REMEMBER = "CREATE TABLE kept AS SELECT 'naïve 成语' AS text"


def remembers(servers):
    return sql(servers.database_url, "SELECT text FROM kept") == [("naïve 成语",)] and ping(servers.redis_url)


def test_the_servers_are_durable_private_and_have_pgvector(folder, monkeypatch):
    monkeypatch.setenv("MEMFOLD_MASTER_KEY", "not for the servers")
    expected = {
        "server_encoding": "UTF8",
        "fsync": "on",
        "synchronous_commit": "on",
        "jit": "off",
        "default_toast_compression": "lz4",
        "max_connections": "200",
        "listen_addresses": "",
    }
    with embedded_servers(folder) as servers:
        url = servers.database_url
        assert {name: sql(url, f"SHOW {name}")[0][0] for name in expected} == expected
        sql(url, "CREATE DATABASE another")
        sql(url, "CREATE EXTENSION vector")
        assert sql(url, "SELECT '[0,3]'::vector <-> '[4,0]', lower('É')") == [(5, "é")]
        assert sql(url, "COPY (SELECT) TO PROGRAM 'cat; test -z \"$MEMFOLD_MASTER_KEY\"'") is None
        dump = subprocess.run([servers.bin_dir / "pg_dump", url], capture_output=True, check=True)
        assert b"CREATE EXTENSION" in dump.stdout
        with redis.from_url(servers.redis_url) as client:
            assert client.config_get("port", "save", "appendonly") == {
                "port": "0",
                "save": "",
                "appendonly": "no",
            }


def test_no_text_of_a_user_reaches_the_log(folder):
    with embedded_servers(folder, redis=False) as servers:
        sql(servers.database_url, "CREATE TABLE t (a text PRIMARY KEY)")
        for statement in ["SELECT 'zebra'::int", "INSERT INTO t VALUES ('zebra'), ('zebra')", "zebra"]:
            with pytest.raises(psycopg.Error):
                sql(servers.database_url, statement)
        with psycopg.connect(servers.database_url) as connection:
            connection.execute("SELECT 'zebra'")
            os.kill(connection.info.backend_pid, signal.SIGKILL)
            wait_for(lambda: "reinitializing" in (folder.logs / "postgres.log").read_text())
            connection.close()
    assert "zebra" not in (folder.logs / "postgres.log").read_text()


def test_only_the_server_asked_for_is_started(tmp_path):
    with embedded_servers(DataDir(tmp_path), postgres=False) as servers:
        assert servers.database_url is None
        assert ping(servers.redis_url)
    with embedded_servers(DataDir(tmp_path), postgres=False, redis=False) as servers:
        assert (servers.database_url, servers.redis_url) == (None, None)
    assert not (tmp_path / "postgres").exists()


def test_commands_share_the_servers_and_the_last_to_leave_stops_them(tmp_path, hold):
    holders = [hold(tmp_path) for _ in range(3)]  # all racing to create the folder
    first, second, last = [holder.ready() for holder in holders]
    processes = server_processes(first)
    assert server_processes(last)[:2] == processes[:2]
    sql(first.database_url, REMEMBER)
    first.leave()
    second.leave()
    assert remembers(last)
    last.leave()
    assert not any(map(is_alive, processes))
    assert "database system is shut down" in (tmp_path / "logs/postgres.log").read_text()


@pytest.mark.parametrize("name", ["my notes, 100% 记忆 'ü'?", "long" * 40], ids=["odd", "long"])
def test_any_path_will_do(tmp_path, name):
    with embedded_servers(DataDir(tmp_path / name)) as servers:
        sql(servers.database_url, REMEMBER)
        assert remembers(servers)


def test_killed_servers_are_revived_at_the_same_addresses(folder):
    with embedded_servers(folder) as servers:
        sql(servers.database_url, REMEMBER)
        postgres, queue, *_ = server_processes(servers)
        servers.revive()
        assert server_processes(servers)[:2] == [postgres, queue]

        # A backend that is busy does not notice that Postgres has gone, and would block a new one.
        with psycopg.connect(servers.database_url) as busy:
            backend = psutil.Process(busy.info.backend_pid)
            backend.suspend()
            kill(postgres, queue)
            servers.revive()
            assert not is_alive(backend)
            busy.close()
        wait_for(lambda: psycopg.pq.PGconn.ping(servers.database_url.encode()) == psycopg.pq.Ping.OK)
        assert remembers(servers)


def test_a_failed_revival_is_logged_and_tried_again(folder, caplog):
    settings = folder.path / "postgres/postgresql.auto.conf"
    with embedded_servers(folder) as servers:
        settings.write_text("not a setting = =")
        kill(server_processes(servers)[0])
        wait_for(lambda: servers.revive() or "Could not restart the embedded postgres" in caplog.text)
        settings.write_text("")
        wait_for(
            lambda: servers.revive() or psycopg.pq.PGconn.ping(servers.database_url.encode()) == psycopg.pq.Ping.OK
        )


def test_orphans_of_a_killed_command_are_joined_and_then_stopped(folder, hold):
    holder = hold(folder.path).ready()
    orphans = server_processes(holder)
    holder.kill()
    with embedded_servers(folder) as servers:
        assert server_processes(servers)[:2] == orphans[:2]
    assert not any(map(is_alive, orphans))


def test_after_everything_is_killed_a_reused_pid_is_left_alone(folder, stopped_folder, hold):
    holder = hold(folder.path).ready()
    sql(holder.database_url, REMEMBER)
    processes = server_processes(holder)
    holder.kill()
    kill(*processes)
    with embedded_servers(stopped_folder) as neighbour:
        stranger = server_processes(neighbour)[0]
        for name in ["postmaster.pid", ".s.PGSQL.5432.lock"]:
            stale = folder.path / "postgres" / name
            stale.write_text(stale.read_text().replace(str(processes[0].pid), str(stranger.pid), 1))
        with embedded_servers(folder) as servers:
            assert remembers(servers)
        assert server_processes(neighbour)[0] == stranger


def test_a_server_that_cannot_be_proved_ours_is_neither_signalled_nor_doubled(folder, hold, monkeypatch):
    holder = hold(folder.path).ready()
    processes = server_processes(holder)[:2]
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "pids", list)  # as seen from another container
        patch.setattr(daemon, "STOP_SECONDS", 0.1)
        for only in [{"redis": False}, {"postgres": False}]:
            with pytest.raises(Unavailable, match="another container"), embedded_servers(folder, **only):
                pass
    assert server_processes(holder)[:2] == processes


def test_a_first_start_killed_halfway_is_made_again(tmp_path, hold):
    holder = hold(tmp_path)
    wait_for((tmp_path / "run/new-cluster/PG_VERSION").exists)
    holder.kill()
    with embedded_servers(DataDir(tmp_path)) as servers:
        assert sql(servers.database_url, "SELECT current_database()") == [("memfold",)]


def test_ctrl_c_does_not_reach_the_servers(folder, hold):
    holder = hold(folder.path).ready()
    processes = server_processes(holder)[:2]
    os.killpg(holder.process.pid, signal.SIGINT)
    assert holder.process.stdout.readline() == "interrupted\n"
    assert holder.process.pid not in {os.getsid(process.pid) for process in processes}
    assert server_processes(holder)[:2] == processes


def test_servers_are_stopped_even_if_their_folder_was_deleted(folder):
    with embedded_servers(folder) as servers:
        processes = server_processes(servers)[:2]
        shutil.rmtree(folder.path)
    assert not any(map(is_alive, processes))


def test_a_server_that_cannot_start_says_why(folder):
    (folder.path / "postgres/postgresql.auto.conf").write_text("work_mem = 'plenty'")
    with pytest.raises(Unavailable, match="work_mem"), embedded_servers(folder):
        pass


def test_a_foreign_postgres_folder_is_left_untouched(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres/notes.md").write_text("mine")
    with pytest.raises(Invalid, match="not a Postgres cluster"), embedded_servers(DataDir(tmp_path)):
        pass
    assert [path.name for path in (tmp_path / "postgres").iterdir()] == ["notes.md"]
