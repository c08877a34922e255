import json
import re

import pytest
from mcp import MCPError

from tests.mcp.support import over_http, over_stdio
from tests.memories.support import MARKER, SECRET, add, listed, texts, verdict

pytestmark = pytest.mark.anyio

NOTES = "# Ann\n\n## Billing\nInvoices are Net 30.\n\n## Travel\nShe takes the train.\n"


def procedure(api, name, content, **fields):
    data = api.v2("procedures/create", name=name, content=content, visibility="team", **fields)
    api.done(data)
    return data["procedure"]["procedure_id"]


async def pages(agent, tool, **arguments):
    """Follow each answer's own directions to the end."""
    found = [await agent(tool, **arguments)]
    while more := re.search(r"\n\[More follows: call again with offset=(\d+)\.]$", found[-1]):
        found[-1:] = [found[-1][: more.start()], await agent(tool, **arguments, offset=int(more[1]))]
    return found


def body(page):
    return page.partition("\n")[2]


@pytest.mark.parametrize(("transport", "mode"), [("http", "auto"), ("stdio", "legacy")])  # test_access has the others
async def test_every_tool(api, transport, mode):
    refund = procedure(api, "Refund an order", "1. Check the receipt.", description="Money back")
    connection = (
        over_http(api, mode, user="ann")
        if transport == "http"
        else over_stdio("--entity", "ann", mode=mode, url=api.url, api_key=api.key)
    )
    async with connection as agent:
        tools = await agent.tools()
        assert len(tools) == 13
        assert len(json.dumps([[tool.description, tool.input_schema] for tool in tools.values()])) < 6000
        assert "search_memory" in agent.client.instructions

        assert await agent("remember", text="I am allergic to peanuts.") == "Remembered."
        assert re.match(
            r"1\. memory [-\w]{36} of [-\d]{10}: \[unverified] I am allergic",
            await agent("search_memory", query="nuts"),
        )
        assert (await agent("list_memory", kind="memories")).endswith(f": {MARKER}I am allergic to peanuts.")

        file = {"name": "notes.md"}
        assert await agent("append_to_memory_file", **file, text=NOTES) == "Created notes.md. It is at version 1."
        written = await agent("append_to_memory_file", **file, section="支払い", text="- 円で払う")
        assert written == 'Updated notes.md, new section "支払い". It is at version 2.'
        await agent("replace_memory_section", **file, section="Billing", text="Invoices are Net 45.", version=2)
        assert re.fullmatch(r"notes\.md \(\d+ bytes, [-\d]{10}\)", await agent("list_memory"))
        outline = await agent("read_memory_file", **file, outline=True)
        assert re.findall(r"^#+ \w+", outline, re.MULTILINE) == ["# Ann", "## Billing", "## Travel", "## 支払い"]
        section = await agent("read_memory_file", **file, section="Billing")
        assert re.fullmatch(r"\[notes\.md, version 3, \d+ bytes]\n## Billing\nInvoices are Net 45\.\n\n", section)
        assert (
            await agent("read_memory_file", **file, version=1)
            == f"[notes.md, version 1 (old), {len(NOTES)} bytes]\n{NOTES}"
        )
        assert (
            await agent("grep_memory_files", pattern="net 4") == 'notes.md:4, section "Billing": Invoices are Net 45.'
        )
        history = await agent("memory_file_history", **file)
        assert re.findall(r"(\w+) by \w+", history) == ["replace_section", "append_section", "append"]
        assert "-Invoices are Net 30.\n+Invoices are Net 45." in await agent("memory_file_history", **file, version=3)
        api.settle()
        found = await agent("search_memory", query="when are invoices due", limit=1)
        assert found == '1. file notes.md, section "Billing": Invoices are Net 45.'

        assert await agent("find_procedure", query="return money") == f"{refund}: {MARKER}Refund an order - Money back"
        assert body(await agent("read_procedure", id=refund)) == f"{MARKER}1. Check the receipt."
        assert "list_memory" in await agent.refusal("read_memory_file", name="absent.md")
        with pytest.raises(MCPError, match="Call one of: search_memory"):
            await agent("recall")
    assert texts(listed(api, user_id="ann")) == ["I am allergic to peanuts."]
    assert "円で払う" in api.read_file("notes.md", "ann").json()["content"]


