"""What a key may export and import."""

import pytest

from tests.memories.support import SECRET, code, for_review, listed, texts, verdict
from tests.timeline.support import set_policy
from tests.transfer.support import PENDING, RAW_MESSAGE, export, load, procedure, reads, records, resealed


def test_a_key_s_export_holds_nothing_that_is_kept_from_keys(full):
    file = export(full.key)
    hidden = (SECRET, "hunter2", "I hate Mondays", PENDING, "zebra-rejected", RAW_MESSAGE)
    for text in (*hidden, full.ids["flagged"], full.ids["rejected"]):
        assert text.encode() in full.file
        assert text.encode() not in file, text
    for text in ("Freeze at six.", "Freeze at seven.", "allergic to peanuts", "password in a vault"):
        assert text.encode() in file
    header, *_, end = records(file)
    assert (header["complete"], end["withheld_count"]) == (False, 3)


def test_a_key_s_export_does_not_name_a_withheld_procedure_that_another_includes(api, person):
    inner = procedure(api, content="Check twice.")
    procedure(api, content="Ship.", includes=[inner])
    verdict(person, "reject", inner)
    stream = inner.removeprefix("pr_").encode()
    assert (stream in export(person), stream in export(api)) == (True, False)


def test_a_person_can_import_a_key_s_export(full, api, person):
    load(person, export(full.key))
    before, after = reads(full.key), reads(api)
    same = [name for name in before if "/v1/memories" in name or "files" in name or "memory/history" in name]
    assert {name: after[name] for name in same} == {name: before[name] for name in same}
    assert listed(api)["items"] == [one | {"workspace_id": str(api.workspace)} for one in listed(full.key)["items"]]
    theirs, ours = (key.v2("procedures/history", procedure_id=full.ids["procedure"]) for key in (full.key, api))
    assert (theirs["pending_version"], ours) == (4, theirs | {"pending_version": None})


@pytest.mark.parametrize(
    ("limits", "places"),
    [
        ({"subject": "user:bob"}, {("user:bob", "")}),
        ({"subject": "agent:bot"}, {("agent:bot", "")}),
        ({"partition": "eu"}, {("user:ann", "eu")}),
    ],
)
def test_a_limited_key_exports_only_its_own(server, full, limits, places):
    file = export(server.key(full.key.workspace, **limits))
    assert {(one["subject"], one["partition"]) for one in records(file, "item") + records(file, "event")} == places
    assert b"zebra-moved" not in file


def test_refusals(server, full, api):
    bob = server.key(full.key.workspace, subject="user:bob")
    assert code(bob, "workspace/export", user_id="ann") == (403, "forbidden")
    assert code(server.key(full.key.workspace, verbs=["write"]), "workspace/export") == (403, "forbidden")
    wide = server.key(full.key.workspace, subject="agent:other", reads_workspace=True)
    assert "procedure" not in records(export(wide))[-1]["items"]  # it does not read their versions
    for limits in ({"verbs": ["read"]}, {"subject": "user:ann"}, {"partition": "eu"}):
        assert code(server.key(api.workspace, **limits), "workspace/import") == (403, "forbidden")


def test_a_key_imports_no_verdict_and_frees_nothing(full, api, person):
    assert load(api, full.file)["verdicts_dropped"] == 5
    assert {item["verification"] for item in listed(person)["items"]} == {"unverified"}
    assert set(texts(listed(api))) == {"I always take the night train.", "I am allergic to walnuts."}
    waiting = {item["id"] for item in for_review(person)}
    assert waiting >= {full.ids[name] for name in ("rejected", "flagged", "cleaned", "procedure")}
    assert {event["key_id"] for event in records(export(person), "event")} == {api.key_id}


def test_a_key_cannot_write_its_own_trust_into_the_file(full, api, person):
    def approved(value):
        if isinstance(value, dict):
            trusted = {"verification": "approved", "flag": None} if "flag" in value else {}
            return {name: approved(inner) for name, inner in value.items()} | trusted
        return list(map(approved, value)) if isinstance(value, list) else value

    load(api, resealed(approved(records(full.file))))
    assert {item["verification"] for item in listed(person)["items"]} == {"unverified"}
    assert b"hunter2" not in export(api)


def test_the_hold_applies_to_a_key_s_import(server, full, api):
    set_policy(server, api, hold_unverified=True)
    load(api, export(full.key))
    assert listed(api)["items"] == api.v2("procedures/list")["items"] == []
