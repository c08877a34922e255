"""The limits of docs/limits.md. tests/memory_files/test_http.py sends bodies that never end."""

import json
from itertools import count

import pytest

from api.bodies import MAX_JSON_DEPTH, MAX_JSON_FIELDS, MAX_JSON_VALUES
from events.text.markdown.grep import MAX_PATTERN_LENGTH
from events.text.markdown.outline import MAX_HEADINGS
from tests.harness import Deployment, eventually
from tests.operations import watched
from tests.operations.support import metrics
from tests.operations.worst_cases import CASES, filled

BACKLOG = 300
JSON = {"Content-Type": "application/json"}
JSON_ROUTES = [
    ("PATCH", "/v1/memory/files/a.md?entity_id=acme"),
    ("POST", "/v1/memories"),
    ("POST", "/api/v2/memory/add"),
]


@pytest.fixture(scope="module")
def limited(servers, tmp_path_factory):
    deployment = Deployment(servers, tmp_path_factory.mktemp("limits"), max_backlog=BACKLOG)
    deployment.url = deployment.spawn([*watched.COMMAND, "api", "--port", "0"]).url
    deployment.stranger().get("/readyz").raise_for_status()
    yield deployment
    deployment.close()


def nested(depth):
    return '{"a":' * depth + "0" + "}" * depth


def array_of(values):
    return json.dumps({"a": [0] * (values - 1)})


def object_of(fields):
    return json.dumps(dict.fromkeys(range(fields), 0))


@pytest.mark.parametrize(("method", "url"), JSON_ROUTES)
@pytest.mark.parametrize(
    ("make", "limit", "status", "cause"),
    [
        (nested, MAX_JSON_DEPTH, 400, "at most 32 levels"),
        (array_of, MAX_JSON_VALUES, 413, "at most 200,000 values"),
        (object_of, MAX_JSON_FIELDS, 413, "at most 5,000 fields"),
    ],
)
def test_json_past_a_limit_is_refused_by_name(limited, method, url, make, limit, status, cause):
    api = limited.client()
    assert cause not in api.request(method, url, content=make(limit), headers=JSON).text
    for size in (limit + 1, max(2 * limit, 100_000)):
        reply = api.request(method, url, content=make(size), headers=JSON)
        assert reply.status_code == status and cause in reply.text


def test_punctuation_in_text_is_not_counted_as_values(limited):
    api, text = limited.workspace(), '\\",[{\\\\"' * MAX_JSON_VALUES
    assert api.put("/v1/files", json={"path": "/a.csv", "text": text}).is_success
    assert api.get("/v1/files?path=/a.csv").json()["text"] == text
    api.delete("/v1/files?path=/a.csv&hard=true").raise_for_status()


def test_headings_and_patterns_past_their_limits_are_refused(limited):
    api = limited.workspace()
    api.put_file("full.md", "# a\n" * MAX_HEADINGS)
    for edit in ({"op": "append", "content": "# b"}, {"op": "append_section", "section": "b", "content": "x"}):
        refused = api.patch_file("full.md", **edit)
        assert (refused.status_code, refused.json()["limit_headings"]) == (413, MAX_HEADINGS)
    assert api.patch_file("full.md", op="append", content="issue #1").json()["version"] == 2

    def grep(pattern):
        return api.post("/v1/memory/files/grep", json={"entity_id": "acme", "pattern": pattern, "regex": True})

    assert grep("x" * MAX_PATTERN_LENGTH).status_code == 200
    assert (refused := grep("x" * (MAX_PATTERN_LENGTH + 1))).status_code == 400 and "1024" in refused.text
    assert grep(r"\pL{1000}" * 100).json()["code"] == "invalid_pattern"  # short, but vast once compiled


@pytest.mark.parametrize("name", CASES)
def test_the_worst_inputs_below_the_limits_are_answered(limited, name):
    """Work that grew with the square of their size would outlast the client's patience."""
    case, expected = CASES[name]
    assert case(limited.workspace(), 1) == expected


def test_large_files_are_never_scanned_on_the_event_loop(limited):
    api, record = limited.workspace(), limited.folder / "scans.txt"
    record.unlink(missing_ok=True)
    api.put_file("big.md", "# Top\n\n" + filled("A line of prose.\n", 0.25))
    for edit in (
        {"op": "append", "content": "plain"},
        {"op": "append", "content": "## Added"},
        {"op": "append_section", "section": "New", "content": "- x"},
        {"op": "replace_section", "section": "New", "content": "```\ncode\n```", "headers": {"If-Match": "*"}},
    ):
        api.patch_file("big.md", **edit).raise_for_status()
    api.read_file("big.md", version=2, section="Top").raise_for_status()
    api.read_file("big.md/diff").raise_for_status()
    assert set(record.read_text().splitlines()) == {"body_start thread", "unified_diff thread"}


def test_a_bulk_import_is_held_at_the_backlog_limit_and_starves_nobody(limited):
    limited.sql("DELETE FROM pending")  # the other tests' files would take long to embed
    bulk, other = limited.workspace(), limited.workspace()
    for number in count():
        if number == BACKLOG // 2:  # the middle of a queue is served last from either end
            small = other.put_file("small.md", "Otters hold hands.\n")
        if (refused := bulk.patch_file(f"{number}.md", op="append", content="Imported.")).status_code != 201:
            break
        assert number < 20 * BACKLOG
    assert number >= BACKLOG
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "5") and f"limit of {BACKLOG}" in refused.text
    said = {"mode": "chat", "user_id": "ann", "messages": [{"role": "user", "content": "I like tea."}]}
    assert bulk.post("/api/v2/memory/add", json=said).status_code == 429
    assert bulk.post("/v1/memories", json={"text": "Ann likes tea."}).status_code == 429
    assert limited.sql("SELECT count(*) FROM streams WHERE workspace = %s", (bulk.workspace,)) == [(number,)]
    assert (
        bulk.read_file("0.md").is_success and bulk.delete("/v1/memory/files/0.md?entity_id=acme&hard=true").is_success
    )
    limited.workspace().put_file("unaffected.md", "x")
    figures = metrics(limited.client())
    assert figures["memfold_queue_depth", "index"] == number + 1 and figures["memfold_lag_seconds", "index"] > 0

    limited.start_worker()
    other.done(small)
    bulk.settle()
    sooner = """SELECT count(*) FROM tasks
        WHERE workspace = %s AND finished_at < (SELECT finished_at FROM tasks WHERE id = %s)"""
    assert limited.sql(sooner, (bulk.workspace, small["task_id"]))[0][0] < number / 2
    eventually(lambda: bulk.patch_file("1.md", op="append", content="More.").is_success, "writes to be taken again")
