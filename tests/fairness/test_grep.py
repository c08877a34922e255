"""A grep keeps to its limits, and says where to go on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from events.text.markdown.grep import MAX_FILES, Pattern
from projections.current.grep_apart import search_apart


def scans(api, route, **asked):
    cursor = {}
    while True:
        reply = api.post(route, json=asked | cursor).raise_for_status().json()
        yield (found := reply.get("data", reply))
        if not found["truncated"]:
            assert found["next_cursor"] is None
            return
        cursor = {"cursor": found["next_cursor"]}


def test_a_cursor_leads_through_more_files_than_one_scan_takes(workerless):
    api, names = workerless.workspace(), [f"{number:03}.md" for number in range(MAX_FILES + 2)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: api.put_file(name, "hay\nneedle\nneedle\n"), names))
    every = [(name, line) for name in names for line in (2, 3)]
    for route in ("/v1/memory/files/grep", "/api/v2/files/grep"):
        found = scans(api, route, pattern="needle", max_matches=333)
        assert [(match["name"], match["line"]) for one in found for match in one["matches"]] == every
    found = scans(api, "/v1/memory/files/grep", pattern="absent")
    assert [(one["files_scanned"], one["truncated_reason"]) for one in found] == [(MAX_FILES, "max_files"), (2, None)]
    assert api.post("/v1/memory/files/grep", json={"pattern": "x", "cursor": "nonsense"}).status_code == 400
    printed = workerless.cli("grep", "-n", "1000", "hay", url=workerless.url, api_key=api.key)
    assert (len(printed.stdout.splitlines()), printed.stderr) == (len(names), "")


def test_a_line_that_would_take_minutes_is_given_up_and_named(workerless):
    api = workerless.workspace()
    api.put_file("long.md", "a" * 500_000 + "\nc\n")
    first, *_, last = scans(api, "/v1/memory/files/grep", pattern="[ab]{1000}" * 20 + "b|c", regex=True)
    assert (first["truncated_reason"], first["unsearched"]["line"]) == ("deadline", 1)
    assert [match["line"] for match in last["matches"]] == [2]


@pytest.mark.parametrize(("line", "found"), [("É" * 50_000 + "b", True), ("é" * 50_000, False)], ids=["found", "not"])
def test_a_line_that_is_searched_apart_gets_the_same_answer(line, found):
    assert search_apart(Pattern("é+B$", regex=True, ignore_case=True), line.encode(), 60) is found
