"""The four file routes. No worker runs: none of this may wait for one."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from geniffy import BadRequestError, NotFoundError

from tests.path_files.support import refusal


@pytest.fixture
def api(workerless):
    with workerless.workspace() as client:
        yield client


def put(api, path, text, headers=None, **more):
    return api.put("/v1/files", json={"path": path, "text": text, **more}, headers=headers)


def paths(sdk, prefix="/"):
    return [file.path for file in sdk.files.list(prefix, limit=200).files]


@pytest.mark.parametrize("text", ["", " \n", "\ufeff# A\r\nb \t\r\n", "a\0b", "今天 😀 é", "# h\n" * 20_000], ids=len)
def test_text_comes_back_exactly(sdk, text):
    written = sdk.files.put("/メモ/my notes.md", text)
    assert (written.created, written.size, written.source.title) == (True, len(text), "/メモ/my notes.md")
    assert sdk.files.get("/メモ/my notes.md").text == text
    [listed] = sdk.files.list().files
    assert (listed.size, listed.updated_at) == (len(text), written.updated_at)


def test_the_longest_text_fits_with_the_longest_escapes(api, sdk):
    text = "😀" * 2_000_000
    body = json.dumps({"path": "/big", "text": text})
    assert api.put("/v1/files", content=body, headers={"Content-Type": "application/json"}).status_code == 200
    assert refusal(put(api, "/big", "a" * 2_000_001)) == (413, "too_long")
    assert sdk.files.get("/big").text == text
    api.delete("/v1/files", params={"path": "/big", "hard": True}).raise_for_status()


def test_bad_input_names_its_cause(api):
    for path in ["", "a", "/", "/a/", "//a", "/a/./b", "/a/..", "/a\\b", "/a\0", "/a\n", "/" + "x" * 255]:
        assert refusal(put(api, path, "x")) == (422, "bad_path"), path
        assert refusal(api.get("/v1/files", params={"path": path})) == (422, "bad_path"), path
    assert put(api, "/" + "😀" * 254, "x").status_code == 200
    for field in ("path", "text", "space"):
        body = json.dumps({"path": "/a", "text": "x", field: "/hi \ud83d"})
        reply = api.put("/v1/files", content=body, headers={"Content-Type": "application/json"})
        assert reply.status_code == 422 and reply.json()["error"]["message"].startswith(field)
    for labels in [{"a": 1}, {"a": "\0"}, {"": "b"}, {str(n): "v" for n in range(21)}]:
        assert refusal(put(api, "/a", "x", labels=labels)) == (422, "invalid_request")
    for method in ("GET", "DELETE"):
        for params in [{}, {"path": "/a", "prefix": "/"}]:
            assert refusal(api.request(method, "/v1/files", params=params)) == (422, "invalid_request")
        for prefix in ["", "a/", "//", "/a//"]:
            assert refusal(api.request(method, "/v1/files", params={"prefix": prefix})) == (422, "bad_path")


def test_labels_are_replaced_kept_or_cleared(sdk):
    assert sdk.files.put("/a", "one", labels={"k": "v"}).source.labels == {"k": "v"}
    assert sdk.files.put("/a", "two").source.labels == {"k": "v"}
    relabelled = sdk.files.put("/a", "two", labels={"n": "m"})
    assert (relabelled.source.labels, relabelled.created, relabelled.raw["version"]) == ({"n": "m"}, False, 2)
    assert sdk.files.put("/a", "two", labels={}).source.labels == {}


def test_spaces_are_apart_and_a_blank_one_is_refused(api, sdk):
    sdk.files.put("/a", "owner")
    sdk.space("john_doe").files.put("/a", "john")
    put(api, "/a", "body wins", {"X-Geniffy-Space": "john_doe"}, space="john-doe")
    texts = [client.files.get("/a").text for client in (sdk, sdk.space("john_doe"), sdk.space("john-doe"))]
    assert texts == ["owner", "john", "body wins"]
    for space in ["", "a b", "x" * 129]:
        assert refusal(put(api, "/a", "x", space=space)) == (422, "bad_space")
        assert refusal(put(api, "/a", "x", {"X-Geniffy-Space": space})) == (422, "bad_space")
        assert refusal(api.get("/v1/files", params={"path": "/a", "space": space})) == (422, "bad_space")


def test_listing_is_in_code_point_order_and_takes_a_prefix_literally(sdk):
    for path in ["/b", "/a_x", "/a-x", "/é", "/B", "/a/x", "/%"]:
        sdk.files.put(path, path)
    assert paths(sdk) == ["/%", "/B", "/a-x", "/a/x", "/a_x", "/b", "/é"]
    assert (paths(sdk, "/a_"), paths(sdk, "/%"), paths(sdk, "/none/")) == (["/a_x"], ["/%"], [])
    pages = [sdk.files.list(limit=4, cursor=cursor) for cursor in (0, 4, 9)]
    assert [(len(page.files), page.total, page.next) for page in pages] == [
        (4, 7, 4),
        (3, 7, None),
        (0, 7, None),
    ]


def test_preconditions_keep_editors_from_overwriting_each_other(api):
    assert refusal(put(api, "/a", "x", {"If-Match": "*"})) == (412, "version_conflict")
    first = put(api, "/a", "one", {"If-None-Match": "*"})
    assert (first.headers["etag"], first.headers["x-task-id"]) == ('"1"', first.json()["task_id"])
    assert put(api, "/a", "other", {"If-None-Match": "*"}).json()["error"]["current_version"] == 1
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda n: put(api, "/a", f"edit {n}", {"If-Match": '"1"'}).status_code, range(8))
    assert sorted(statuses) == [200] + [412] * 7
    assert api.get("/v1/files", params={"path": "/a"}).headers["etag"] == '"2"'
    stale = {"If-Match": '"1"'}
    assert api.post("/v1/files/move", json={"from": "/a", "to": "/b"}, headers=stale).status_code == 412
    for hard in (False, True):
        assert api.delete("/v1/files", params={"path": "/a", "hard": hard}, headers=stale).status_code == 412
    assert api.delete("/v1/files", params={"prefix": "/"}, headers=stale).status_code == 422
    assert api.delete("/v1/files", params={"path": "/a", "hard": True}, headers={"If-Match": '"2"'}).is_success


def test_a_repeated_idempotency_key_does_not_undo_a_later_write(api, sdk):
    key = {"Idempotency-Key": "k"}
    first = put(api, "/a", "one", key)
    put(api, "/a", "two")
    again = put(api, "/a", "one", key)
    assert (again.json(), again.headers["idempotent-replayed"]) == (first.json(), "true")
    assert sdk.files.get("/a").text == "two"
    assert refusal(put(api, "/a", "three", key)) == (409, "idempotency_key_reused")


def test_a_prefix_is_deleted_a_hundred_at_a_time(api, sdk):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: sdk.files.put(f"/d/{n}", ""), range(103)))
    sdk.files.put("/dog", "")
    first = api.delete("/v1/files", params={"prefix": "/d/"}).json()
    assert (first["deleted"], first["more"]) == (100, True)
    assert (sdk.files.delete_prefix("/d/"), sdk.files.delete_prefix("/d/"), paths(sdk)) == (3, 0, ["/dog"])
    sdk.files.delete("/dog")
    with pytest.raises(NotFoundError):
        sdk.files.delete("/dog")
    assert sdk.files.put("/dog", "again").created


def test_a_move_takes_a_file_or_a_whole_directory_or_nothing(sdk):
    sources = {path: sdk.files.put(path, path).source.id for path in ["/d/a", "/d/e/b", "/dog", "/t/e/b"]}
    for target, code in [("/t", "conflict"), ("/" + "x" * 252, "bad_path")]:
        with pytest.raises(BadRequestError) as refused:
            sdk.files.move("/d", target)
        assert refused.value.code == code
    with pytest.raises(NotFoundError):
        sdk.files.move("/do", "/x")
    assert paths(sdk) == list(sources)
    assert (sdk.files.move("/d", "/n"), sdk.files.move("/dog", "/d")) == (2, 1)
    assert paths(sdk) == ["/d", "/n/a", "/n/e/b", "/t/e/b"]
    moved = sdk.files.get("/n/e/b")
    assert (moved.text, moved.raw["version"], moved.raw["source"]["id"]) == ("/d/e/b", 1, sources["/d/e/b"])
    sdk.files.put("/n", "a file wins over the directory")
    assert (sdk.files.move("/n", "/m"), paths(sdk, "/n")) == (1, ["/n/a", "/n/e/b"])


def test_moves_are_whole_and_lose_no_write_under_concurrent_writers(api, sdk):
    names, stop = range(6), Event()
    for name in names:
        sdk.files.put(f"/left/{name}", "0")

    def mover():
        moved = 0
        for origin, target in [("/left", "/right"), ("/right", "/left")] * 10:
            reply = api.post("/v1/files/move", json={"from": origin, "to": target})
            assert reply.status_code == 404 or reply.json()["moved"] == len(names), reply.text
            moved += reply.is_success
        return moved

    def writer(name):
        last, n = "0", 0
        while not stop.is_set():
            n += 1
            reply = put(api, f"/{('left', 'right')[n % 2]}/{name}", str(n), {"If-Match": "*"})
            assert reply.status_code in (200, 412), reply.text
            last = str(n) if reply.is_success else last
        return last

    def reader():
        while not stop.is_set():
            listed = paths(sdk)
            assert len(listed) == len(names) and len({path.split("/")[1] for path in listed}) == 1, listed

    with ThreadPoolExecutor(6) as pool:
        writers, watching = [pool.submit(writer, name) for name in names[:3]], pool.submit(reader)
        try:
            assert sum(moving.result() for moving in [pool.submit(mover), pool.submit(mover)]) >= 10
        finally:
            stop.set()
        watching.result()
    assert [sdk.files.get(path).text for path in paths(sdk)[:3]] == [written.result() for written in writers]


def test_a_move_and_a_create_race_for_a_path_and_one_wins(api, sdk):
    with ThreadPoolExecutor(2) as pool:
        for n in range(15):
            for name in "ab":
                sdk.files.put(f"/{n}/old/{name}", "moved")
            move = pool.submit(api.post, "/v1/files/move", json={"from": f"/{n}/old", "to": f"/{n}/new"})
            create = pool.submit(put, api, f"/{n}/new/b", "created", {"If-None-Match": "*"})
            outcome = (move.result().status_code, create.result().status_code, sdk.files.get(f"/{n}/new/b").text)
            assert (*outcome, paths(sdk, f"/{n}/old/")) in [
                (200, 412, "moved", []),
                (409, 200, "created", [f"/{n}/old/a", f"/{n}/old/b"]),
            ]
