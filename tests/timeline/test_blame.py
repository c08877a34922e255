"""Who wrote each line."""

from tests.timeline.support import mark, move, put


def blamed(client, *fields, **body):
    return [tuple(line[field] for field in fields) for line in client.v2("history/blame", **body)["lines"]]


def test_each_line_has_the_version_author_and_principal_that_wrote_it(workerless):
    api = workerless.workspace()
    other = workerless.key(api.workspace)
    mine, theirs = f"key:{api.key_id}", f"key:{other.key_id}"
    named = {"user_id": "acme", "name": "memory.md"}
    api.put_file("memory.md", "## Terms\nNet 30\n## People\nZoë", author="ann")
    other.patch_file("memory.md", op="append", content="Kim\n")
    api.put_file("memory.md", "## Terms\nNet 45\n## People\nZoë\nKim\n", version=2, author="bob")

    assert blamed(api, "line", "text", "version", "author", "principal", **named) == [
        (1, "## Terms\n", 1, "ann", mine),
        (2, "Net 45\n", 3, "bob", mine),
        (3, "## People\n", 1, "ann", mine),
        (4, "Zoë\n", 1, "ann", mine),
        (5, "Kim\n", 2, None, theirs),
    ]
    assert blamed(api, "line", "text", **named, version=1, first_line=2, limit=1) == [(2, "Net 30\n")]

    other.v2("history/restore", **named, version=2)
    assert blamed(api, "version", "principal", **named)[:2] == [(1, mine), (4, theirs)]


def test_a_path_file_keeps_its_blame_through_a_move_and_new_line_endings(workerless):
    api = workerless.workspace()
    put(api, "/a", "\ufeffone\r\nform\x0cfeed\u2028\r\n")
    at = mark()
    move(api, "/a", "/b")
    put(api, "/b", "\ufeffone\nnew\nform\x0cfeed\u2028\n")
    assert blamed(api, "version", user_id="ann", path="/b") == [(1,), (2,), (1,)]
    assert blamed(api, "text", user_id="ann", path="/a", at=at) == [("\ufeffone\r\n",), ("form\x0cfeed\u2028\r\n",)]
    put(api, "/b", "")
    assert blamed(api, "text", user_id="ann", path="/b") == []
