"""While the database takes no writes, what has expired is not served, and all else is."""

import asyncio
from contextlib import contextmanager

import pytest

from events.commands.learning import CHANGES_A_STEP
from tests.expiry.test_expiry import ahead, memory_of, pass_
from tests.fairness.test_lists import LISTS
from tests.harness import Deployment, eventually
from tests.mcp.support import over_http

SPACE = {"X-Geniffy-Space": "ann"}
READS = [
    *LISTS,
    ("GET", "/v1/spaces", None),
    ("GET", "/v1/files?path=/small.md", None),
    ("GET", "/v1/memory/files/m.md?entity_id=ann", None),
    ("POST", "/api/v2/files/list", {"entity_id": "ann"}),
    ("POST", "/api/v2/workspace/usage", {}),
]


@pytest.fixture(scope="module")
def own(servers, tmp_path_factory):
    deployment = Deployment(servers, tmp_path_factory.mktemp("without_writes"))
    deployment.start_api()
    yield deployment
    deployment.close()


@contextmanager
def full_disk(own):
    """Only for the log: the read models could still be given what was never logged."""
    own.sql(
        """CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_space BEFORE INSERT ON events EXECUTE FUNCTION no_space()"""
    )
    try:
        yield
    finally:
        own.sql("DROP FUNCTION no_space CASCADE")


@contextmanager
def read_only(own):
    [(database,)] = own.sql("SELECT current_database()")

    def turn(to):
        own.sql("SET default_transaction_read_only = off")
        own.sql(f'ALTER DATABASE "{database}" SET default_transaction_read_only = {to}')
        own.sql(
            """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()"""
        )
        eventually(lambda: own.stranger().get("/readyz").is_success, "new connections")

    turn("on")
    try:
        yield
    finally:
        turn("off")


def answers(api, memory):
    replies = [api.request(method, url, json=body, headers=SPACE) for method, url, body in READS]
    assert [(reply.url.path, reply.text) for reply in replies if reply.status_code not in (200, 404)] == []
    bodies = [reply.json().get("data", reply.json()) if reply.is_success else None for reply in replies]
    bodies[-1] = bodies[-1]["stored_bytes"]
    hits = sorted(hit.text for hit in memory.search("zebra").hits)
    return [*bodies, hits, "zebra" in memory.recall("zebra").context]


@pytest.mark.parametrize("obstacle", [full_disk, read_only])
def test_reads_are_as_they_will_be_once_the_deletions_are_stored(own, obstacle):
    api, worker = own.workspace(), own.start_worker()
    herd = "".join(f"- Stall {number} has a zebra.\n" for number in range(CHANGES_A_STEP + 2))
    with memory_of(api) as memory:
        for name, text in {
            "m.md": "A zebra.\n",
            "/small.md": "- I ride a zebra.\n- I keep bees.\n",
            "/big.md": herd,
        }.items():
            memory.files.write(name, text, create=True).wait()
        for name in ("a.md", "/stays.md"):
            memory.files.write(name, "- I keep bees.\n", create=True).wait()
        [alone] = memory.add("My zebra is called Rex.").wait().memory_ids
        memory.add([{"role": "assistant", "content": "As you said, your zebra is called Rex."}]).wait()
        memory.add("I drink green tea.").wait()
        moment = ahead(8)
        said = [{"role": "user", "content": text} for text in ("I feed a zebra at noon.", "I drink green tea.")]
        memory.add(said, expires_at=moment).wait()
        worker.stop()
        for name in ("m.md", "/small.md", "/big.md"):
            memory.files.expire(name, moment)
        memory.memories.expire(alone, moment)
        assert "zebra" in str(answers(api, memory))
        memory.files.write("late.md", "Not yet listed.\n", create=True)

        def stored():
            return own.sql("SELECT sum(seq) FROM streams UNION ALL SELECT sum(seq) FROM current.progress")

        async def ask_an_agent():
            async with over_http(api, user="ann") as agent:
                return await agent("list_memory")

        with obstacle(own):
            before = stored()
            pass_(moment)
            meanwhile, listed = answers(api, memory), asyncio.run(ask_an_agent())
            for route, body in [
                ("files/write", {"entity_id": "ann", "name": "m.md", "op": "append", "content": "More."}),
                ("history/items", {"user_id": "ann"}),
                ("workspace/export", {}),
            ]:
                assert api.post(f"/api/v2/{route}", json=body).status_code == 503
            assert api.v2("feed")["items"] and api.v2("history/list", user_id="ann")["items"]
            assert stored() == before
        assert "zebra" not in str(meanwhile) and all(
            word in str(meanwhile) for word in ("green tea", "bees", "late.md")
        )
        assert "a.md" in listed and "m.md" not in listed
        assert meanwhile == answers(api, memory)
        assert stored() != before
    own.cli("verify")
