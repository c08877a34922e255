"""Workers that lag, stall, fail or die."""

import asyncio
import json
from uuid import UUID

import psycopg
import pytest
import redis

from events.store import pending
from projections.search.embedding import Embedder
from tests import hooked
from tests.harness import eventually
from workers.lanes import MAX_ATTEMPTS
from workers.learning import Learner
from workers.steps import Steps


@pytest.fixture
def staged(deploy):
    deployment = deploy()
    deployment.start_api()
    deployment.hooked_worker = lambda: deployment.spawn([*hooked.COMMAND, "worker"])
    deployment.at_gate = lambda: eventually((deployment.folder / "gate-reached").exists)
    deployment.open_gate = (deployment.folder / "gate-open").touch
    deployment.expire_leases = lambda: deployment.sql("UPDATE pending SET due_at = now(), lease = NULL")
    return deployment


def passages(api, query):
    return [hit["passage"] for hit in api.search(query)]


def test_a_stalled_worker_cannot_bring_back_old_or_erased_text(staged):
    api = staged.client()
    first = api.put_file("fruit.md", f"apple {hooked.GATE}\n")
    api.put_file("doomed.md", f"zebra-771 {hooked.GATE}\n")
    stalled = staged.hooked_worker()
    staged.at_gate()
    assert api.get(f"/api/v2/tasks/{first['task_id']}").json()["data"]["status"] == "processing"

    second = api.put_file("fruit.md", "pear\n", version=1)
    api.done(api.delete("/v1/memory/files/doomed.md?entity_id=acme&hard=true"))
    staged.expire_leases()
    staged.start_worker()
    api.done(second)
    api.done(first)
    staged.open_gate()
    assert stalled.stop() == 0  # it finishes its step first

    assert any("apple" in text for text in hooked.embedded(staged.folder))
    assert api.read_file("fruit.md").json()["content"] == "pear\n"
    assert passages(api, "apple") == ["pear"]
    assert staged.sql("SELECT text FROM search.passages") == [(b"pear",)]
    assert staged.tables_holding("zebra") == []


def test_search_serves_nothing_outdated_while_workers_are_stopped(staged):
    api, worker = staged.client(), staged.start_worker()
    for name in ("replaced.md", "grown.md", "deleted.md", "busy.md"):
        api.done(api.put_file(name, "# Terms\n\nNet 30\n\n# Notes\n"))
    assert worker.stop() == 0

    api.put_file("replaced.md", "# Terms\n\nNet 45\n\n# Notes\n", version=1)
    api.put_file("grown.md", "# Terms\n\nNet 300\n\n# Notes\n", version=1)
    api.delete("/v1/memory/files/deleted.md?entity_id=acme")
    last = api.put_file("busy.md", "# First\n\nNew.\n\n# Terms\n\nNet 30\n\n# Notes\n", version=1)
    hits = [hit for hit in api.search("Net 30") if "Net" in hit["passage"]]
    assert [hit["memory_file"] for hit in hits] == [
        {"name": "busy.md", "version": 2, "section": "Terms", "section_slug": "terms"}
    ]
    assert json.loads(staged.cli("status", "--json").stdout)["lag"]["index"]["streams"] == 4

    # With its wake-ups lost too, only the sweep can find the work.
    with redis.from_url(staged.redis_url) as wake_ups:
        [(installation,)] = staged.sql("SELECT id FROM installation")
        assert wake_ups.delete(*wake_ups.keys(f"*{installation.hex}*"))
    staged.start_worker()
    api.done(last)
    api.settle()
    assert api.search("Net 45")[0]["memory_file"]["name"] == "replaced.md"


def test_a_killed_workers_task_is_finished_by_another(staged):
    api, worker = staged.client(), staged.hooked_worker()
    write = api.put_file("a.md", f"otters {hooked.GATE}\n")
    staged.at_gate()
    worker.kill()
    [(left,)] = staged.sql("SELECT extract(epoch FROM due_at - now()) FROM pending WHERE lane = 'index'")
    assert 0 < left <= pending.LEASE_SECONDS < 30
    staged.start_worker()
    assert api.done(write)["attempts"] == 2
    assert passages(api, "otters") == [f"otters {hooked.GATE}"]
    assert staged.sql("SELECT count(*) FROM search.passages") == [(1,)]


def test_a_lease_that_ran_out_goes_before_the_backlog(staged):
    api = staged.client()
    api.put_file("before.md", "Queued before.\n")
    stranded = api.put_file("stranded.md", f"{hooked.GATE}\n")
    staged.sql("UPDATE pending SET lease = gen_random_uuid() WHERE stream = %s", (stranded["file_id"],))
    api.put_file("after.md", "Queued after.\n")
    staged.hooked_worker()
    staged.at_gate()
    taken = staged.sql("SELECT stream::text FROM pending WHERE lane = 'index' AND lease IS NOT NULL")
    assert (taken, hooked.embedded(staged.folder)) == ([(stranded["file_id"],)], [])


