import re

import pytest

from tests.mcp.support import over_http
from tests.memories.support import add, listed, texts, verdict

pytestmark = pytest.mark.anyio


async def test_remember_shows_what_it_may_replace_and_then_replaces_it(api):
    [london] = add(api, "I live in London.")
    add(api, "I am allergic to peanuts.")
    add(api, "I live in Lisbon.", user_id="bob")
    async with over_http(api, user="ann") as agent:
        first, *rows = (await agent("remember", text="I live in Tromsø now.")).splitlines()
        assert first.startswith("Remembered. If it makes one of these untrue")
        assert [row.split()[1] for row in rows] == [london] and rows[0].endswith("I live in London.")
        assert await agent("remember", text="I live in Tromsø now.", replaces=london) == (
            "Remembered. It replaces the old memory."
        )
        assert await agent("remember", text="The printer needs toner.") == "Remembered."
    assert "I live in London." not in texts(listed(api, user_id="ann"))
    assert texts(listed(api, user_id="ann")).count("I live in Tromsø now.") == 1


async def test_an_approved_memory_stays_until_a_person_approves_its_correction(api, server):
    [tea] = add(api, "I drink green tea.")
    verdict(server.person(api.workspace), "approve", tea)
    async with over_http(api, user="ann") as agent:
        assert (await agent("remember", text="I drink only coffee.", replaces=tea)).endswith("The old memory stays.")
    assert texts(listed(api, user_id="ann")) == ["I drink green tea."]


async def test_forgetting_and_correcting_reach_only_the_connections_user(api):
    [boat], [bobs] = add(api, "I own a boat."), add(api, "I own a canoe.", user_id="bob")
    async with over_http(api, user="ann") as agent:
        assert "no such memory" in await agent.refusal("forget_memory", id=bobs)
        assert "no such memory" in await agent.refusal("remember", text="I sold it.", replaces=bobs)
        assert boat in await agent("search_memory", query="boat") and boat in await agent(
            "list_memory", kind="memories"
        )
        assert await agent("forget_memory", id=boat) == "Forgotten."
        assert "Call search_memory" in await agent.refusal("forget_memory", id="boat")
    assert texts(listed(api)) == ["I own a canoe."]


async def test_a_fact_from_a_file_is_corrected_and_forgotten_by_its_number(api):
    async with over_http(api, user="ana@example.com") as agent:
        await agent("append_to_memory_file", name="/car.md", text="- The car is a red Volvo.")
        api.settle()
        number = re.search(r"memory (\d+) of", await agent("search_memory", query="car"))[1]
        assert (await agent("remember", text="The car is a blue Saab.", replaces=number)).startswith("Corrected.")
        api.settle()
        assert "Saab" in await agent("search_memory", query="car")
        await agent("forget_memory", id=number)
        assert "Saab" not in await agent("search_memory", query="car")
