"""Documents through the unmodified SDK."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from aether import AsyncMemory, BatchInsertItem, Memory

from tests.memory_files.support import EXAMPLE, TERM, log_size, refusal, refused, sdk

DOCUMENTS = "/v1/documents"


def titles(found):
    return [document.title for document in found]


def test_remember_recall_list_and_forget(client):
    memory = Memory("alice", client=client)
    Memory("bob", client=client).remember("Bob is allergic to shellfish")
    food = memory.remember("I am allergic to peanuts", {"topic": "health", "weight": 3})
    car = memory.remember("My car is a red Volvo")
    memory.files.append("memory.md", "first")
    memory.files.append("memory.md", "second")

    [hit] = memory.recall("what must she not eat", k=1)
    assert (hit.id, hit.text, hit.metadata) == (food.id, food.text, {"topic": "health", "weight": 3})
    assert memory.recall("vehicle", recency_weight=0.1)[0].created_at == car.created_at
    assert [item.id for item in memory.recall("vehicle", filter={"topic": "health"})] == [food.id]
    assert [item.text for item in memory.list()] == ["first\nsecond\n", car.text, food.text]

    memory.forget(food.id)
    assert food.id not in [item.id for item in memory.recall("peanuts")]
    assert memory.forget_all() == 2
    assert memory.list() == memory.recall("Volvo") == memory.files.list().files == []
    assert client.list().total == 1


def test_the_async_facade(api):
    async def run():
        async with AsyncMemory("alice", base_url=api.url, api_key=api.key) as memory:
            tea = await memory.remember("I drink green tea")
            await memory.remember("My car is a red Volvo")
            assert (await memory.recall("favourite beverage"))[0].id == tea.id
            await memory.forget(tea.id)
            assert [item.text for item in await memory.list()] == ["My car is a red Volvo"]
            assert await memory.forget_all() == 1

    asyncio.run(run())


def test_insert_get_download_and_text(client, tmp_path):
    (path := tmp_path / "Acme notes é.md").write_bytes(content := f"\ufeff{EXAMPLE}\0\r\n## Notes\n".encode())
    made = client.insert(path, "text/markdown", tags=["a", "b c"], entity_id="acme", source="crm", metadata={"n": 1.5})
    assert (made.title, made.size_bytes, made.version, made.tags) == (path.name, len(content), 1, ["a", "b c"])
    assert (made.entity_id, made.source, made.partition, made.metadata) == ("acme", "crm", None, {"n": 1.5})
    assert made.chunks == made.vectors == client.status().vectors > 0 and client.status().documents == 1
    assert client.get(made.doc_id) == made == client.list()[0]
    client.download(made.doc_id, copy := tmp_path / "copy")
    assert copy.read_bytes() == content

    assert client.get_text(made.doc_id, section="agreed-terms").text == f"## Agreed terms\n{TERM}\n\n"
    outline = client.get_text(made.doc_id, outline=True)
    assert (outline.text, outline.state, outline.sections[-1].slug) == ("", "ready", "notes-2")
    first = client.get_text(made.doc_id, max_bytes=50)
    assert (
        first.truncated and first.text + client.get_text(made.doc_id, offset=first.next_offset).text == content.decode()
    )
    with refused(404, "document_section_not_found"):
        client.get_text(made.doc_id, section="absent")
    with refused(409, "document_section_ambiguous"):
        client.get_text(made.doc_id, section="notes")

    streamed = client.insert_stream(io.BytesIO(b"sent in pieces"), entity_id="stream", chunk_size=100, overlap=0)
    assert [item.text for item in Memory("stream", client=client).list()] == ["sent in pieces"]
    assert streamed.content_type == "application/octet-stream"


def test_an_async_insert_is_followed_by_its_job(client, api, tmp_path):
    (path := tmp_path / "tea.txt").write_text("Green tea needs cooler water")
    accepted = client.insert_async(path)
    job = client.wait_for_job(accepted["job_id"], poll_interval=0.05)
    assert (accepted["status"], job["status"], job["progress"], job["error"]) == ("queued", "completed", 1, None)
    assert api.get(accepted["poll_url"]).json() == job
    assert [hit.doc_id for hit in client.search("brewing temperature")] == [job["doc_id"]]
    for unknown in (str(uuid4()), "nonsense"):
        with refused(404, "job_not_found"):
            client.wait_for_job(unknown)


def test_documents_are_right_with_no_worker(workerless):
    api = workerless.workspace()
    accepted = api.post(f"{DOCUMENTS}/async?entity_id=a", content="line\n" * 20_000)
    url = f"{DOCUMENTS}/{accepted.json()['doc_id']}"
    assert (accepted.status_code, api.get(accepted.json()["poll_url"]).json()["status"]) == (202, "queued")
    assert api.get(f"{url}/text").json()["next_offset"] == 65535
    assert api.get(f"{DOCUMENTS}?entity_id=a").json()["total"] == 1
    assert api.put(f"{url}?entity_id=b&wait=0", content="new").json()["version"] == 2
    assert [api.get(f"{DOCUMENTS}?entity_id={entity}").json()["total"] for entity in "ab"] == [0, 1]
    assert api.get(f"{url}/download").text == "new"


def test_list_and_search_share_their_filters(client):
    old = client.insert_text("tea one", "old", tags=["x", "y"], source="crm", metadata={"n": 1, "who": "ann"})
    mid = client.insert_text("tea two", "mid", tags=["y"], source="mail", metadata={"n": 2, "ok": True})
    client.insert_text("tea three", "new", entity_id="bob", metadata={"n": "3"})
    for filters, expected in [
        ({}, ["new", "mid", "old"]),
        ({"tags": ["x", "y"]}, ["old"]),
        ({"any_tags": ["x", "y"]}, ["mid", "old"]),
        ({"sources": ["mail", "other"]}, ["mid"]),
        ({"content_types": ["text/markdown"]}, []),
        ({"entity_id": "bob", "last_n_days": 1}, ["new"]),
        ({"since": mid.created_at}, ["new", "mid"]),
        ({"since": old.created_at, "until": old.created_at}, ["old"]),
        ({"filter": {"n": {"gte": 1, "lt": 2}}}, ["old"]),
        ({"filter": {"n": {"gt": 1}}}, ["mid"]),
        ({"filter": {"metadata.who": "ann"}}, ["old"]),
        ({"filter": {"n": {"in": [2, "3"]}}}, ["new", "mid"]),
        ({"filter": {"ok": {"ne": True}}}, ["new", "old"]),
    ]:
        assert titles(client.list(**filters)) == expected, filters
        assert sorted(titles(client.search("tea", **filters))) == sorted(expected), filters
    page = client.list(offset=1, limit=1)
    assert (titles(page), page.total, page.has_more, client.list(offset=2).has_more) == (["mid"], 3, True, False)


def test_update_delete_restore_and_erase(client, server, tmp_path):
    made = client.insert_text("okapi-1 pays Net 30", tags=["t"], entity_id="a", source="s", metadata={"k": 1})
    (path := tmp_path / "okapi-title.txt").write_text("okapi-1 pays Net 45")
    updated = client.update(made.doc_id, path)
    assert (updated.version, updated.tags, updated.entity_id, updated.source) == (2, [], None, None)
    assert (updated.metadata, updated.created_at, updated.title) == ({"k": 1}, made.created_at, path.name)
    assert client.update(made.doc_id, path) == updated
    assert client.update(made.doc_id, path, entity_id="b").version == 3
    assert [hit.passage for hit in client.search("Net 30", entity_id="b")] == ["okapi-1 pays Net 45"]

    with refused(409, "conflict"):
        client.restore(made.doc_id)
    client.delete(made.doc_id)
    assert not client.list() and not client.search("Net")
    for call in (client.get, client.download_text, client.get_text, lambda id_: client.update(id_, path)):
        with refused(404, "document_not_found"):
            call(made.doc_id)
    with refused(409, "conflict"):
        client.delete(made.doc_id)
    client.restore(made.doc_id)
    assert [hit.doc_id for hit in client.search("Net")] == [made.doc_id]

    client.delete(made.doc_id)
    client.delete(made.doc_id, hard=True)
    assert server.tables_holding("okapi") == []
    with refused(404, "document_not_found"):
        client.restore(made.doc_id)


def test_a_damaged_document_can_still_be_erased(client, server):
    doc_id = client.insert_text("dugong").doc_id
    server.sql("UPDATE streams SET hash = 'stale' WHERE stream = %s", (doc_id,))
    server.sql("UPDATE events SET payload = 'damaged' WHERE stream = %s", (doc_id,))
    with refused(500, "internal_error"):
        client.get(doc_id)
    client.delete(doc_id, hard=True)
    assert server.tables_holding("dugong") == []


def test_a_folder_is_ingested_without_its_other_media(client, tmp_path):
    for name, content in (("a.md", b"# A"), ("b.json", b"{}"), ("c.png", b"\x89PNG")):
        (tmp_path / name).write_bytes(content)
    assert [result.status for result in client.ingest_directory(tmp_path)] == ["ingested", "ingested", "skipped"]


def test_reembed_gives_a_document_its_missing_vectors(client, api, server):
    made = client.insert_text("Green tea needs cooler water")
    server.sql("DELETE FROM search.progress WHERE stream = %s", (made.doc_id,))
    assert client.get(made.doc_id).vectors == 0
    for _ in range(2):
        reply = api.post(f"{DOCUMENTS}/{made.doc_id}/reembed")
        api.done(reply)
        assert (reply.json()["vectors"], reply.json()["version"]) == (1, 1)


def test_an_insert_is_stored_once_for_each_idempotency_key(api):
    def insert(content="once", query=""):
        return api.post(f"{DOCUMENTS}?extract_facts=true{query}", content=content, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda _: insert("I live in Oslo."), range(10)))
    assert len({(r.status_code, r.json()["doc_id"], r.json()["facts_extracted"]) for r in replies}) == 1
    assert sum("idempotent-replayed" in reply.headers for reply in replies) == 9
    assert api.get(DOCUMENTS).json()["total"] == 2
    assert refusal(insert("other")) == refusal(insert("I live in Oslo.", "&tags=x")) == (409, "idempotency_key_reused")


def test_what_is_not_supported_is_refused_and_stores_nothing(client, api, server):
    made, memory = client.insert_text("kept"), Memory("alice", client=client)
    before = log_size(server, api)
    for call in (
        lambda: client.insert_text("secret", acl_readers=["user:alice"]),
        lambda: client.insert_text("secret", acl_readers=[]),
        lambda: client.insert_text("long", summarize=True),
        lambda: client.search("kept", thread_id="t"),
        lambda: client.append_thread("t", "hi"),
        lambda: client.get_thread("t"),
        lambda: client.get_summary(made.doc_id),
        lambda: client.batch_insert([BatchInsertItem(filename="a", content="b")]),
        lambda: client.insert_with_embeddings("a", embedding=[1.0]),
        lambda: client.search_by_vector([1.0]),
        lambda: client.send_search_feedback("q", made.doc_id, "used"),
        lambda: client.backfill_entity_from_tags("user:"),
        lambda: client.lineage(made.doc_id),
        lambda: client.create_grounding_receipt("a", [made.doc_id]),
        lambda: client.remember_media(b"x", modality="image", content_type="image/png", entity_id="a"),
        client.query,
        client.schema.list_fields,
        client.list_connections,
        client.get_archive_price,
        memory.list_entities,
        memory.list_facts,
        memory.consolidate,
    ):
        with refused(400, "not_supported"):
            call()
    for query, content, expected in [
        ("content_type=application/pdf", "%PDF", (422, "unsupported_file_type")),
        ("content_type=text/plain%0D%0AX:y", "x", (422, "unsupported_file_type")),
        ("content_type=application/octet-stream", b"\x89PNG", (422, "unsupported_file_type")),
        ("", "x" * (4 * 2**20 + 1), (413, "document_too_large")),
        ('metadata={"aether.memfile.name":"x"}', "x", (400, "reserved_metadata_key")),
        ('metadata={"aether.summary.text":"x"}', "x", (400, "reserved_metadata_key")),
        ('metadata={"a":{"b":1}}', "x", (400, "invalid_input")),
        ('metadata={"a":"\\u0000"}', "x", (400, "invalid_input")),
        ("metadata={", "x", (400, "invalid_json")),
        ("filename=a%00", "x", (400, "invalid_input")),
        ("readers=alice", "x", (400, "invalid_input")),
        ("", "", (400, "invalid_input")),
    ]:
        for method, route in (("POST", ""), ("POST", "/async"), ("PUT", f"/{made.doc_id}")):
            assert refusal(api.request(method, f"{DOCUMENTS}{route}?{query}", content=content)) == expected, query
    assert refusal(api.get(f"{DOCUMENTS}?thread_id=t")) == (400, "invalid_input")
    assert log_size(server, api) == before


def test_routes_also_answer_without_the_version_prefix(api):
    made = api.post("/documents?content_type=text/html", content="<p>tea</p>").json()
    download = api.get(f"/documents/{made['doc_id']}/download")
    assert (download.text, download.headers["content-disposition"]) == ("<p>tea</p>", "attachment")
    for path in ("/documents", "/search?q=tea", "/partitions", "/memory/files", "/audit/access", "/status"):
        assert api.get(path).raise_for_status().json() == api.get(f"/v1{path}").json()
    assert refusal(api.get("/documents/nonsense")) == (404, "document_not_found")
    assert "/v1/documents" in api.get("/openapi.json").json()["paths"]


def by_id(api, doc_id, partition=None):
    """One request to each route on a document, with the verb it needs."""
    url, params = f"{DOCUMENTS}/{doc_id}", {"partition": partition} if partition else {}
    for suffix in ("", "/download", "/text"):
        yield "read", api.get(url + suffix, params=params)
    for suffix in ("/reembed", "/extract"):
        yield "write", api.post(url + suffix, params=params)
    yield "write", api.post(f"{url}/move", json={"expect_partition": partition, "to_partition": partition})
    yield "write", api.put(url, params=params, content="new")
    yield "delete", api.delete(url, params=params)
    yield "write", api.post(f"{url}/restore", params=params)
    yield "delete", api.delete(url, params={**params, "hard": "true"})


@pytest.mark.parametrize("verb", ["read", "write", "delete"])
def test_each_route_needs_its_verb(client, api, server, verb):
    doc_id, key = client.insert_text("tea").doc_id, server.key(api.workspace, verbs=[verb])
    others = [
        *(("read", key.get(path)) for path in (DOCUMENTS, "/v1/partitions", "/status")),
        *(("write", key.post(path, content="x")) for path in (DOCUMENTS, f"{DOCUMENTS}/async")),
        ("delete", key.delete("/v1/partitions/eu")),
        ("admin", key.get("/v1/audit/access")),
    ]
    for needed, reply in [*others, *by_id(key, doc_id)]:
        assert reply.status_code in ((200, 201, 202, 409) if needed == verb else (403,)), reply.request


def test_a_keys_limits_hold_on_every_route(client, api, server):
    doc_id = client.partition("eu").insert_text("tea", entity_id="alice").doc_id

    def statuses(key, partition="eu"):
        return [reply.status_code for _, reply in by_id(key, doc_id, partition)]

    bob, us = server.key(api.workspace, subject="user:bob"), server.key(api.workspace, partition="us")
    for outsider in (bob, us, server.workspace()):
        assert statuses(outsider) == [404] * 10
        with sdk(outsider) as theirs:
            assert not theirs.list() and not theirs.search("tea") and not theirs.list_partitions().partitions
            assert theirs.delete_partition("eu") == theirs.status().documents == theirs.status().vectors == 0
    assert statuses(api, "us") == [404] * 10
    assert statuses(server.key(api.workspace, subject="user:bob", reads_workspace=True)) == [200] * 3 + [404] * 7

    own = bob.post(DOCUMENTS, content="mine").json()
    assert own["entity_id"] == "bob"
    assert refusal(bob.put(f"{DOCUMENTS}/{own['doc_id']}?entity_id=alice", content="x")) == (403, "forbidden")
    assert refusal(bob.post(f"{DOCUMENTS}?entity_id=alice", content="x")) == (403, "forbidden")
    move = {"expect_partition": "eu", "to_partition": "us"}
    eu = server.key(api.workspace, partition="eu")
    assert refusal(eu.post(f"{DOCUMENTS}/{doc_id}/move", json=move)) == (403, "forbidden")

    tenants = server.key(api.workspace, multi_tenant=True)
    unscoped = [tenants.get(DOCUMENTS), tenants.post(DOCUMENTS, content="x"), *(r for _, r in by_id(tenants, doc_id))]
    assert {refusal(reply) for reply in unscoped} == {(400, "partition_required")}
    assert statuses(tenants) == [200] * 10


def test_move_list_and_delete_partitions(client, server):
    made = client.insert_text("quagga one")
    with refused(404, "document_not_found"):
        client.move_document(made.doc_id, from_partition="us", to_partition="eu/1")
    moved = client.move_document(made.doc_id, from_partition=None, to_partition="eu/1")
    assert (moved.partition, moved.version) == ("eu/1", 2)
    assert client.move_document(made.doc_id, from_partition="eu/1", to_partition="eu/1") == moved
    eu = client.partition("eu/1")
    assert [hit.doc_id for hit in eu.search("quagga")] == [document.doc_id for document in eu.list()] == [made.doc_id]

    Memory("acme", client=eu).files.append("memory.md", "quagga two")
    eu.delete(deleted := eu.insert_text("quagga three").doc_id)
    with refused(404, "document_not_found"):
        client.move_document(deleted, from_partition="eu/1", to_partition=None)
    client.partition("EU-1").insert_text("kept")
    client.insert_text("kept too")
    listed = client.list_partitions()
    assert [(one.id, one.document_count) for one in listed.partitions] == [("EU-1", 1), ("eu/1", 2)]
    warnings = [(warning.kind, warning.partitions) for warning in listed.warnings]
    assert warnings == [("single_document", ["EU-1"]), ("near_duplicate", ["EU-1", "eu/1"])]

    assert (client.delete_partition("eu/1"), client.delete_partition("eu/1"), client.list().total) == (3, 0, 2)
    assert server.tables_holding("quagga") == []