def test_a_workers_death_counts_only_against_the_stream_that_it_was_working_on(staged):
    api = staged.client()
    writes = [api.put_file(name, f"{hooked.GATE} in {name}\n") for name in ("a.md", "b.md")]
    staged.sql("UPDATE pending SET attempts = %s WHERE lane = 'index'", (MAX_ATTEMPTS - 1,))
    worker = staged.hooked_worker()
    staged.at_gate()
    worker.kill()
    assert staged.sql("SELECT count(lease) FROM pending WHERE lane = 'index'") == [(2,)]
    staged.expire_leases()
    staged.start_worker()
    assert {api.task(write)["error"] for write in writes} == {None, f"Workers died on it {MAX_ATTEMPTS} times."}


def test_a_step_that_an_outage_cut_off_is_handed_back_and_not_counted(staged):
    api, worker = staged.client(), staged.hooked_worker()
    write = api.put_file("a.md", f"{hooked.GATE}\n")
    staged.at_gate()
    staged.sql(
        """UPDATE pending SET due_at = 'infinity' WHERE lane = 'index';
        CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_space BEFORE UPDATE OR DELETE ON pending
        FOR EACH ROW WHEN (OLD.lane = 'index') EXECUTE FUNCTION no_space()"""
    )
    staged.open_gate()
    worker.expect("job ended early")
    staged.sql("DROP TRIGGER no_space ON pending")
    assert api.done(write)["attempts"] == 1


def test_a_text_that_cannot_be_embedded_fails_its_own_task_only(staged):
    api = staged.client()
    bad, good = api.put_file("bad.md", f"{hooked.POISON}\n"), api.put_file("good.md", "hello\n")
    worker = staged.hooked_worker()
    failed = api.task(bad)
    assert (failed["status"], failed["attempts"]) == ("failed", 3)
    assert "embedding model failed" in failed["error"]
    api.done(good)
    assert [task["task_id"] for task in api.get("/api/v2/tasks?status=failed").json()["data"]["items"]] == [
        bad["task_id"]
    ]
    status = staged.cli("status").stdout
    assert "Failed tasks:  1" in status and bad["task_id"] in status
    assert hooked.POISON not in worker.output

    replaying = staged.spawn([*hooked.COMMAND, "replay"])
    assert replaying.popen.wait() == 0
    assert f"stream {bad['file_id']} is searchable by keywords only" in replaying.output

    worker.stop()
    staged.start_worker()
    assert api.post("/api/v2/tasks/retry", json={"task_id": good["task_id"]}).status_code == 409
    api.v2("tasks/retry", task_id=bad["task_id"])
    assert api.done(bad)["error"] is None


def test_only_the_current_version_is_indexed(server, api):
    write = api.put_file("draft.md", "draft number 0\n")
    for number in range(1, 51):
        write = api.put_file("draft.md", f"draft number {number}\n", version=number)
        if number % 10 == 0:
            api.done(write)
    assert server.sql("SELECT text FROM search.passages WHERE workspace = %s", (api.workspace,)) == [
        (b"draft number 50",)
    ]


def test_a_crowded_subject_takes_no_places_from_another(api):
    for file in range(10):
        notes = "".join(f"## {note}\ncoffee\n" for note in range(file * 500, (file + 1) * 500))
        api.put_file(f"coffee-{file}.md", notes, entity="a")
    for note in range(20):
        api.put_file(f"tea-{note}.md", f"Tea number {note} was brewed.\n", entity="b")
    api.settle()
    assert [hit["entity_id"] for hit in api.search("coffee", entity_id="b", k=10)] == ["b"] * 10


def test_other_subjects_index_writes_hold_up_nobody(server, api):
    turns = "ARRAY(SELECT search.turn_of(%s, 'user:' || n) FROM generate_series(1, 2000) n)"
    with psycopg.connect(server.database_url) as holder:
        holder.execute(f"SELECT search.take_turn('search.passages', {turns})", (api.workspace,))
        api.done(api.put_file("a.md", "Otters hold hands.\n"))


def test_two_lanes_that_come_for_one_stream_embed_it_once(staged, in_process, monkeypatch):
    api, core, embedded = staged.workspace(), in_process(staged), []
    streams = [UUID(api.put_file(f"{fruit}.md", fruit)["file_id"]) for fruit in ("apple", "pear", "plum")]
    embed = Embedder.embed_passages
    monkeypatch.setattr(Embedder, "embed_passages", lambda self, texts: embedded.extend(texts) or embed(self, texts))
    steps = Steps(core.log, Learner(core.log))

    async def both():
        return await asyncio.gather(steps.index(api.workspace, streams[:2]), steps.index(api.workspace, streams[1:]))

    assert [{head.stream for head in result.done} for result in core.run(both())] == [{*streams[:2]}, {*streams[1:]}]
    assert sorted(embedded) == ["apple", "pear", "plum"]
