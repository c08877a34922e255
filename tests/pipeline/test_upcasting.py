"""A release that changes the shape of an event and of a state opens what the one before it stored."""

from dataclasses import replace

import pytest

from events.domain.files.kinds import AGGREGATE
from events.domain.files.model import Written
from tests.harness import Api
from tests.pipeline import next_schema
from tests.transfer.support import export, ok, send

FILES = {"events.md": 3, "snapshot.md": 40, "base.md": 4}


def append(api, name, author, count):
    path, params = f"/v1/memory/files/{name}", {"entity_id": "acme", "author": author}
    return [ok(api.patch(path, params=params, json={"op": "append", "content": f"{author} {n}"})) for n in range(count)]


def leave_a_base(api, write):
    """Erasing a version does, as pruning would."""
    ok(api.delete(f"/v1/documents/{write['doc_id']}", params={"hard": True}))


def authors(api, name):
    """Of the file as it stands, and of each of its lines."""
    lines = api.v2("history/blame", user_id="acme", name=name)["lines"]
    return api.read_file(name).json()["author"], [line["author"] for line in lines]


def test_events_snapshots_bases_and_exports_are_upcast_once(deploy):
    deployment = deploy()
    deployment.start_api()
    old = deployment.workspace()
    for name, count in FILES.items():
        writes = append(old, name, "ann", count)
    leave_a_base(old, writes[-2])
    stored = "SELECT s.name, s.base_seq > 0 FROM streams s JOIN snapshots USING (workspace, stream) GROUP BY 1, 2"
    assert sorted(deployment.sql(stored)) == [("base.md", True), ("snapshot.md", False)]
    old_export = export(old)

    url = deployment.spawn([*next_schema.COMMAND, "api", "--port", "0"]).url
    new = deployment.client(old.key, url)
    for name, count in FILES.items():
        assert authors(new, name) == ("agent/ann", ["agent/ann"] * count)

    leave_a_base(new, append(new, "base.md", "person/bo", 2)[0])
    mixed = "person/bo", ["agent/ann"] * 4 + ["person/bo"] * 2
    assert authors(new, "base.md") == mixed

    for file, expected in (
        (old_export, ("agent/ann", ["agent/ann"] * 4)),
        (export(new), mixed),
    ):
        elsewhere = deployment.client(deployment.workspace().key, url)
        ok(send(elsewhere, file))
        assert authors(elsewhere, "base.md") == expected
        assert authors(elsewhere, "events.md") == ("agent/ann", ["agent/ann"] * 3)

    with Api(deployment.url, deployment.workspace().key) as older:
        refused = send(older, export(new))
    assert refused.status_code == 400 and "only a newer memfold reads" in refused.text


def test_a_schema_raised_without_an_upcaster_fails_at_start(monkeypatch):
    monkeypatch.setattr(Written, "schema", 2)
    with pytest.raises(TypeError, match="created has no upcaster from schema 1"):
        replace(AGGREGATE)
