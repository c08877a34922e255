"""Claude's memory tool, through the vendor's adapter."""

import pytest
from anthropic.tools import ToolError
from geniffy.claude import GeniffyMemoryTool

from tests.path_files.support import known


def test_all_six_commands(api, sdk):
    sdk = sdk.space("ann")
    tool = GeniffyMemoryTool(sdk)

    def run(command, **fields):
        return tool.call({"command": command, **fields})

    path = "/memories/people/ann lee.md"
    assert "/memories" in run("view", path="/memories")
    assert path in run("create", path=path, file_text="- I prefer coffee.\n- I live in Oslo.\n")
    run("create", path="/memories/empty.md", file_text="")
    run("str_replace", path=path, old_str="coffee", new_str="tea")
    run("insert", path=path, insert_line=1, insert_text="- I play the cello.\n")
    assert "     2\t- I play the cello." in run("view", path=path)
    assert sdk.files.get(path).text == "- I prefer tea.\n- I play the cello.\n- I live in Oslo.\n"

    with pytest.raises(ToolError, match="already exists"):
        run("rename", old_path=path, new_path="/memories/empty.md")
    run("rename", old_path="/memories/people", new_path="/memories/users")
    listing = run("view", path="/memories")
    assert "/memories/users/ann lee.md" in listing and "people" not in listing
    api.settle()
    assert known(sdk, labels={"channel": "claude-memory"}).keys() == {
        *("I prefer tea.", "I play the cello.", "I live in Oslo.")
    }

    run("delete", path="/memories/users")
    assert ([file.path for file in sdk.files.list().files], known(sdk)) == (["/memories/empty.md"], {})
    with pytest.raises(ToolError, match="does not exist"):
        run("view", path=path)
