"""`memfold import --from mem0`."""

import json
import re

import pytest

from events.errors import Invalid
from memfold.mem0_import import records
from tests.harness import ROOT
from tests.mem0.support import ANN, listed, put
from tests.memories.support import MARKER, SECRET

HOSTED = {
    "id": "3c90c3cc-0d44-4b50-8888-8dd25736052a",
    "memory": "Is allergic to peanuts",
    "user_id": "ann",
    "agent_id": "chef",
    "app_id": "kitchen",
    "session_id": "monday",
    "metadata": {"tags": ["food"], "größe": 2},
    "categories": ["health"],
    "created_at": "2024-07-20T01:30:36.275141-07:00",
    "updated_at": "2024-08-01T10:00:00-07:00",
    "expiration_date": "2999-01-01",
    "structured_attributes": {"year": 2024},
}
SELF_RUN = {
    "id": "892db2ae-06d9-49e5-8b3e-585ef9b85b8e",
    "memory": "Invoices go out on Fridays",
    "hash": "b1946ac92492d2347c6235b4d2611184",
    "metadata": None,
    "created_at": "2025-02-03T04:05:06+00:00",
    "updated_at": None,
    "agent_id": "clerk",
    "run_id": "books",
}


@pytest.fixture
def load(server, api, tmp_path):
    def run(contents, *options, status=0):
        (file := tmp_path / "my mem0.json").write_text(json.dumps(contents))
        arguments = "import", "--from", "mem0", str(file), *options
        result = server.cli(*arguments, check=False, url=api.url, api_key=api.key)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


def record(number, text, **fields):
    return {"id": f"id-{number}", "memory": text, "created_at": "2024-01-01T00:00:00Z", **ANN, **fields}


def test_every_record_is_accounted_for_and_a_second_run_stores_nothing(server, api, mem0, load):
    more = [
        record(1, "is allergic to peanuts.", run_id="tuesday"),
        HOSTED,
        record(2, SECRET),
        record(3, "Is in Rome", expiration_date="2024-02-01"),
        record(4, "Lives in Oslo", replaced_by="id-9"),
        record(5, "Likes tea", user_id=None, run_id="anonymous"),
        record(6, "Likes jam", created_at="last week"),
        record(7, "x" * 8001),
        "a stray line",
    ]
    contents = [{"results": [HOSTED, SELF_RUN]}, {"results": more}]
    first = load(contents, status=1)
    assert first.stdout == "11 records: 2 stored, 2 merged, 1 withheld, 2 left out, 4 failed.\n"
    for line in ("withheld: record 5 (id-2)", "record 8 (id-5): it has no user_id", "(id-6): created_at", "8,000"):
        assert line in first.stderr
    assert "hunter2" not in first.stderr

    [peanuts] = mem0.get_all(filters={**ANN, "agent_id": "chef", "app_id": "kitchen", "run_id": "monday"})["results"]
    assert peanuts["metadata"] == HOSTED["metadata"] | {"mem0_id": HOSTED["id"]}
    assert (peanuts["memory"], peanuts["categories"]) == (MARKER + HOSTED["memory"], ["health"])
    assert listed(mem0, {"run_id": "tuesday"}) == [HOSTED["memory"]]
    recalled = api.v2("memory/recall", memory_type="agent", agent_id="clerk", query="invoices")["context"]
    assert recalled == f"- 2025-02-03: {MARKER}Invoices go out on Fridays"

    mem0.delete(peanuts["id"])
    events = "SELECT count(*) FROM events WHERE workspace = %s", (api.workspace,)
    before = server.sql(*events)
    again = load(contents, status=1).stdout
    assert again == "11 records: 0 stored, 1 merged, 1 withheld, 3 imported before, 2 left out, 4 failed.\n"
    assert server.sql(*events) == before and listed(mem0) == []


def test_dates_are_kept_and_a_newer_text_replaces_the_imported_one(mem0, load):
    load([HOSTED, record(1, "Likes tea", user_id=None), record(2, "Lives in Oslo")], "--entity", "ann")
    [peanuts] = mem0.get_all(filters={"run_id": "monday"})["results"]
    dates = [peanuts[name] for name in ("created_at", "updated_at", "expiration_date")]
    assert dates == ["2024-07-20T08:30:36.275141Z", "2024-08-01T17:00:00Z", "2999-01-01"]

    [oslo] = mem0.get_all(filters={**ANN, "metadata": {"mem0_id": "id-2"}})["results"]
    mem0.update(oslo["id"], text="Lives in Bergen")
    later = {"updated_at": "2025-01-01T00:00:00Z"}
    newer = {"count": 4, "results": [HOSTED, record(1, "Likes coffee", **later), record(2, "Lives in Rome", **later)]}
    result = load(newer, status=1)
    assert "Deleted 1 earlier text" in result.stdout and "lacks 1 of the memories" in result.stderr
    assert listed(mem0) == ["Is allergic to peanuts", "Likes coffee", "Lives in Bergen", "Lives in Rome"]


def test_the_guides_script_saves_what_the_import_reads(server, connect, mem0, load, tmp_path, monkeypatch, package):
    old = connect(server.workspace())
    old.add([{"role": "user", "content": f"Owns {number} bicycles"} for number in range(3)], infer=False, **ANN)
    put(old, "Answers in French", agent_id="clerk")
    [script] = re.findall(r"(?s)```py\n(.*?)```", (ROOT / "docs/mem0.md").read_text(encoding="utf-8"))
    monkeypatch.setattr(package, "MemoryClient", lambda: old)  # or it would call the hosted service
    monkeypatch.chdir(tmp_path)
    exec(script.replace("page_size=100", "page_size=3"), {})
    assert (
        load(json.loads((tmp_path / "mem0.json").read_text())).stdout == "4 records: 4 stored, 0 merged, 0 withheld.\n"
    )
    assert listed(mem0) == listed(old) and listed(mem0, {"agent_id": "clerk"}) == ["Answers in French"]


def camel(fields):
    return {re.sub(r"_(\w)", lambda match: match[1].upper(), name): value for name, value in fields.items()}


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps({"results": [HOSTED, SELF_RUN]}, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([HOSTED, SELF_RUN], ensure_ascii=False).encode("utf-16"),
        f"{json.dumps(HOSTED)}\n\n{json.dumps({'results': [SELF_RUN]})}\n".encode(),
        json.dumps([[camel(HOSTED)], {"results": [camel(SELF_RUN)]}]).encode(),
    ],
    ids=["Windows", "PowerShell", "JSON Lines", "TypeScript"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (file := tmp_path / "mem0.json").write_bytes(saved)
    read = [entry.record.request for entry in records.read(file).entries]
    assert read == [records.Record(**fields).request for fields in (HOSTED, SELF_RUN)]
    assert [(one["user_id"], one["run_id"]) for one in read] == [("ann", "monday"), (None, "books")]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "does not hold"),
        (b'{"detail": "Invalid API key"}', "does not hold"),
        (str([SELF_RUN]).encode(), "is not JSON"),
        (json.dumps([HOSTED]).encode()[:-9], "is not JSON"),
        (json.dumps([HOSTED], ensure_ascii=False).encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, saved, cause):
    (file := tmp_path / "mem0.json").write_bytes(saved)
    with pytest.raises(Invalid, match=cause):
        records.read(file)
