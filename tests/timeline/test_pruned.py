"""What is left of the past once a worker has pruned it."""

import pytest

from tests.harness import Deployment, eventually
from tests.timeline.support import files, mark, move, put, refusal

NAMED = {"user_id": "ann", "name": "memory.md"}
PRUNED = (410, "history_pruned")


@pytest.fixture(scope="module")
def deployment(servers, tmp_path_factory):
    deployment = Deployment(servers, tmp_path_factory.mktemp("pruned"), retain_versions=2, prune_grace_seconds=0)
    deployment.start_worker("--queue", "maintain")
    deployment.start_api()
    yield deployment
    deployment.close()


def await_pruning(deployment, api):
    query = "SELECT bool_and(version - greatest(base_version, 1) < 2) FROM streams WHERE workspace = %s"
    eventually(lambda: deployment.sql(query, (api.workspace,))[0][0], "pruning")


@pytest.fixture(scope="module")
def five_versions(deployment):
    """A client whose memory.md gained a line in each version, and the time after each. Versions 4 and 5 are kept."""
    api, text, after = deployment.workspace(), "", {}
    for version in range(1, 6):
        text += f"line {version}\n"
        api.put_file("memory.md", text, "ann", version=version - 1, author=f"author {version}")
        after[version] = mark()
    await_pruning(deployment, api)
    return api, after


def test_a_read_of_what_was_pruned_says_so(five_versions):
    api, after = five_versions
    for route in ("read", "blame", "restore"):
        for moment in ({"at": after[3]}, {"version": 3}):
            error = api.post(f"/api/v2/history/{route}", json=NAMED | moment).json()["error"]
            assert (error["code"], error["oldest_version"]) == ("history_pruned", 4)
    assert refusal(api, "history/diff", **NAMED, from_at=after[3]) == PRUNED
    assert api.v2("history/read", **NAMED, at=after[4])["content"].endswith("line 4\n")

    [item] = api.v2("history/items", user_id="ann", at=after[3])["items"]
    assert (item["name"], item["version"], item["pruned"], item["size"]) == ("memory.md", 3, True, None)


def test_pruned_events_keep_who_and_when(five_versions):
    api, after = five_versions
    newest, *older = api.v2("history/list", **NAMED)["items"]
    assert (newest["author"], newest["diff"]["added_lines"], newest["pruned"]) == ("author 5", 1, False)
    assert [(e["version"], e["pruned"], e["key_id"], e["diff"]) for e in older] == [
        (version, True, api.key_id, None) for version in (4, 3, 2, 1)
    ]
    assert after[1] < older[-2]["at"] <= after[2]
    second_page = api.v2("history/list", **NAMED, limit=3)["next_cursor"]
    assert api.v2("history/list", **NAMED, cursor=second_page)["items"] == older[2:]
    assert [change["version"] for change in api.v2("feed")["items"]] == [1, 2, 3, 4, 5]


def test_blame_outlives_the_versions_that_it_names(deployment):
    api, text, expected = deployment.workspace(), "", []
    for versions in (range(1, 5), range(5, 9)):  # the second base is made from the first
        for version in versions:
            text = f"line {version}\n{text}"
            api.put_file("memory.md", text, "ann", version=version - 1, author=f"author {version}")
            expected.insert(0, (version, f"author {version}", f"key:{api.key_id}"))
        await_pruning(deployment, api)
        lines = api.v2("history/blame", **NAMED)["lines"]
        assert [(line["version"], line["author"], line["principal"]) for line in lines] == expected
    assert api.v2("history/blame", **NAMED, version=7)["lines"][-1] == lines[-1] | {"line": 7}


def test_a_pruned_path_is_not_guessed_and_a_rollback_refuses_or_skips(deployment):
    api = deployment.workspace()
    put(api, "/old", "first")
    put(api, "/quiet", "good")
    at = mark()
    move(api, "/old", "/new")
    for text in ("second", "third", "fourth"):
        put(api, "/new", text)
    put(api, "/quiet", "bad")
    await_pruning(deployment, api)

    listed = api.v2("history/items", user_id="ann", at=at)["items"]
    assert {(item["path"], item["pruned"]) for item in listed} == {(None, True), ("/quiet", False)}
    for path in ("/old", "/new"):
        assert refusal(api, "history/read", user_id="ann", path=path, at=at) == PRUNED
    assert api.v2("history/read", user_id="ann", path="/quiet", at=at)["content"] == "good"

    dry = api.v2("history/rollback", user_id="ann", at=at, dry_run=True)
    assert ([c["path"] for c in dry["changes"]], [c["path"] for c in dry["pruned"]]) == (["/quiet"], ["/new"])
    assert refusal(api, "history/rollback", user_id="ann", at=at) == PRUNED
    assert files(api) == {"/new": "fourth", "/quiet": "bad"}
    api.v2("history/rollback", user_id="ann", at=at, skip_pruned=True)
    assert files(api) == {"/new": "fourth", "/quiet": "good"}
