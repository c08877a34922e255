"""Claude's memory tool, called through the `anthropic` package's own dispatch and tool runner."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from anthropic.tools import BetaLocalFilesystemMemoryTool, ToolError

from memfold_client import AsyncMemory, AuthenticationError, Memory
from memfold_client.claude import AsyncMemoryTool, MemoryTool
from tests.fake_llm import FakeLLM, Response
from tests.recipes import recipes

NOTES = "/memories/notes.md"
LISTING = "Here're the files and directories up to 2 levels deep in {}, excluding hidden items and node_modules:"


@pytest.fixture
def alice(memory):
    return memory.of("alice")


def caller(call):
    """Gives a refusal's text behind `!`."""

    def use(command, path=None, **fields):
        try:
            return call({"command": command, **({} if path is None else {"path": path}), **fields})
        except ToolError as error:
            return f"!{error.content}"

    return use


@pytest.fixture
def use(alice):
    return caller(MemoryTool(alice).call)


@pytest.fixture(params=["sync", "async"])
def either(request, use, api):
    if request.param == "sync":
        yield use
        return
    with asyncio.Runner() as loop:
        memory = AsyncMemory("alice", url=api.url, api_key=api.key)
        yield caller(lambda command: loop.run(AsyncMemoryTool(memory).call(command)))
        loop.run(memory.close())


def test_the_six_commands_give_the_documented_results(either):
    use = either
    assert use("view", "/memories") == LISTING.format("/memories") + "\n0B\t/memories"
    assert use("create", NOTES, file_text="a\nb\nc\nd\ne\nf\ng\n") == f"File created successfully at: {NOTES}"
    assert use("insert", NOTES, insert_line=0, insert_text="top") == f"The file {NOTES} has been edited."
    assert use("str_replace", NOTES, old_str="d", new_str="D") == (
        "The memory file has been edited.\n     3\tb\n     4\tc\n     5\tD\n     6\te\n     7\tf"
    )
    heading = f"Here's the content of {NOTES} with line numbers:\n"
    assert use("view", NOTES, view_range=[1, 2]) == heading + "     1\ttop\n     2\ta"
    assert use("view", NOTES, view_range=[7, -1]) == heading + "     7\tf\n     8\tg"
    moved = "/memories/old/notes.md"
    assert use("rename", old_path=NOTES, new_path=moved) == f"Successfully renamed {NOTES} to {moved}"
    assert use("rename", old_path="/memories/old", new_path="/memories/new").startswith("Successfully renamed")
    assert use("view", "/memories/new/notes.md").endswith("     8\tg")
    assert use("delete", "/memories/new/") == "Successfully deleted /memories/new"
    assert use("view", "/memories/new") == "!The path /memories/new does not exist. Please provide a valid path."


