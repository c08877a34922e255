import time
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest

from events.commands.learning import CHANGES_A_STEP
from memfold_client import ForbiddenError, InvalidRequestError, Memory, NotFoundError, Writes
from memfold_client.langgraph import MemfoldStore
from tests.dashboard.support import Pages, words
from tests.harness import Deployment, eventually
from tests.mcp.support import over_http
from tests.recipes import recipes

NOTES = ("notes",)


def ahead(seconds):
    return datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=seconds + 1)


def pass_(moment):
    time.sleep(max(0, (moment - datetime.now(UTC)).total_seconds()))


def memory_of(client):
    return Memory("ann", url=client.url, api_key=client.key)


@pytest.fixture
def memory(api):
    with memory_of(api) as memory:
        yield memory


@pytest.fixture(scope="module")
def own(servers, tmp_path_factory):
    """Two API processes, and a worker that can be stopped."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("expiry"), prune_grace_seconds=4)
    deployment.worker = deployment.start_worker()
    deployment.other_url = deployment.start_api().url
    deployment.start_api()
    yield deployment
    deployment.close()


def test_nothing_is_served_from_that_moment_with_no_worker(own):
    api = own.workspace()
    with memory_of(api) as memory:
        memory.files.write("m.md", "The zebra is in the file.\n", create=True).wait()
        memory.files.write("/p.md", "The zebra is in the path file.\n", create=True).wait()
        [alone] = memory.add("My zebra is called Rex.").wait().memory_ids
        memory.add("I drink green tea.").wait()

        def served():
            found = (
                memory.search("zebra"),
                memory.recall("zebra"),
                list(memory.memories.list()),
                memory.files.grep("zebra", paths=True),
                api.get("/v1/memories", params={"space": "ann"}).json(),
            )
            return [str(one).count("zebra") for one in found]

        assert all(served())
        moment = ahead(20)  # time to learn them first, on a busy machine too
        herd = [f"My zebra in stall {n} weighs {n + 200} kilos." for n in range(CHANGES_A_STEP + 2)]
        memory.add([{"role": "user", "content": text} for text in (*herd, "I drink green tea.")], expires_at=moment)
        eventually(lambda: own.sql("SELECT FROM streams WHERE expires_at = %s AND learned_seq > 0", (moment,)))
        own.worker.stop()
        try:
            memory.files.expire("m.md", ahead(2))
            memory.files.append("m.md", "A later write keeps the expiry.", create_if_missing=False)
            memory.files.expire("/p.md", ahead(2))
            pass_(max(moment, memory.memories.expire(alone, ahead(2)).expires_at))
            assert not any(served())
            assert ["green tea" in one.content for one in memory.memories.list()] == [True]
            assert list(memory.files.list(paths=True)) == []
        finally:
            own.worker = own.start_worker()
        last = next(memory.history.list("m.md"))
        assert (last.type, last.principal) == ("deleted", "memfold")
        assert memory.history.restore("m.md").item.expires_at is None
        assert "zebra" in memory.files.read("m.md").content
    own.cli("verify")


def test_another_process_knows_of_an_expiry_however_near(own):
    api = own.workspace()
    other = own.client(api.key, own.other_url)
    with memory_of(api) as memory:
        for _ in range(3):
            memory.files.write("m.md", "text", create=True)
            assert other.read_file("m.md", "ann").status_code == 200
            try:
                pass_(memory.files.expire("m.md", datetime.now(UTC) + timedelta(seconds=0.1)).expires_at)
            except InvalidRequestError:  # the request took longer than that
                memory.files.delete("m.md")
            assert other.read_file("m.md", "ann").status_code == 404


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("files/write", {"entity_id": "ann", "name": "m.md", "op": "append", "content": "Gone soon."}),
        (
            "memory/add",
            {"user_id": "ann", "mode": "chat", "messages": [{"role": "user", "content": "I am at gate 4."}]},
        ),
    ],
)
def test_a_repeat_that_comes_after_its_expiry_gets_the_first_reply(api, route, body):
    moment = ahead(1)
    body = body | {"expires_at": int(moment.timestamp() * 1000)}
    first = api.v2(route, **body, idempotency_key="once")
    pass_(moment)
    assert api.v2(route, **body, idempotency_key="once")["task_id"] == first["task_id"]
    assert api.post(f"/api/v2/{route}", json=body | {"idempotency_key": "another"}).status_code == 400


def test_a_worker_deletes_what_nobody_asks_for(own):
    api = own.workspace()
    with memory_of(api) as memory:
        memory.files.write("/p.md", "text", create=True, expires_at=ahead(1))
    eventually(lambda: own.sql("SELECT FROM events WHERE workspace = %s AND type = 'deleted'", (api.workspace,)))


def test_who_may_set_it_and_to_what(server, api, memory):
    memory.files.write("m.md", "text", create=True)
    with pytest.raises(InvalidRequestError, match="in the future"):
        memory.files.expire("m.md", ahead(-5))
    with memory_of(server.key(api.workspace, verbs=("read", "write"))) as weak:
        with pytest.raises(ForbiddenError):
            weak.files.write("m.md", "other", expected_version=1, expires_at=ahead(100))
        weak.files.write("own.md", "text", create=True, expires_at=ahead(100))
        assert weak.files.expire("own.md", "never").expires_at is None
    assert memory.files.read("m.md").content == "text"

    def memfold(*options):
        return server.cli("expire", "m.md", "--entity", "ann", *options, url=api.url, api_key=api.key).stdout

    assert "m.md expires at" in memfold("--at", "3d")
    assert abs(memory.history.read("m.md").expires_at - ahead(3 * 86400)) < timedelta(minutes=5)
    assert memfold("--never") == "m.md does not expire.\n"


def test_a_person_sets_it_and_takes_it_away(server, api, memory):
    file = memory.files.write("/plan.md", "text", create=True).file_id
    told = server.cli("remember", "I am in Oslo.", "--entity", "ann", "--expires", "3d", url=api.url, api_key=api.key)
    id, pages = told.stdout.strip(), Pages(server.person(api.workspace), api.workspace)
    assert "This source expires" in words(pages.get(f"memories/{id}"))
    for item, page in ((file, f"files/{file}"), (id, f"memories/{id}")):
        refused = pages.post(f"{page}/expire", 400, seen=1, expires_at="2020-01-02T03:04")
        assert "must be in the future" in words(refused) and 'value="2020-01-02T03:04"' in refused.text
        pages.post(f"{page}/expire", 409, seen=2, expires_at="2099-01-02T03:04")
        assert (
            "It expires at 2099-01-02 03:04" in pages.post(f"{page}/expire", seen=1, expires_at="2099-01-02T03:04").text
        )
        assert memory.history.read(id=item).expires_at == datetime(2099, 1, 2, 3, 4, tzinfo=UTC)
        pages.post(f"{page}/expire", seen=1, expires_at="2099-01-02T03:04", never="true")
        assert memory.history.read(id=item).expires_at is None


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_an_agent_sets_it_over_mcp(api, memory):
    async with over_http(api, user="ann") as agent:
        assert "It expires at" in await agent(
            "write_memory_file", name="/scratch.md", text="Try it.", expires_in_days=2
        )
        await agent("remember", text="I am in Oslo today.", expires_in_days=2 / 86400)
    assert abs(memory.history.read("/scratch.md").expires_at - ahead(2 * 86400)) < timedelta(minutes=5)
    pass_(ahead(2))
    assert [one.content for one in memory.memories.list()] == []


def test_an_undo_takes_back_an_expiry_and_what_came_of_it(server, api, memory):
    [id] = memory.add("I drink green tea.").wait().memory_ids
    for name in ("gone.md", "doomed.md"):
        memory.files.write(name, "text", create=True)
    bad, since = server.key(api.workspace), datetime.now(UTC)
    with memory_of(bad) as vandal:
        vandal.files.expire("doomed.md", ahead(100))
        vandal.files.expire("gone.md", ahead(1))
        pass_(vandal.memories.expire(id, ahead(1)).expires_at)
    with pytest.raises(NotFoundError):
        memory.files.read("gone.md")
    memory.history.undo(Writes(key_id=bad.key_id, since=since))
    assert [item.expires_at for item in memory.history.as_of().items] == [None] * 3


def test_an_expiry_travels_in_an_export(server, api, memory):
    moment = ahead(1000)
    memory.files.write("m.md", "text", create=True, expires_at=moment)
    memory.add("I drink green tea.", expires_at=moment).wait()
    memory.workspace.export(export := BytesIO())
    export.seek(0)
    with memory_of(target := server.workspace()) as copy:
        copy.of().workspace.import_(export)
    query = "SELECT expires_at FROM streams WHERE workspace = %s AND kind <> 'memory'"
    assert server.sql(query, (target.workspace,)) == [(moment,)] * 2


def test_the_langgraph_stores_ttl(memory):
    def expires_at(key):
        return memory.history.read(f"lg.notes.-{key}.md").expires_at

    store = MemfoldStore(memory, wait=False, ttl={"default_ttl": 60})
    store.put(NOTES, "hour", {"text": "tea"})
    store.put(NOTES, "kept", {"text": "tea"})
    store.put(NOTES, "kept", {"text": "tea"}, ttl=None)
    first = expires_at("hour")
    assert abs(first - ahead(3600)) < timedelta(minutes=5) and expires_at("kept") is None
    assert store.get(NOTES, "hour", refresh_ttl=False).value == {"text": "tea"} and expires_at("hour") == first
    store.get(NOTES, "hour")
    second = expires_at("hour")
    store.search(NOTES)
    assert first < second < expires_at("hour") and expires_at("kept") is None

    store.put(NOTES, "brief", {"text": "tea"}, ttl=2 / 60)
    pass_(expires_at("brief"))
    assert store.get(NOTES, "brief") is None
    assert {item.key for item in store.search(NOTES)} == {"hour", "kept"}


def test_the_manuals_example(api):
    [example] = recipes("docs/expiry.md")
    example.run(api)