async def test_an_error_says_what_to_do_next_and_writes_nothing(api):
    api.put_file("notes.md", NOTES + "## Travel\nBy bike.\n", "ann")
    edit = {"name": "notes.md", "section": "Billing", "text": "Net 45", "version": 1}
    async with over_http(api, user="ann") as agent:
        for tool, arguments, expected in [
            ("replace_memory_section", edit | {"version": 7}, "at version 1. Nothing was written. Read the text"),
            ("replace_memory_section", edit | {"version": None}, "version: Field required. Call again"),
            ("replace_memory_section", edit | {"section": "Biling"}, "outline=true"),
            ("replace_memory_section", edit | {"section": "Travel"}, "one of these as section: travel, travel-2"),
            ("append_to_memory_file", {"name": "../my notes", "text": "x"}, "a name such as notes.md"),
            ("append_to_memory_file", {"name": "notes.md", "content": "x"}, "the arguments are: name, text, section."),
            ("append_to_memory_file", {"name": "notes.md", "text": "x" * 600_000}, "put it in another file"),
            ("read_memory_file", {"name": "notes.md", "version": 9}, "memory_file_history"),
            ("read_memory_file", {"name": "notes.md", "offset": 9999}, "offset must be from 0"),
            ("read_memory_file", {"name": "notes.md", "section": "x" * 100_000}, "call again"),
            ("grep_memory_files", {"pattern": "(", "regex": True}, "leave out regex"),
            ("search_memory", {"query": "a\0b"}, "query: it must not hold U+0000"),
            ("search_memory", {"query": "tea", "limit": 500}, "limit: Input should be less than or equal to 20"),
            ("remember", {"text": " "}, "text: it must not be blank"),
            ("read_procedure", {"id": "refunds"}, "Call find_procedure"),
        ]:
            assert expected in await agent.refusal(tool, **arguments)
        assert "version 1," in await agent("read_memory_file", name="notes.md", section=None, offset="0")


async def test_long_answers_come_in_pages_that_add_up(api):
    content = "".join(f"## Part {n} {'of the log ' * 8}\n{'größe ' * 8}needle\n" for n in range(100))
    api.put_file("long.md", content + "word " * 150 + "pin", "ann")
    for number in range(22):
        api.put_file(f"n{number:02}.md", "A needle in a haystack, " * 30, "ann")
    steps = "".join(f"{n}. Turn the handle.\n" for n in range(400))
    long = procedure(api, "Wind up", steps)
    api.settle()
    async with over_http(api, user="ann") as agent:
        text = await pages(agent, "read_memory_file", name="long.md")
        assert len(text) > 2
        assert "".join(map(body, text)) == content + "word " * 150 + "pin"
        assert (
            "".join(map(body, await pages(agent, "read_memory_file", name="long.md", outline=True))).count("## Part")
            == 100
        )
        assert "".join(await pages(agent, "memory_file_history", name="long.md", version=1)).count("+## Part") == 100
        assert "".join(map(body, await pages(agent, "read_procedure", id=long))) == MARKER + steps
        files = await pages(agent, "list_memory")
        assert [len(page.splitlines()) for page in files] == [20, 3]
        assert (await agent("grep_memory_files", pattern="needle")).endswith("narrow the pattern, or give a name.]")
        assert (await agent("grep_memory_files", pattern="pin", name="long.md")).endswith("word pin")
        assert len((await agent("search_memory", query="needle", limit=20)).splitlines()) == 20


async def test_review_shows_as_it_does_in_the_apis(api, server):
    [tea] = add(api, "I drink green tea.")
    person = server.person(api.workspace)
    verdict(person, "approve", tea)
    approved, rejected, retired = (procedure(api, f"Brew {what}", "Boil water.") for what in ("tea", "mud", "ale"))
    verdict(person, "approve", approved)
    verdict(person, "reject", rejected)
    api.v2("procedures/retire", procedure_id=retired)
    async with over_http(api, user="ann") as agent:
        assert "withheld" in await agent("remember", text=SECRET)
        found = await agent("search_memory", query=SECRET)
        assert ": I drink green tea." in found
        assert found.endswith("[2 stored item(s) are withheld: only a person can see them.]")
        assert "hunter2" not in found + await agent("list_memory", kind="memories")
        assert (await agent("find_procedure", query="brew")).startswith(f"{approved}: Brew tea\n[1 stored")
        assert await agent("read_procedure", id=approved) == "[Version 1 of Brew tea]\nBoil water."
        assert (await agent("read_procedure", id=retired)).startswith("[RETIRED")
        assert "no such procedure" in await agent.refusal("read_procedure", id=rejected)