def test_mistakes_give_the_documented_errors_and_change_nothing(use, alice):
    text, folder, gone = "tea\naaa\ntea or tea\n", "/memories/folder", "/memories/gone"
    use("create", NOTES, file_text=text)
    use("create", f"{folder}/a.md", file_text="")
    for path in (NOTES, folder, "/memories"):
        assert use("create", path, file_text="other") == f"!Error: File {path} already exists"
        assert use("create", path, file_text=text) == f"!Error: File {path} already exists"
    for path in (NOTES, folder, "/memories", f"{folder}/a.md"):
        assert use("rename", old_path=NOTES, new_path=path) == f"!Error: The destination {path} already exists"
    assert use("rename", old_path=folder, new_path=NOTES) == f"!Error: The destination {NOTES} already exists"
    for path in (gone, folder):
        missing = f"!Error: The path {path} does not exist"
        assert use("str_replace", path, old_str="a", new_str="b") == f"{missing}. Please provide a valid path."
        assert use("insert", path, insert_line=0, insert_text="a") == missing
    missing = f"!Error: The path {gone} does not exist"
    assert use("delete", gone) == use("rename", old_path=gone, new_path="/memories/b") == missing
    assert use("str_replace", NOTES, old_str="t.a", new_str="") == (
        f"!No replacement was performed, old_str `t.a` did not appear verbatim in {NOTES}."
    )
    for old, lines in (("tea", "1, 3"), ("aa", "2")):
        assert use("str_replace", NOTES, old_str=old, new_str="") == (
            f"!No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {lines}. "
            "Please ensure it is unique"
        )
    for line in (-1, 4):
        assert use("insert", NOTES, insert_line=line, insert_text="x") == (
            f"!Error: Invalid `insert_line` parameter: {line}. "
            "It should be within the range of lines of the file: [0, 3]"
        )
    for cause, refusal in [
        ("needs `path`", use("view")),
        ("needs `file_text`", use("create", gone)),
        ("needs `insert_line`, as an integer", use("insert", NOTES, insert_line="top", insert_text="x")),
        ("old_str is empty", use("str_replace", NOTES, old_str="", new_str="x")),
        *(("`view_range`", use("view", NOTES, view_range=lines)) for lines in ([3, 2], [4, 9], [1], "all")),
        ("is a file", use("create", f"{NOTES}/a", file_text="")),
        ("into itself", use("rename", old_path=folder, new_path=f"{folder}/inner")),
        ("cannot be deleted", use("delete", "/memories/")),
        ("cannot be renamed", use("rename", old_path="/memories", new_path=gone)),
        ("control character", use("create", "/memories/a\nb", file_text="")),
        ("surrogate", use("create", gone, file_text="\ud83d")),
        ("2,000,000 characters", use("create", gone, file_text="x" * 2_000_001)),
    ]:
        assert refusal.startswith("!") and cause in refusal
    assert [(file.path, file.version) for file in alice.paths.list()] == [(f"{folder}/a.md", 1), (NOTES, 1)]


def test_it_stays_in_its_users_memories(use, alice):
    alice.paths.write("/memories-private/a.md", "secret")
    alice.of("bob").paths.write(NOTES, "secret")
    outside = ["/memories-private/a.md", "/", "memories/a", ""]
    outside += [f"/memories/{up}memories-private/a.md" for up in ("../", "..\\", "%2e%2e%2f", "%252e%252e/")]
    for path in outside:
        assert use("view", path).startswith(f"!Error: The path {path} ")
        assert use("create", path, file_text="").startswith(f"!Error: The path {path} ")
    assert "does not exist" in use("view", NOTES)
    assert use("create", "/memories//50% off/笔记.md", file_text="").endswith("at: /memories/50% off/笔记.md")
    assert MemoryTool(alice).clear_all_memory() == "All memory cleared"
    assert [file.path for file in alice.paths.list()] == ["/memories-private/a.md"]


def test_a_directory_is_listed_two_levels_deep(use, alice, monkeypatch):
    monkeypatch.setattr("memfold_client.paths.PAGE_SIZE", 2)
    for path, size in {"a.md": 5632, "b/c.md": 10, "b/d/e.md": 20, "b/.f": 1, ".g/h": 1, "node_modules/i": 1}.items():
        alice.paths.write(f"/memories/{path}", "x" * size)
    assert use("view", "/memories/").split("\n") == [
        LISTING.format("/memories"),
        "5.5K\t/memories",
        "5.5K\t/memories/a.md",
        "31B\t/memories/b/",
        "10B\t/memories/b/c.md",
        "20B\t/memories/b/d/",
    ]


def test_edits_leave_the_text_that_anthropics_own_tool_leaves(use, alice, tmp_path):
    local = caller(BetaLocalFilesystemMemoryTool(str(tmp_path)).call)
    for command, fields in [
        ("create", {"file_text": "one\u2028two\x0c\n\nlast"}),
        ("insert", {"insert_line": 3, "insert_text": "after $1 \\1"}),
        ("insert", {"insert_line": 1, "insert_text": "x\ny\n"}),
        ("insert", {"insert_line": 0, "insert_text": ""}),
        ("str_replace", {"old_str": "y\n\nlast", "new_str": "\\g<0>\n"}),
        ("str_replace", {"old_str": " $1 \\1", "new_str": ""}),
    ]:
        assert use(command, NOTES, **fields)[:20] == local(command, NOTES, **fields)[:20]
        assert alice.paths.read(NOTES).text == (tmp_path / NOTES[1:]).read_bytes().decode()


