"""Text and names that memory servers tend to get wrong."""

import pytest

from tests.memory_files.support import FILE, FILES, refusal


def test_prefixes_are_literal(rest):
    for entity in ("john-doe", "john_doe"):
        rest.put_file("memory.md", "hello", entity)
    for prefix, expected in (("john_", ["john_doe"]), ("%", []), ("John", [])):
        listed = rest.get(FILES, params={"entity_prefix": prefix}).json()["files"]
        grepped = rest.post(f"{FILES}/grep", json={"pattern": "hello", "entity_prefix": prefix}).json()["matches"]
        assert [file["entity_id"] for file in listed] == [match["entity_id"] for match in grepped] == expected


@pytest.mark.parametrize("content", ["a\0b\n# \0\n", "see ../../etc and http://203.0.113.7/report", "\ufeff雪 ☃\r\n"])
def test_content_comes_back_byte_for_byte(api, content):
    api.done(api.put_file("memory.md", content, "Zoë & 王/1"))
    assert api.read_file("memory.md", "Zoë & 王/1").json()["content"] == content


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_an_appended_line_ends_as_its_neighbours_do(rest, mark):
    rest.put_file("memory.md", f"{mark}# A\r\nKeep.\r\n## B\r\n")
    assert rest.patch_file("memory.md", op="append_section", section="A", content="- x").status_code == 200
    assert rest.get(FILE).json()["content"] == f"{mark}# A\r\nKeep.\r\n- x\r\n## B\r\n"


@pytest.mark.parametrize(
    ("content", "headings"),
    [
        ("---\ndesc: a: b\n# note\n---\n# Real\n", ["Real"]),
        ("# A\n~~~\n# comment\n~~~\n# B\n", ["A", "B"]),
        ("# A\n````\n```\n# comment\n```\n````\n# B\n", ["A", "B"]),
    ],
)
def test_front_matter_and_fences_hold_no_headings(rest, content, headings):
    assert [section["heading"] for section in rest.put_file("memory.md", content)["sections"]] == headings
    rest.patch_file("memory.md", op="append_section", section=headings[-1], content="- x")
    assert rest.get(FILE).json()["content"] == f"{content}- x\n"


def test_part_of_a_heading_does_not_select_it(rest):
    rest.put_file("memory.md", "## Open items #urgent\n- keep\n")
    edit = {"op": "replace_section", "section": "Open items", "content": "- new", "headers": {"If-Match": '"1"'}}
    strict = rest.patch_file("memory.md", create_if_missing=False, **edit)
    assert refusal(strict) == (404, "memory_file_section_not_found")
    assert rest.patch_file("memory.md", **edit).json()["section_created"] is True
    assert rest.get(FILE).json()["content"] == "## Open items #urgent\n- keep\n\n## Open items\n- new\n"


def test_chinese_words_and_identifiers_are_found_first(api):
    api.put_file("game.md", "今天玩成语接龙游戏")
    api.put_file("weather.md", "明天北京下大雨")
    for n, (version, path) in enumerate([("4.1", "b"), ("4.10", "a"), ("4.11", "ab"), ("5.10", "c")], 53):
        api.put_file(f"note{n}.md", f"DEC-00{n} ships 2026.{version} in src/{path}.py")
    api.settle()
    wanted = dict.fromkeys(("成语接龙", "游戏"), "game.md") | dict.fromkeys(
        ("DEC-0054", "2026.4.10", "src/a.py"), "note54.md"
    )
    assert {query: api.search(query, kind="memory_file")[0]["memory_file"]["name"] for query in wanted} == wanted


def test_only_the_current_version_is_indexed_and_erasure_leaves_nothing(server, api):
    for version in range(50):
        written = api.put_file("zebra-name.md", f"zebra-771 draft {version}", version=version)
    api.done(written)
    assert [hit["passage"] for hit in api.search("zebra-771")] == ["zebra-771 draft 49"]
    assert server.sql("SELECT count(*) FROM search.passages WHERE workspace = %s", (api.workspace,)) == [(1,)]

    api.done(api.delete(f"{FILES}/zebra-name.md?entity_id=acme&hard=true"))
    assert api.search("zebra-771") == []
    assert server.tables_holding("zebra-771") == server.tables_holding("zebra-name") == []
