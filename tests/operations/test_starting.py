"""What a process checks before it serves."""

import psycopg

from events.store.crypto import MasterKey
from memfold.migrations.runner import KNOWN
from tests.harness import MEMFOLD, eventually


def test_concurrent_starts_migrate_once(deploy):
    deployment = deploy()
    with psycopg.connect(deployment.database_url) as holder:  # so that all three set off together
        holder.execute("SELECT pg_advisory_xact_lock(hashtextextended('bootstrap', 0))")
        starts = [deployment.spawn([*MEMFOLD, "keys", "list"]) for _ in range(3)]
        waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
        eventually(lambda: len(deployment.sql(waiting)) == 3, "the processes to start")
    assert [start.popen.wait() for start in starts] == [0, 0, 0], [start.output for start in starts]
    assert deployment.sql("SELECT count(*), count(DISTINCT at) FROM migrations") == [(len(KNOWN), 1)]
    assert deployment.sql("SELECT count(*) FROM api_keys") == [(1,)]
    name = MasterKey((deployment.folder / "master.key").read_text()).name
    assert deployment.sql("SELECT master_key FROM installation") == [(name,)]


def test_a_start_that_postgres_breaks_off_ends_with_a_message(deploy):
    deployment = deploy()
    with psycopg.connect(deployment.database_url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(hashtextextended('bootstrap', 0))")
        start = deployment.spawn([*MEMFOLD, "keys", "list"])
        cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'advisory'"""
        eventually(lambda: deployment.sql(cut), "the process to start")
    assert start.popen.wait() == 1
    assert "Postgres broke off the start" in start.output and "Traceback" not in start.output


def test_a_wrong_or_missing_master_key_and_a_newer_database_are_refused(deploy):
    deployment = deploy()
    deployment.cli("keys", "list")
    file = deployment.folder / "master.key"
    right, wrong = file.read_text().strip(), MasterKey.generate()

    def refusal(*command, **settings):
        result = deployment.cli(*command, check=False, **settings)
        assert result.returncode == 1 and right not in result.stderr and wrong not in result.stderr
        return " ".join(result.stderr.split())

    assert f"master key {MasterKey(right).name}, but MEMFOLD_MASTER_KEY holds" in refusal("worker", master_key=wrong)
    file.unlink()
    assert "which is missing" in refusal("serve", "--port", "0")
    assert not file.exists()
    deployment.sql("INSERT INTO migrations (name) VALUES ('9999_future.sql')")
    assert "written by a newer memfold" in refusal("api", "--port", "0", master_key=right)
