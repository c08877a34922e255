"""What only a raw client sees: statuses, headers, raw modes, refusals and limits."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.memory_files.support import CREATE, EXAMPLE, FILE, FILES, MARKDOWN, TERM, log_size, refusal

LIMIT = 524288
JSON = {"Content-Type": "application/json"}
GREP = f"{FILES}/grep"
INVALID = (400, "invalid_input")


def put(headers, content="new", url=FILE):
    return "PUT", url, content, headers


def patch(headers=None, url=FILE, **edit):
    return "PATCH", url, json.dumps({"op": "append", "content": "x", **edit}), {**JSON, **(headers or {})}


def get(url):
    return "GET", url, None, {}


def grep(**asked):
    return "POST", GREP, json.dumps({"pattern": "x", **asked}), JSON


AT_1 = {**MARKDOWN, "If-Match": '"1"'}
ABSENT = f"{FILES}/absent.md?entity_id=acme"
REFUSALS = {
    INVALID: [
        put({**MARKDOWN, "If-Match": 'W/"1"'}),
        put({**MARKDOWN, "If-Match": '"1", "2"'}),
        put({**MARKDOWN, "If-Match": "1"}),
        put({**AT_1, "If-None-Match": "*"}),
        put({**MARKDOWN, "If-None-Match": '"1"'}),
        put(AT_1, ""),
        put(AT_1, b"caf\xe9"),
        put({**AT_1, "Idempotency-Key": "k" * 257}),
        put({**AT_1, "Idempotency-Key": ""}),
        put(AT_1, url=f"{FILE}&author={'a' * 129}"),
        put(AT_1, url=f"{FILE}&author=a%00"),
        put(AT_1, url=f"{FILE}&acting_principal=a%00"),
        put(AT_1, url=f"{FILE}&acting_principal=person:owner@example.com"),
        put(AT_1, url=f"{FILE}&acl_readers=user:alice"),
        put(AT_1, url=f"{FILE}&partition=%20"),
        put(CREATE, url=f"{FILES}/new.md"),
        put(CREATE, url=f"{FILES}/new.md?entity_id={'e' * 257}"),
        put(CREATE, url=f"{FILES}/new.md?entity_id=a%00"),
        patch(op="prepend"),
        patch(content=""),
        patch(content="hi \ud83d"),
        patch(op="append_section"),
        patch(op="append_section", section=" "),
        patch(op="append_section", section="hi \ud83d"),
        patch(op="append_section", section="A", level=7),
        get(f"{FILE}&offset=123"),
        get(f"{FILE}&offset=57"),  # inside the dash
        get(f"{FILE}&max_bytes=0"),
        get(f"{FILE}&max_bytes={LIMIT + 1}"),
        get(f"{FILE}&version=0"),
        get(f"{FILE}&outline=true&section=Notes"),
        get(f"{FILES}/memory.md/versions?entity_id=acme&limit=101"),
        get(f"{FILES}/memory.md/diff?entity_id=acme&context=21"),
        get(f"{FILES}?entity_id=acme&entity_prefix=a"),
        get(f"{FILES}?cursor=nonsense"),
        get(f"{FILES}?limit=1001"),
        get(f"{FILES}?prefix=%00"),
        get("/v1/search"),
        get("/v1/search?q=a%00"),
        get("/v1/search?q=a&k=0"),
        get("/v1/search?q=a&owner=alice"),
        get("/v1/search?q=a&tags=a&tags=b"),
        get("/v1/search?q=a&since=2026-01-01T00:00:00Z&last_n_days=1"),
        get("/v1/search?q=a&recency_weight=0.6&freshness_weight=0.6"),
        get('/v1/search?q=a&filter={"a":{"like":"b"}}'),
        get('/v1/search?q=a&filter={"a":{}}'),
        get('/v1/search?q=a&filter={"a":"\\ud83d"}'),
        grep(pattern=""),
        grep(pattern="hi \ud83d"),
        grep(entity_id="a", entity_prefix="a"),
        grep(files=["a"] * 101),
        grep(files=["a\0"]),
        grep(context=11),
        grep(max_matches=1001),
        grep(owner="alice"),
    ],
    (400, "invalid_json"): [("PATCH", FILE, "{", JSON), ("POST", GREP, "[" * 5000, JSON)],
    (400, "invalid_pattern"): [grep(pattern=p, regex=True) for p in ("(", "(?=a)", r"(a)\1", "a" * 1025)],
    (400, "memory_file_name_invalid"): [
        request
        for name in (".hidden", "a..b", "grep", "a%20b", "caf%C3%A9", "a" * 129, "a%2Fb", "a%00", "memory.md%0A")
        for request in (put(CREATE, url=f"{FILES}/{name}?entity_id=acme"), get(f"{FILES}/{name}?entity_id=acme"))
    ],
    (401, "invalid_api_key"): [put({**AT_1, "Authorization": value}) for value in ("Bearer wrong", "")],
    (404, "memory_file_not_found"): [
        get(ABSENT),
        get(f"{FILES}/Memory.md?entity_id=acme"),
        get(f"{FILES}/memory.md?entity_id=other"),
        get(f"{FILE}&partition=eu"),
        patch(url=ABSENT, create_if_missing=False),
        ("DELETE", ABSENT, None, {}),
    ],
    (404, "memory_file_version_not_found"): [
        get(f"{FILE}&version=2"),
        get(f"{FILES}/memory.md/diff?entity_id=acme&from=9"),
    ],
    (404, "memory_file_section_not_found"): [
        get(f"{FILE}&section=Absent"),
        patch(op="append_section", section="Absent", create_if_missing=False),
    ],
    (405, "method_not_allowed"): [("POST", FILE, None, {})],
    (412, "memory_file_version_conflict"): [
        put(CREATE),
        put({**MARKDOWN, "If-Match": '"2"'}),
        put({**MARKDOWN, "If-Match": "*"}, url=ABSENT),
        patch({"If-Match": '"2"'}),
        patch({"If-None-Match": "*"}),
        patch({"If-Match": '"1"'}, url=ABSENT),
        ("DELETE", f"{FILE}&hard=true", None, {"If-Match": '"2"'}),
        ("DELETE", ABSENT, None, {"If-Match": '"1"'}),
    ],
    (413, "memory_file_too_large"): [put(AT_1, "x" * (LIMIT + 1)), patch(content="x" * (LIMIT - 122))],
    (415, "unsupported_media_type"): [
        put({"If-Match": "*"}),
        put({"If-Match": "*", **JSON}),
        put({"If-Match": "*", "Content-Type": "text/plain; charset=latin-1"}),
        patch(MARKDOWN),
        ("POST", GREP, '{"pattern": "x"}', MARKDOWN),
    ],
    (428, "precondition_required"): [put(MARKDOWN), patch(op="replace_section", section="Notes")],
}


def test_each_refusal_has_its_code_and_changes_nothing(rest, workerless):
    rest.put_file("memory.md", EXAMPLE)
    before = log_size(workerless, rest)
    wrong = [
        (method, url[:80], headers, str(content)[:80], reply.text[:200])
        for expected, requests in REFUSALS.items()
        for method, url, content, headers in requests
        if (reply := rest.request(method, url, content=content, headers=headers)).is_success
        or refusal(reply) != expected
    ]
    assert wrong == []
    assert log_size(workerless, rest) == before
    assert rest.get(FILE).json()["content"] == EXAMPLE


def test_errors_carry_their_context(rest):
    rest.put_file("memory.md", EXAMPLE)
    assert rest.put(FILE, content="x", headers=CREATE).json()["current_version"] == 1
    assert rest.put(ABSENT, content="x", headers=AT_1).json()["current_version"] is None
    assert rest.get(f"{FILE}&version=7").json()["version"] == 7
    assert rest.put(FILE, content="x" * (LIMIT + 1), headers=AT_1).json()["limit_bytes"] == LIMIT
    half = rest.patch(FILE, content='{"op": "append", "content": "hi \\ud83d"}', headers=JSON)
    assert half.json()["error"].startswith("content:")


def test_statuses_etags_and_no_ops(rest, workerless):
    def outcome(reply):
        return reply.status_code, reply.headers["etag"], reply.json()["unchanged"]

    assert outcome(rest.put(FILE, content="# A\nx\n", headers=CREATE)) == (201, '"1"', False)
    for version, media in enumerate(("text/x-markdown", "text/plain", "Text/Markdown; charset=UTF-8"), 2):
        reply = rest.put(FILE, content=f"# A\n{version}\n", headers={"Content-Type": media, "If-Match": "*"})
        assert outcome(reply) == (200, f'"{version}"', False)
    before = log_size(workerless, rest)
    same = {"op": "replace_section", "section": "A", "content": "4"}
    for reply in (
        rest.put(FILE, content="# A\n4\n", headers=AT_1),
        rest.put(FILE, content="# A\n4\n", headers=CREATE),
        rest.patch(FILE, json=same, headers={"If-Match": '"1"'}),
    ):
        assert outcome(reply) == (200, '"4"', True)
    assert reply.json()["section"]["slug"] == "a" and log_size(workerless, rest) == before
    assert outcome(rest.patch_file("memory.md", op="append_section", section="B", content=" ")) == (201, '"5"', False)
    for name in ("Grep", "grep.md", "a" * 128):
        assert rest.put_file(name, "x" * LIMIT)["bytes"] == LIMIT


def test_not_modified_and_raw_modes(rest):
    rest.put_file("memory.md", EXAMPLE)
    cached = rest.get(FILE, headers={"If-None-Match": '"1"'})
    assert (cached.status_code, cached.content, cached.headers["etag"]) == (304, b"", '"1"')
    for accept in ("text/markdown", "text/plain"):
        raw = rest.get(FILE, headers={"Accept": accept})
        assert (raw.text, raw.headers["content-type"]) == (EXAMPLE, "text/markdown; charset=utf-8")
        assert (raw.headers["etag"], raw.headers["x-aether-total-bytes"]) == ('"1"', "122")
        assert "x-aether-next-offset" not in raw.headers
    page = rest.get(f"{FILE}&section=Agreed%20terms&max_bytes=20", headers={"Accept": "text/markdown"})
    assert (page.text, page.headers["x-aether-next-offset"]) == ("## Agreed terms\n", "16")
    for accept in ("*/*", "application/json", "", "application/json, text/plain, */*"):
        assert rest.get(FILE, headers={"Accept": accept}).json()["content"] == EXAMPLE

    rest.put_file("memory.md", EXAMPLE + "end", version=1)
    assert rest.get(FILE, headers={"If-None-Match": '"1"'}).status_code == 200
    assert rest.get(f"{FILE}&version=1", headers={"If-None-Match": '"1"'}).status_code == 304
    diff = rest.get(f"{FILES}/memory.md/diff?entity_id=acme&context=0", headers={"Accept": "text/x-diff"})
    assert diff.text.endswith("+end\n\\ No newline at end of file\n")
    assert diff.headers["content-type"].startswith("text/x-diff") and "x-aether-diff-approximate" not in diff.headers


def test_an_idempotency_key_replays_the_first_reply_whatever_came_since(rest):
    def append(content="once", name="memory.md", **headers):
        edit = {"op": "append_section", "section": "A", "content": content}
        return rest.patch_file(name, headers={"Idempotency-Key": "k 1", **headers}, **edit)

    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda _: append(), range(10)))
    assert sorted(reply.headers.get("idempotent-replayed", "") for reply in replies) == [""] + ["true"] * 9
    assert rest.get(FILE).json()["content"] == "## A\nonce\n"
    rest.put_file("memory.md", "rewritten", version=1)
    rest.delete(FILE)
    assert len({(r.status_code, r.headers["etag"], r.text) for r in [*replies, append()]}) == 1
    assert refusal(append("twice")) == refusal(append(**{"If-Match": "*"})) == (409, "idempotency_key_reused")
    assert "idempotent-replayed" not in append("twice", name="other.md").headers

    rest.delete(f"{FILE}&hard=true")
    keyed = {**CREATE, "Idempotency-Key": "k 1"}
    first = rest.put(FILE, content="new", headers=keyed)
    rest.put_file("memory.md", "newer", version=1)
    again = rest.put(FILE, content="new", headers=keyed)
    assert (again.status_code, again.text) == (201, first.text)


def test_parallel_appends_all_land_and_one_guarded_write_wins(rest):
    rest.put_file("memory.md", "# A\n")
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: rest.patch_file("memory.md", op="append_section", section="A", content=n), "abcd" * 5))
        file = rest.get(FILE).json()
        assert (file["version"], sorted(file["content"].split()[2:])) == (21, sorted("abcd" * 5))
        racing = pool.map(lambda n: rest.put(FILE, content=n, headers={**MARKDOWN, "If-Match": '"21"'}), "abcdefgh")
        assert sorted(reply.status_code for reply in racing) == [200] + [412] * 7


def test_a_file_that_stays_locked_is_busy(rest, workerless):
    rest.put_file("memory.md", "one\n")
    with psycopg.connect(workerless.database_url) as holder:
        holder.execute("SELECT FROM streams WHERE workspace = %s FOR UPDATE", (rest.workspace,))
        reply = rest.patch_file("memory.md", op="append", content="two")
    assert (refusal(reply), reply.headers["retry-after"]) == ((503, "memory_file_busy"), "1")
    assert rest.get(FILE).json()["content"] == "one\n"


@pytest.mark.parametrize(("method", "media"), [("PUT", "text/markdown"), ("PATCH", "application/json")])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused_before_its_end(rest, method, media, chunked):
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {2**30}"
    head = f"{method} {FILE} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {rest.key}\r\nIf-None-Match: *\r\n"
    size = (LIMIT if method == "PUT" else 4 * 2**20) + 1
    with socket.create_connection((rest.base_url.host, rest.base_url.port), timeout=30) as conn:
        conn.sendall(f"{head}Content-Type: {media}\r\n{framing}\r\n\r\n".encode())
        if chunked:
            conn.sendall(b"%x\r\n%s\r\n" % (size, b"x" * size))
        assert conn.recv(12) == b"HTTP/1.1 413"


def test_only_the_last_hundred_versions_are_served(rest):
    for line in range(102):
        rest.patch_file("memory.md", op="append", content=str(line))
    versions = rest.get(f"{FILES}/memory.md/versions?entity_id=acme").json()["versions"]
    assert [version["version"] for version in versions] == list(range(102, 2, -1))
    assert rest.get(f"{FILE}&version=3").json()["content"] == "0\n1\n2\n"
    for url in (f"{FILE}&version=2", f"{FILES}/memory.md/diff?entity_id=acme&to=3"):
        assert (refusal(reply := rest.get(url)), reply.json()["version"]) == ((404, "memory_file_version_not_found"), 2)


def test_list_grep_and_versions_follow_each_write_with_no_worker(rest):
    def seen():
        matches = rest.post(GREP, json={"pattern": "Net"}).json()["matches"]
        return [file["version"] for file in rest.get(FILES).json()["files"]], [match["text"] for match in matches]

    rest.put_file("memory.md", EXAMPLE)
    assert seen() == ([1], [TERM])
    rest.put_file("memory.md", "Net 45", version=1)
    assert len(rest.get(f"{FILES}/memory.md/versions?entity_id=acme").json()["versions"]) == 2
    assert seen() == ([2], ["Net 45"])
    rest.delete(FILE)
    assert seen() == ([], [])


def test_grep_stops_at_each_budget_and_says_which(rest):
    def scan(entity, pattern="absent", **asked):
        found = rest.post(GREP, json={"pattern": pattern, "entity_id": entity, **asked}).json()
        assert found["truncated"] == (found["truncated_reason"] is not None)
        return found["truncated_reason"], found["files_scanned"], [len(match["text"]) for match in found["matches"]]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: rest.put_file(f"{n:03}.md", "x", "many"), range(501)))
    for n in range(17):
        rest.put_file(f"{n:02}.md", "x" * LIMIT, "large")
    assert scan("many") == ("max_files", 500, [])
    assert scan("large") == ("max_bytes", 16, [])
    assert scan("many", "x", max_matches=2)[::2] == ("max_matches", [1, 1])
    assert scan("large", "(x+)+$", regex=True, files=["00.md"], max_matches=1) == (None, 1, [1000])
