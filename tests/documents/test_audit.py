"""The access audit."""

import asyncio
from functools import partial

import psycopg
import pytest
from aether import Memory

from events.store import audit_trail
from tests.memory_files.support import refused, sdk
from tests.timeline.support import mark


def set_audit(server, api, on):
    server.person(api.workspace).v2("workspace/policy", audit_access=on)


@pytest.fixture
def audited(server, api, client):
    set_audit(server, api, True)  # before the key's first use, so that no cache has to expire
    return client


def trail(client, **filters):
    return [(record.actor, record.action, record.resource, record.outcome) for record in client.audit.access(**filters)]


def test_reads_do_not_touch_the_audit_while_it_is_off(client, server):
    made = client.insert_text("tea")
    Memory("acme", client=client).files.append("memory.md", "tea")
    with psycopg.connect(server.database_url) as holder:
        holder.execute("LOCK TABLE access_audit")
        assert client.get(made.doc_id) and client.search("tea") and client.grep_memory_files("tea").matches
        assert Memory("acme", client=client).files.read("memory.md")
    assert client.audit.access().total == 0


def test_reads_hits_and_denials_are_recorded_and_filtered(audited, api, server):
    doc_id = audited.insert_text("tea", entity_id="alice").doc_id
    resource, key = f"document:{doc_id}", f"key:{api.key_id}"
    audited.get(doc_id)
    audited.as_principal("user:eve").download_text(doc_id)
    audited.search("tea")
    bob = server.key(api.workspace, verbs=["read", "admin"], subject="user:bob")
    with sdk(bob) as limited:
        with refused(404, "document_not_found"):
            limited.get_text(doc_id)
        assert trail(limited) == []

    denied, hit, eve, first = trail(audited)
    assert denied == (f"key:{bob.key_id}", "denied", resource, "denied")
    assert (eve, first) == (("user:eve", "read", resource, "ok"), (key, "read", resource, "ok"))
    assert hit[:2] == (key, "search_hit") and hit[2].startswith("query:")
    assert api.get("/v1/audit/access", params={"resource": hit[2]}).json()["records"][0]["doc_id"] == doc_id
    assert trail(audited, resource=resource) == [denied, eve, first]
    assert trail(audited, action="read", actor=key) == [first]
    page = audited.audit.access(offset=2, limit=1)
    assert page.total == 4 and trail(audited, since=page[0].at, until=page[0].at) == [eve]

    set_audit(server, api, False)
    audited.get(doc_id)
    assert audited.audit.access().total == 4


def test_a_persons_search_across_kinds_is_recorded_too(audited, api, server):
    doc_id = audited.insert_text("tea").doc_id
    server.person(api.workspace).v2("search", query="tea")
    [record] = api.get("/v1/audit/access").json()["records"]
    assert (record["action"], record["doc_id"]) == ("search_hit", doc_id) and not record["actor"].startswith("key:")


def test_each_way_to_read_a_memory_file_is_recorded_until_it_is_erased(audited, server):
    files = Memory("acme", client=audited).files
    old, new = (f"document:{files.append('memory.md', line).doc_id}" for line in ("tea", "more tea"))
    for call, expected in [
        (lambda: files.read("memory.md"), [new]),
        (lambda: files.read("memory.md", version=1), [old]),
        (lambda: files.versions("memory.md"), [new]),
        (lambda: files.diff("memory.md"), [old, new]),
        (lambda: files.grep("tea"), [new]),
        (lambda: files.grep("coffee"), []),
    ]:
        before = audited.audit.access().total
        call()
        records = audited.audit.access()
        assert sorted(record.resource for record in records[: records.total - before]) == sorted(expected)
    file_id = files.delete("memory.md", hard=True).file_id
    assert audited.audit.access().total == 0
    assert server.sql("SELECT FROM access_audit WHERE stream = %s", (file_id,)) == []


@pytest.mark.parametrize("kind", ["document", "memory file"])
def test_history_export_and_the_dashboard_record_what_they_show(server, api, kind):
    set_audit(server, api, True)
    start, person = mark(), server.person(api.workspace)
    if kind == "document":
        item = doc_id = api.post("/v1/documents?wait=0&entity_id=ann", content="tea").json()["doc_id"]
    else:
        item, doc_id = map(api.put_file("a.md", "tea", "ann").get, ("file_id", "doc_id"))
    page = f"/w/{api.workspace}/files/{item}"
    showing = [
        *(
            partial(api.post, f"/api/v2/history/{verb}", json={"id": item})
            for verb in ("read", "diff", "blame", "list")
        ),
        partial(api.post, "/api/v2/history/list", json={"user_id": "ann"}),
        partial(api.post, "/api/v2/workspace/export"),
        *(partial(person.get, page + tab) for tab in ("", "/history", "/diff", "/blame")),
    ]
    if kind == "memory file":
        rollback = {"user_id": "ann", "at": start}
        showing += [partial(person.get, f"{page}/edit")]
        showing += [
            partial(api.post, "/api/v2/history/rollback", json=rollback | {"dry_run": d}) for d in (True, False)
        ]
    for count, request in enumerate(showing, 1):
        assert "tea" in request().text
        api.v2("history/list", id=item, diffs=False)
        api.v2("history/items", user_id="ann", kinds=["document", "memory_file"])
        records = api.get("/v1/audit/access").json()["records"]
        assert [(one["action"], one["doc_id"]) for one in records] == [("read", doc_id)] * count, request


def test_records_expire_after_ninety_days(audited, api, server):
    doc_id = audited.insert_text("tea").doc_id
    for days in (91, 89):
        audited.as_principal(f"aged {days}").get(doc_id)
        server.sql("UPDATE access_audit SET at = at - %s * interval '1 day' WHERE actor = %s", (days, f"aged {days}"))

    async def expire():
        async with await psycopg.AsyncConnection.connect(server.database_url) as conn:
            await audit_trail.expire(conn)

    asyncio.run(expire())
    assert [record.actor for record in audited.audit.access()] == ["aged 89"]