def test_a_file_saved_on_windows_reads_and_edits_like_a_clean_one(use, alice):
    clean, windows = "/memories/clean", "/memories/windows"
    alice.paths.write(clean, "a\nb\nc")
    alice.paths.write(windows, "\ufeffa\r\nb\r\nc")
    for command, fields in [
        ("insert", {"insert_line": 0, "insert_text": "top\n"}),
        ("insert", {"insert_line": 4, "insert_text": "end"}),
        ("str_replace", {"old_str": "\nb\nc", "new_str": "\nB\nC"}),
        ("str_replace", {"old_str": "a\n"}),
        ("view", {}),
    ]:
        assert use(command, windows, **fields).replace(windows, clean) == use(command, clean, **fields)
    assert alice.paths.read(windows).text == "\ufefftop\r\nB\r\nC\r\nend\r\n"


def test_eight_instances_making_25_inserts_each_keep_all_200(use, alice, api):
    use("create", NOTES, file_text="")

    def insert_25(agent, tool):
        for number in range(25):
            tool.call({"command": "insert", "path": NOTES, "insert_line": 0, "insert_text": f"{agent}-{number}"})

    with ExitStack() as stack, ThreadPoolExecutor(8) as agents:
        tools = [MemoryTool(stack.enter_context(Memory("alice", url=api.url, api_key=api.key))) for _ in range(8)]
        list(agents.map(insert_25, range(8), tools))
    file = alice.paths.read(NOTES)
    assert sorted(file.text.splitlines()) == sorted(f"{agent}-{number}" for agent in range(8) for number in range(25))
    assert file.version == 201


def test_a_missing_verb_is_the_models_to_hear_and_a_bad_key_the_owners(api, server):
    with Memory("alice", url=api.url, api_key=server.key(api.workspace, verbs=["read"]).key) as reader:
        refusal = caller(MemoryTool(reader).call)("create", NOTES, file_text="")
        assert refusal.startswith("!Error: ") and "write" in refusal
        with pytest.raises(TypeError, match="use MemoryTool"):
            AsyncMemoryTool(reader)
    with Memory("alice", url=api.url, api_key="wrong") as stranger, pytest.raises(AuthenticationError):
        MemoryTool(stranger).call({"command": "view", "path": "/memories"})


def turn(block):
    stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": [block]}
    return Response(json.dumps(message | {"stop_reason": stop, "usage": {"input_tokens": 1, "output_tokens": 1}}))


@pytest.mark.parametrize("recipe", recipes("docs/claude.md"), ids=lambda recipe: recipe.title)
def test_recipe(recipe, api, alice):
    commands = [{"command": "view", "path": NOTES}, {"command": "create", "path": NOTES, "file_text": "Tea: black."}]
    with FakeLLM("/v1/messages") as claude:
        claude.script(
            *(turn({"type": "tool_use", "id": c["command"], "name": "memory", "input": c}) for c in commands),
            turn({"type": "text", "text": "Noted."}),
        )
        printed = recipe.run(api, ANTHROPIC_BASE_URL=claude.url.removesuffix("/v1"), ANTHROPIC_API_KEY="none")
    assert printed.startswith("Noted.\n") and alice.paths.read(NOTES).text == "Tea: black."
    first, *later = (request.body for request in claude.requests)
    assert first["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    results = [result for body in later for result in body["messages"][-1]["content"]]
    assert [(result.get("is_error"), result["content"]) for result in results] == [
        (True, f"The path {NOTES} does not exist. Please provide a valid path."),
        (None, f"File created successfully at: {NOTES}"),
    ]
