from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import eventually
from tests.own_servers.programs import PGBOUNCER, pgbouncer
from tests.own_servers.support import TEXT, as_managed, finds_by_meaning, refusal
from tests.receiver import ALLOWED, Receiver

pytestmark = pytest.mark.skipif(PGBOUNCER is None, reason="pgbouncer is not installed")

SETTING = "MEMFOLD_DATABASE_SESSION_URL"


def test_transaction_mode_serves_and_a_replay_says_what_it_needs(deploy):
    deployment = deploy(**ALLOWED)
    role = as_managed(deployment)
    direct = deployment.settings["database_url"]
    with pgbouncer(direct, "transaction") as pooled, Receiver() as receiver:
        deployment.settings["database_url"] = pooled
        deployment.start_worker()
        deployment.start_api()
        api = deployment.client()
        secret = api.v2("webhooks/create", url=receiver.url)["secret"]
        api.done(api.put_file("notes.md", TEXT))
        with ThreadPoolExecutor(6) as threads:
            writes = list(threads.map(lambda number: api.put_file(f"{number}.md", f"Line {number}."), range(60)))
            list(threads.map(api.done, writes))
            assert all(threads.map(finds_by_meaning, [api] * 12))
        assert len(api.get("/v1/memory/files", params={"entity_id": "acme", "limit": 100}).json()["files"]) == 61
        assert "61 streams are sound" in deployment.cli("verify").stdout
        rolled_back = api.v2("history/rollback", user_id="acme", at=1_600_000_000_000, dry_run=True)
        assert len(rolled_back["changes"]) == 61
        deployment.cli("backup", deployment.folder / "backup")

        assert SETTING in refusal(deployment, "replay")
        assert "transaction mode too" in refusal(deployment, "replay", database_session_url=pooled)
        deployment.sql(f"UPDATE {role}.read_models SET version = 1 WHERE schema = 'search'")  # as after an upgrade
        eventually(lambda: deployment.sql(f"SELECT FROM {role}.read_models WHERE rebuild_error IS NOT NULL"))
        assert SETTING in deployment.cli("status").stdout
        task = api.task(api.post("/api/v2/admin/replay", json={}))
        assert task["status"] == "failed" and SETTING in task["error"]
        [told] = eventually(lambda: receiver.messages(secret, "task.failed"), "the webhook to be told")
        assert told["data"]["task_id"] == task["task_id"] and len(receiver.changes(secret)) == 61

        deployment.cli("replay", database_session_url=direct)
        assert finds_by_meaning(api)
        assert deployment.cli("status").stdout.count(SETTING) == 1  # the failed task's reason, and no warning


def test_session_mode_replays_as_postgres_itself_does(deploy):
    deployment = deploy()
    with pgbouncer(deployment.database_url, "session") as url:
        deployment.cli("keys", "list", database_url=url)
        [(before,)] = deployment.sql("SELECT built_at FROM read_models WHERE schema = 'history'")
        deployment.cli("replay", "--projection", "history", database_url=url)
    assert deployment.sql("SELECT built_at > %s FROM read_models WHERE schema = 'history'", (before,)) == [(True,)]
