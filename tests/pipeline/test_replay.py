"""Replay, pruning, erasure and `verify`."""

import psutil
import psycopg
import pytest
import redis

from tests import hooked
from tests.harness import MEMFOLD, eventually
from workers.replay import STEPS_AT_ONCE, STEPS_WORTH_A_PROCESS

QUERIES = ("when are invoices due", "allergy", "INV-2026-0042", "成语接龙")


def read_model_tables(deployment):
    query = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('current', 'history', 'search')"
    return sorted(table for (table,) in deployment.sql(query))


def all_rows(deployment):
    return {table: sorted(deployment.sql(f"SELECT t::text FROM {table} t")) for table in read_model_tables(deployment)}


def fill(api):
    api.put_file("terms.md", "# Terms\n\nPayment within 30 days. See INV-2026-0042.\n")
    api.put_file("notes.md", "今天玩成语接龙游戏\0\r\n", entity="other", partition="eu")
    for number in range(8):
        api.patch_file("people.md", op="append_section", section=f"Team {number % 3}", content=f"- {number} gets hives")
    api.put_file("gone.md", "soft\n")
    api.delete("/v1/memory/files/gone.md?entity_id=acme")
    api.settle()


@pytest.mark.parametrize("pruned", [False, True])
def test_replay_into_emptied_read_models_gives_the_same_rows_and_hits(deploy, pruned):
    deployment = deploy(retain_versions=3, prune_grace_seconds=0 if pruned else 3600)
    worker = deployment.start_worker()
    deployment.start_api()
    api = deployment.client()
    fill(api)
    if pruned:
        eventually(lambda: deployment.sql("SELECT FROM streams WHERE base_version = 6"), "pruning")
    eventually(lambda: not deployment.sql("SELECT FROM pending"), "workers")
    worker.stop()
    assert deployment.sql("SELECT count(*), count(payload) FROM events") == [(12, 6 if pruned else 12)]
    before, hits = all_rows(deployment), [api.search(query) for query in QUERIES]
    assert len(before["history.versions"]) == (6 if pruned else 11) and all(hits)

    deployment.sql(f"TRUNCATE {', '.join(read_model_tables(deployment))}")
    emptied = deployment.cli("verify", check=False)
    assert emptied.returncode == 1 and "people.md" in emptied.stdout
    deployment.cli("replay", "--projection", "history")
    partly = all_rows(deployment)
    assert (partly["history.versions"], partly["current.files"]) == (before["history.versions"], [])
    deployment.cli("replay")
    assert all_rows(deployment) == before  # before any read, which could do the replay's work for it
    assert [api.search(query) for query in QUERIES] == hits
    deployment.cli("verify")


def test_replay_reuses_vectors_and_erased_text_stays_erased(deploy):
    deployment = deploy()
    deployment.start_worker()
    deployment.start_api()
    api = deployment.client()
    fill(api)
    write = api.put_file("secret.md", "zebra-771\n")
    api.done(write)
    assert "search.passages" in deployment.tables_holding("zebra")

    api.done(api.delete("/v1/memory/files/secret.md?entity_id=acme&hard=true"))
    assert deployment.tables_holding("zebra") == deployment.tables_holding("secret.md") == []
    replaying = deployment.spawn([*hooked.COMMAND, "replay"])
    assert replaying.popen.wait() == 0, replaying.output
    assert hooked.embedded(deployment.folder) == []
    assert all("zebra" not in hit["passage"] for hit in api.search("zebra-771"))
    assert deployment.tables_holding("zebra") == []
    assert deployment.tables_holding(write["file_id"]) == ["public.tombstones"]
    assert api.task(write)["status"] == "succeeded"
    with redis.from_url(deployment.redis_url) as wake_ups:
        assert not any(b"zebra" in key + (wake_ups.dump(key) or b"") for key in wake_ups.scan_iter())


DAMAGE = {
    "payload.md": "UPDATE events SET payload = set_byte(payload, 20, get_byte(payload, 20) # 1) WHERE {it} AND seq = 2",
    "envelope.md": "UPDATE events SET principal = 'someone else' WHERE {it} AND seq = 1",
    "gap.md": "DELETE FROM events WHERE {it} AND seq = 1",
    "tail.md": "DELETE FROM events WHERE {it} AND seq = 2",
    "key.md": "UPDATE stream_keys SET wrapped = 'x' WHERE {it}",
    "head.md": "UPDATE streams SET live = false WHERE {it}",
    "current.md": "UPDATE current.files SET content = 'wrong' WHERE {it}",
    "history.md": "UPDATE history.versions SET author = 'wrong' WHERE {it} AND version = 1",
    "search.md": "DELETE FROM search.passages WHERE {it}",
}


def test_verify_names_each_damaged_stream_and_replay_will_not_swap(deploy):
    deployment = deploy()
    worker = deployment.start_worker()
    deployment.start_api()
    api = deployment.client()
    streams = {name: api.put_file(name, "one\n")["file_id"] for name in [*DAMAGE, "sound.md"]}
    for name in streams:
        api.done(api.patch_file(name, op="append", content="two"))
    worker.stop()
    for name, damage in DAMAGE.items():
        deployment.sql(damage.format(it=f"stream = '{streams[name]}'"))

    report = deployment.cli("verify", check=False)
    assert report.returncode == 1
    assert {name for name, stream in streams.items() if stream in report.stdout} == set(DAMAGE)
    before = all_rows(deployment)
    refused = deployment.cli("replay", check=False)
    assert refused.returncode == 1 and "is damaged" in refused.stderr
    assert all_rows(deployment) == before

    # A damaged file blocks no other, and can still be erased by a process that has to fold it.
    deployment.start_api()
    api = deployment.client()
    assert api.read_file("payload.md").status_code == 500
    assert api.patch_file("sound.md", op="append", content="three").json()["version"] == 3
    for name in DAMAGE:
        assert api.delete(f"/v1/memory/files/{name}?entity_id=acme&hard=true").status_code == 200
    deployment.cli("replay")
    deployment.cli("verify")


def test_a_replay_in_several_processes_gives_the_same_rows_though_one_is_killed(deploy):
    deployment = deploy()
    worker = deployment.start_worker()
    deployment.start_api()
    # A step holds one workspace, so these are enough for two more processes.
    clients = [deployment.workspace() for _ in range(2 * STEPS_WORTH_A_PROCESS)]
    writes = [api.put_file("a.md", f"Note {number} on otters.\n") for number, api in enumerate(clients)]
    for api, write in zip(clients, writes, strict=True):
        api.done(write)
    eventually(lambda: not deployment.sql("SELECT FROM pending"), "workers")
    worker.stop()
    before = all_rows(deployment)
    deployment.sql("TRUNCATE current.progress, history.progress CASCADE")

    with psycopg.connect(deployment.database_url) as holder:
        holder.execute("LOCK snapshots")
        replay = deployment.spawn([*MEMFOLD, "replay", "--processes", "3"])
        waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
        eventually(lambda: len(deployment.sql(waiting)) == STEPS_AT_ONCE + 2, "every process to take a step")
        helpers = psutil.Process(replay.popen.pid).children()
        assert len(helpers) == 2
        helpers[0].kill()
    assert replay.popen.wait() == 0, replay.output
    assert replay.output.count("one process fewer") == 1
    assert all_rows(deployment) == before
    deployment.cli("verify")
