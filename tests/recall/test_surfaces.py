"""Recall, the profile and pins in the client, the command, MCP and the dashboard."""

from datetime import UTC, datetime

import pytest

from memfold_client import Memory
from tests.dashboard.support import Pages, words
from tests.mcp.support import over_http
from tests.memories.support import record, say
from tests.recall.support import at, reply, turn

MAY = at("2026-05-08T10:00Z")
BOAT = "The boat is moored at berth 14."


def test_the_client(api):
    with Memory("ann", url=api.url, api_key=api.key) as memory:
        may = datetime(2026, 5, 8, 23, tzinfo=UTC)
        [old] = memory.add([say("I live in Riga.", timestamp=may)], metadata={"app": "shop"}).wait().memory_ids
        [new] = memory.add("I live in Graz.", supersedes=[old], time_zone="Europe/Vienna").wait().memory_ids
        memory.memories.pin(new).wait()
        memory.files.write("home.md", "The flat is on the third floor.", create=True).wait()
        assert [(item.reason, item.record.id) for item in memory.profile().items] == [("pinned", new)]
        assert list(memory.memories.list(metadata={"app": "shop"})) == []
        assert memory.memories.search("home", until=may).hits == []
        recalled = memory.recall("Where do I live?", kinds=["memory", "memory_file"], now=datetime.now(UTC))
        assert [(hit.record.id, hit.record.pinned) for hit in recalled.hits] == [(new, True)]
        assert [hit.name for hit in recalled.other_hits] == ["home.md"] and recalled.hits[0].relevance > 0
        memory.memories.unpin(new).wait()
        assert not memory.memories.get(new).pinned


def test_the_command(server, api):
    def memfold(*arguments):
        return server.cli(*arguments, url=api.url, api_key=api.key).stdout

    turn(api, say("I am allergic to shellfish", name="Ben", timestamp=MAY))
    boat = memfold("remember", BOAT, "--entity", "ann", "--metadata", "app=dock").strip()
    memfold("pin", boat)
    assert f"{BOAT}  pinned {boat}" in memfold("profile", "--entity", "ann")
    [line] = memfold("recall", "where is it?", "--entity", "ann", "--metadata", "app=dock").splitlines()
    assert line.endswith(f"{BOAT} [always applies]")
    assert "said by Ben on 2026-05-08" in memfold("search", "shellfish")


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_mcp_says_who_spoke_and_when(api):
    ana, ben = say("I am allergic to nuts", name="Ana"), say("I am allergic to shellfish", name="Ben")
    turn(api, *({**one, "timestamp": MAY} for one in (ana, ben, reply("I will avoid both allergens."))))
    assert {hit["speaker"] for hit in api.v2("search", query="allergic")["hits"]} == {"Ana", "Ben"}
    async with over_http(api, user="ann") as agent:
        found = await agent("search_memory", query="allergic")
        assert all(f"2026-05-08, said by {who}" in found for who in ("Ana", "Ben", "the assistant"))
        assert "pinned" in await agent("remember", text=BOAT, pin=True)
        api.settle()
        assert (await agent("list_memory", kind="profile")).splitlines()[0].endswith(BOAT)


def test_the_dashboard(api, person):
    boat, answer = turn(api, BOAT, reply("Berth 14 is by the crane."), metadata={"app": "<dock>"})
    pages = Pages(person, api.workspace)
    assert "Assistant's reply" in words(pages.get(f"memories/{answer}"))
    page = words(pages.post(f"memories/{boat}/pin", pinned="true"))
    assert "Unpin" in page and "app <dock>" in page and record(api, boat)["pinned"]
    assert "Pin to the profile" in words(pages.post(f"memories/{boat}/pin", pinned="false"))
