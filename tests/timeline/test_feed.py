"""The feed: every change once, each stream in order."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.harness import eventually
from tests.memories.support import SECRET, verdict
from tests.timeline.support import mark, move, put, refusal, remember, remove

RESYNC = (410, "resync_required")


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as threads:
        yield threads


def told(client, *fields, **body):
    return [tuple(change[field] for field in fields) for change in client.v2("feed", **body)["items"]]


def waiting(pool, deployment, client, **body):
    """A long poll that has reached the server. With no worker, only a reader publishes an event."""
    cursor = client.v2("feed", start="now")["next_cursor"]
    published = "SELECT count(*) FROM feed WHERE workspace = %s", (client.workspace,)
    before = deployment.sql(*published)
    put(deployment.key(client.workspace), f"/{mark()}", "", space="unwatched")
    poll = pool.submit(client.post, "/api/v2/feed", json={"cursor": cursor, "user_id": "ann", "wait": 30, **body})
    eventually(lambda: deployment.sql(*published) != before, "the poll")
    assert not poll.done()
    return poll


def test_changes_come_in_order_and_any_of_them_can_be_resumed_from(workerless):
    api = workerless.workspace()
    assert api.v2("feed")["items"] == []
    first = api.put_file("memory.md", "secret text")
    put(api, "/a", "")
    move(api, "/a", "/b")
    remove(api, "/b")

    whole = api.v2("feed")
    assert [(c["position"], c["type"], c["name"] or c["path"], c["user_id"]) for c in whole["items"]] == [
        (1, "created", "memory.md", "acme"),
        (2, "created", "/a", "ann"),
        (3, "moved", "/b", "ann"),
        (4, "deleted", "/b", "ann"),
    ]
    created = whole["items"][0]
    assert (created["id"], created["task_id"], created["key_id"]) == (first["file_id"], first["task_id"], api.key_id)
    assert "secret text" not in str(whole) and not whole["has_more"]
    for index, change in enumerate(whole["items"], 1):
        page = api.v2("feed", cursor=change["cursor"], limit=1)
        assert (page["items"], page["has_more"]) == (whole["items"][index : index + 1], index < 3)
    assert api.v2("feed", start="now")["next_cursor"] == whole["next_cursor"]
    assert told(api, "position", user_id="acme") == [(1,)]
    assert told(api, "position", partition="other") == []
    assert refusal(workerless.workspace(), "feed", cursor=whole["next_cursor"]) == (400, "validation_error")
    assert refusal(api, "feed", cursor="nonsense") == refusal(api, "feed", wait=31) == (400, "validation_error")


def test_a_long_poll_answers_at_the_next_change_or_when_its_time_is_up(workerless, pool):
    api = workerless.workspace()
    started = time.monotonic()
    assert api.v2("feed", wait=0.2)["items"] == [] and time.monotonic() - started >= 0.2
    poll = waiting(pool, workerless, api)
    put(api, "/news", "")
    assert [change["path"] for change in poll.result().json()["data"]["items"]] == ["/news"]


def test_readers_under_concurrent_writers_see_every_event_once_and_each_stream_in_order(server, api, pool):
    def write(number):
        client = server.client(api.key)
        for step in range(20):
            assert client.patch_file(f"shared-{step % 3}.md", op="append", content=f"{number}/{step}\n").is_success
            if step % 5 == 0:
                put(client, f"/{number}/{step}", "")
                move(client, f"/{number}/{step}", f"/moved/{number}/{step}")

    def read(limit):
        client, seen, cursor = server.client(api.key), [], None
        while True:
            finished = all(writer.done() for writer in writers)
            page = client.v2("feed", cursor=cursor, limit=limit, wait=0.1)
            seen, cursor = seen + page["items"], page["next_cursor"]
            if finished and not page["has_more"]:
                return seen

    writers = [pool.submit(write, number) for number in range(6)]
    slow, fast = pool.map(read, (7, 1000))
    for writer in writers:
        writer.result()

    assert slow == fast and [change["position"] for change in fast] == list(range(1, 6 * 28 + 1))
    seqs = defaultdict(list)
    for change in fast:
        seqs[change["id"]].append(change["seq"])
    heads = server.sql("SELECT stream::text, seq FROM streams WHERE workspace = %s", (api.workspace,))
    assert seqs == {stream: list(range(1, seq + 1)) for stream, seq in heads}


def test_a_commit_that_lands_late_is_not_skipped(workerless, pool):
    api = workerless.workspace()
    put(api, "/slow", "")
    cursor = api.v2("feed")["next_cursor"]
    with psycopg.connect(workerless.database_url, autocommit=True) as gate:
        gate.execute(
            f"""SELECT pg_advisory_lock(6);
            CREATE FUNCTION pg_temp.stall() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(6); RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON events INITIALLY DEFERRED FOR EACH ROW
                WHEN (NEW.workspace = '{api.workspace}' AND NEW.type = 'moved') EXECUTE FUNCTION pg_temp.stall()"""
        )
        late = pool.submit(move, api, "/slow", "/late")
        stalled = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 6 AND NOT granted"
        eventually(lambda: workerless.sql(stalled), "the commit to stall")
        put(api, "/early", "")
        before = api.v2("feed", cursor=cursor)
        gate.execute("SELECT pg_advisory_unlock(6)")
        late.result()
        gate.execute("DROP TRIGGER stall ON events")

    [first], [second] = before["items"], api.v2("feed", cursor=before["next_cursor"])["items"]
    assert (first["path"], second["path"]) == ("/early", "/late")
    assert second["at"] <= first["at"]


def test_an_erasure_leaves_only_a_nameless_tombstone(workerless):
    api = workerless.workspace()
    own, other = (workerless.key(api.workspace, subject=f"user:{name}") for name in ("ann", "bob"))
    put(api, "/diagnosis", "")
    [created] = api.v2("feed")["items"]
    remove(api, "/diagnosis", hard=True)

    [tombstone] = api.v2("feed", cursor=created["cursor"])["items"]
    assert (tombstone["type"], tombstone["id"], tombstone["kind"]) == ("erased", created["id"], "path_file")
    known = {name for name, value in tombstone.items() if value is not None}
    assert known == {"type", "id", "kind", "at", "workspace_id", "position", "cursor"}
    assert api.v2("feed")["items"] == own.v2("feed")["items"] == api.v2("feed", user_id="ann")["items"] == [tombstone]
    assert other.v2("feed")["items"] == other.v2("feed", user_id="ann")["items"] == []
    assert api.v2("feed", user_id="bob")["items"] == []


def test_erasing_old_versions_leaves_a_tombstone_too(workerless):
    api, at = workerless.workspace(), mark()
    versions = [api.put_file("memory.md", f"{version}", version=version) for version in range(3)]
    assert api.delete(f"/v1/documents/{versions[1]['doc_id']}?hard=true").is_success
    assert told(api, "type", "version", "name") == [
        ("created", 1, "memory.md"),
        ("replaced", 2, "memory.md"),
        ("replaced", 3, "memory.md"),
        ("versions_erased", 2, None),
    ]
    assert api.v2("history/items", user_id="acme", at=at)["erased_count"] == 0


def test_a_key_hears_of_a_withheld_memory_only_once_it_is_approved(server, api):
    person = server.person(api.workspace)
    api.done(api.v2("memory/add", mode="chat", user_id="ann", messages=[{"role": "user", "content": SECRET}]))
    served = remember(api, "I live in Oslo.")
    [(held, _), _] = [change for change in told(person, "id", "kind") if change[1] == "memory"]
    page = api.v2("feed")
    assert ([c["id"] for c in page["items"] if c["kind"] == "memory"], page["withheld_count"]) == ([served], 1)
    verdict(person, "approve", held)
    assert told(api, "id", "type", cursor=page["next_cursor"]) == [(held, "reviewed")]


def test_one_cursor_spans_an_accounts_workspaces(workerless):
    everywhere, clients = workerless.person(), [workerless.workspace() for _ in range(2)]
    cursor, paths = everywhere.v2("feed", start="now")["next_cursor"], []
    for number in range(4):
        put(clients[number % 2], f"/{number}", "")
    for _ in range(4):
        [change] = everywhere.v2("feed", cursor=cursor, limit=1)["items"]
        cursor, paths = change["cursor"], [*paths, change["path"]]
    assert paths == ["/0", "/1", "/2", "/3"]


def test_a_cursor_survives_restart_and_replay_but_not_a_restore_to_before_it(servers, deploy, pool):
    live = deploy()
    process = live.start_api()
    api = live.workspace()
    put(api, "/kept", "")
    poll = waiting(pool, live, api)
    process.stop()
    kept = poll.result().json()["data"]["next_cursor"]  # a stopping server ends its long polls with an answer

    live.disconnect()
    backup = deploy(data_dir=live.folder)
    original, copy = (conninfo_to_dict(one.database_url)["dbname"] for one in (live, backup))
    with psycopg.connect(servers.database_url, autocommit=True) as conn:
        conn.execute(f"DROP DATABASE {copy}")
        conn.execute(f"CREATE DATABASE {copy} TEMPLATE {original}")

    replay, starting = (
        pool.submit(live.cli, "replay", "--projection", "current", "--projection", "history"),
        pool.submit(backup.start_api),
    )
    live.start_api()
    replay.result(), starting.result()
    restarted, restored = live.client(api.key), backup.client(api.key)
    put(restarted, "/lost", "")
    [lost] = restarted.v2("feed", cursor=kept)["items"]
    assert lost["path"] == "/lost"

    assert refusal(restored, "feed", cursor=lost["cursor"]) == RESYNC
    put(restored, "/instead", "")
    assert told(restored, "position", "path", cursor=kept) == [(lost["position"], "/instead")]
    assert refusal(restored, "feed", cursor=lost["cursor"]) == RESYNC  # though its position is there again
