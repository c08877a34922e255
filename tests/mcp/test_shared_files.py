"""Agents that share one project, each with a key of its own."""

import re

import pytest

from tests.mcp.support import over_http
from tests.memories.support import verdict

pytestmark = pytest.mark.anyio

PROJECT = "project:apollo@acme"
PLAN = "# Plan\n\n## Notes\n- The launch window opens in May.\n\n## Risks\n- Weather\n"


def key_of(api, server, name):
    made = server.person(api.workspace).v2("keys/create", workspace_id=str(api.workspace), name=name, user_id=PROJECT)
    return server.client(made["key"])


@pytest.mark.parametrize("name", ["plan.md", "/docs/план  B.md"])
async def test_two_agents_work_on_one_file(api, server, name):
    async with over_http(key_of(api, server, "planner")) as one, over_http(key_of(api, server, "reviewer")) as other:
        assert await one("write_memory_file", name=name, text=PLAN) == f"Created {name}. It is at version 1."
        assert "at version 1. Nothing was written" in await other.refusal("write_memory_file", name=name, text="Mine")
        assert (await other("list_memory")).startswith(f"{name} (")
        api.settle()
        found = re.search(r"file (.*), section", await other("search_memory", query="when is the launch window"))[1]
        row = (await other("read_memory_file", name=found, outline=True)).splitlines()[2]
        for section in (row, "## Notes"):
            await other("append_to_memory_file", name=found, section=section, text="- Checked")

        edited = PLAN.replace("Weather", "Wind")
        assert "merged with what others" in await one("write_memory_file", name=name, text=edited, version=1)
        assert (await one("read_memory_file", name=name)).endswith(
            edited.replace("May.\n", "May.\n- Checked\n- Checked\n")
        )
        clash = await other.refusal("write_memory_file", name=name, text=PLAN.replace("Weather", "Rain"), version=1)
        assert "change the same lines" in clash and "Read the file again" in clash
        await one("replace_memory_section", name=name, section="Risks", text="- None", version=4)

        assert await other("grep_memory_files", pattern="none") == f'{name}:9, section "Risks": - None'
        writers = re.findall(r" by (\w+)", await one("memory_file_history", name=name))
        assert writers == ["planner", "planner", "reviewer", "reviewer", "planner"]
        assert "-- Wind\n+- None" in await one("memory_file_history", name=name, version=5)
        assert "outline=true" in await one.refusal("read_memory_file", name=name, section="Absent")
        assert "memory_file_history" in await one.refusal("read_memory_file", name=name, version=9)


async def test_a_proposed_procedure_waits_behind_an_approved_one(api, server):
    async with over_http(key_of(api, server, "planner")) as agent:
        made = await agent("propose_procedure", name="Launch", steps="1. Count down.", description="On the day")
        id_ = made.split()[0]
        assert made == f"{id_} is at version 1. It is served as [unverified] until a person approves it."
        verdict(server.person(api.workspace), "approve", id_)
        revision = {"id": id_, "name": "Launch", "steps": "1. Check the wind."}
        assert (await agent.refusal("propose_procedure", **revision)).startswith("version: ")
        assert (await agent("propose_procedure", **revision, version=1)).startswith("Proposed as version 2.")
        assert await agent("read_procedure", id=id_) == "[Version 1 of Launch - On the day]\n1. Count down."
