"""PDF, DOCX and HTML, through real workers and converters."""

import asyncio
import io

import pytest

from events.domain.files.originals import HTML, PDF
from events.errors import NotText
from memfold_client import ConflictError, InvalidRequestError, Memory, TaskFailedError
from tests.dashboard.support import Pages
from tests.documents.samples import docx, pdf
from tests.harness import eventually
from tests.mcp.support import over_http
from workers.conversion.running import text_of

RINSE = "Rinse the filter in warm water every week."
MANUAL = pdf("The pump weighs four kilos.\n# Not a heading\n```", "", f"{RINSE}\nCafé owners: see the leaflet.")
PAGE = f"""<html><head><meta charset="windows-1251"><style>p {{ color: red }}</style><script>alert(1)</script></head>
<h1>Насос</h1><p>It weighs 4&nbsp;kg &amp; floats.</p><h2>Чистка</h2><p><a href="/x">{RINSE}</a></p></html>"""
FILES = {
    "pump manual.pdf": (MANUAL, "Page 3"),
    "pump.docx": (docx("# Weight", "The pump weighs four kilos.", "# Reinigung 清洁", RINSE), "Reinigung 清洁"),
    "pump.html": (PAGE.encode("cp1251"), "Чистка"),
}
SCAN = pdf("", "")


def memory_of(api, user="acme"):
    return Memory(user, url=api.url, api_key=api.key)


@pytest.mark.parametrize("name", FILES)
def test_the_sdk_stores_finds_reads_and_downloads(client, api, tmp_path, name):
    data, section = FILES[name]
    (tmp_path / name).write_bytes(data)
    made = client.insert(tmp_path / name, entity_id="acme")
    assert (made.version, made.size_bytes, made.chunks > 0) == (1, len(data), True)
    assert api.get(f"/v1/documents/{made.doc_id}/download").content == data
    [hit] = api.search("how is the filter cleaned?")
    assert (hit["section"], hit["passage"].splitlines()[0]) == (section, RINSE)
    assert api.v2("search", query="how is the filter cleaned?")["hits"][0]["section"] == section
    text = client.get_text(made.doc_id)
    assert (text.source, text.state) == ("derived", "ready") and "weighs" in text.text
    assert not any(leftover in text.text for leftover in ("<", "&amp;", "alert", "color"))


def test_a_file_without_text_is_refused_with_the_reason_and_not_kept(api, server):
    documents = memory_of(api).documents
    for title, data, reason in [
        ("scan.pdf", SCAN, "has no text, and may be a scan"),
        ("locked.pdf", pdf("Secret", encrypted=True), "is encrypted"),
        ("cut.pdf", MANUAL[:200], "PDF is broken"),
        ("text.pdf", b"Plain words", "not a PDF"),
        ("cut.docx", docx("Words")[:60], "DOCX file is broken"),
        ("locked.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is encrypted"),
        ("app.html", b"<script>render()</script>", "has no text"),
    ]:
        with pytest.raises(InvalidRequestError, match=reason):
            documents.add(data, title=title)
    assert server.sql("SELECT FROM streams WHERE workspace = %s", [api.workspace]) == []

    late = documents.add(SCAN, title="scan.pdf", wait=0)
    with pytest.raises(TaskFailedError, match="may be a scan"):
        late.wait()
    job = api.get(f"/v1/documents/jobs/{late.task_id}").json()
    assert (job["status"], "may be a scan" in job["error"], list(documents.list())) == ("failed", True, [])


def test_an_update_takes_effect_whole_or_not_at_all(api):
    made = api.post("/v1/documents?entity_id=acme&filename=a.pdf&extract_facts=true", content=pdf(RINSE)).json()
    memory, id_ = memory_of(api), made["doc_id"]
    documents = memory.documents
    assert made["facts_extracted"] == 1
    with pytest.raises(InvalidRequestError, match="scan"):
        documents.add(SCAN, title="b.pdf", replaces=id_)
    assert (documents.download(id_), documents.get(id_).title) == (pdf(RINSE), "a.pdf")
    assert len(list(documents.list(tags=["kind:fact"]))) == 1

    assert documents.add(docx("Oil it."), title="c.docx", replaces=id_).version == 2
    assert (documents.read(id_).text, list(documents.list(tags=["kind:fact"]))) == ("Oil it.\n", [])
    assert documents.add(b"Plain now.", title="d.txt", replaces=id_).size_bytes == len(documents.download(id_)) == 10


@pytest.mark.parametrize("wait", [0, 30])
def test_a_new_entity_with_a_file_that_is_refused_stores_nothing(api, server, wait):
    made = api.post("/v1/documents?entity_id=ann&filename=a.pdf&extract_facts=true&wait=30", content=pdf(RINSE)).json()
    path, to_bob = f"/v1/documents/{made['doc_id']}", {"entity_id": "bob", "filename": "b.pdf", "wait": wait}

    def stored():
        return server.sql("SELECT stream, seq FROM events WHERE workspace = %s ORDER BY 1, 2", [api.workspace])

    before, refused = stored(), api.put(path, params=to_bob, content=SCAN)
    assert (refused.status_code, "may be a scan" in refused.text, stored()) == (422, True, before)

    moved = api.put(path, params=to_bob, content=pdf("Oil it.")).raise_for_status().json()
    assert (moved["entity_id"], moved["version"], moved["text_state"]) == ("bob", 2, "ready")
    assert api.get("/v1/documents?entity_id=ann").json()["documents"] == []
    api.v2("subjects/erase", user_id="ann")
    assert api.get(f"{path}/download").content == pdf("Oil it.")
    assert "Oil it." in memory_of(api, "bob").documents.read(made["doc_id"]).text


def test_the_original_outlives_a_wait_pruning_replay_and_export_but_not_erasure(deploy):
    own = deploy(retain_versions=1, prune_grace_seconds=0)
    own.start_api()
    api = own.client()
    documents = memory_of(api).documents
    made = documents.add(pdf("First edition."), title="m.pdf", wait=0)
    assert (made.text_state, documents.read(made.doc_id).state) == ("converting", "converting")
    assert documents.download(made.doc_id) == pdf("First edition.")
    with pytest.raises(ConflictError, match="still being converted"):
        documents.add(MANUAL, title="m.pdf", replaces=made.doc_id, wait=0)
    own.start_worker()
    made.wait()
    documents.add(MANUAL, title="m.pdf", replaces=made.doc_id).wait()
    eventually(lambda: own.sql("SELECT FROM streams WHERE base_seq > 0"), "pruning")
    own.cli("replay")
    own.cli("verify")

    export, other = io.BytesIO(), own.workspace()
    memory_of(api).workspace.export(export)
    memory_of(other, None).workspace.import_(export).wait()
    for one in (api, other):
        assert memory_of(one).documents.download(made.doc_id) == MANUAL
        assert memory_of(one).search("filter").hits[0].section == "Page 3"
        assert one.v2("workspace/usage")["stored_bytes"] > len(MANUAL)
        memory_of(one).documents.delete(made.doc_id, hard=True)
    assert own.sql("SELECT FROM events") == [] and own.tables_holding("Rinse") == []


@pytest.mark.parametrize("leaving", ["subject", "partition"])
def test_the_original_stays_with_a_document_that_left_what_is_erased(api, server, leaving):
    scope = {"entity_id": "ann", "partition": "eu", "filename": "m.pdf", "wait": 30}
    made = api.post("/v1/documents", params=scope, content=MANUAL).json()
    path = f"/v1/documents/{made['doc_id']}"
    if leaving == "subject":
        api.put(path, params=scope | {"entity_id": "bob"}, content=MANUAL).raise_for_status()
        api.v2("subjects/erase", user_id="ann")
    else:
        api.post(f"{path}/move", json={"expect_partition": "eu", "to_partition": None}).raise_for_status()
        api.delete("/v1/partitions/eu").raise_for_status()

    export, other = io.BytesIO(), server.workspace()
    memory_of(api, None).workspace.export(export)
    memory_of(other, None).workspace.import_(export).wait()
    for one in (api, other):
        assert one.get(f"{path}/download").content == MANUAL
        assert memory_of(one, None).documents.read(made["doc_id"]).state == "ready"
        assert [record["version"] for record in one.get("/v1/documents").json()["documents"]] == [2]


def test_a_converter_is_held_to_its_time_and_memory():
    with pytest.raises(NotText, match="more than 1 s"):
        asyncio.run(text_of(HTML, b"<p>word</p>" * 2_000_000, seconds=1))
    with pytest.raises(NotText, match="more than 64 MiB"):
        asyncio.run(text_of(HTML, b"<p>word</p>" * 2_000_000, seconds=20, memory_bytes=2**26))
    assert b"Page 3" in asyncio.run(text_of(PDF, MANUAL, memory_bytes=2**28))


def test_import_stores_each_once(api, server, tmp_path):
    def run(source=tmp_path):
        return server.cli("import", source, "--entity", "acme", check=False, url=api.url, api_key=api.key)

    for name, data in {"Насос.pdf": MANUAL, "scan.PDF": SCAN, "notes.md": b"Notes"}.items():
        (tmp_path / name).write_bytes(data)
    first = run()
    assert (first.returncode, first.stdout) == (1, "2 created, 0 updated, 0 unchanged, 1 skipped.\n")
    assert "skipped scan.PDF: The PDF has no text" in first.stderr
    assert run(tmp_path / "Насос.pdf").stdout == "0 created, 0 updated, 1 unchanged, 0 skipped.\n"
    (tmp_path / "Насос.pdf").write_bytes(pdf("Second edition."))
    assert run(tmp_path / "Насос.pdf").stdout.startswith("0 created, 1 updated")
    [hit] = memory_of(api).search("edition", kinds=["document"]).hits
    assert (hit.name, hit.section, hit.text) == ("Насос.pdf", "Page 1", "Second edition.")


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_mcp_opens_a_hit_and_a_person_downloads_the_original(api, server):
    id_ = memory_of(api).documents.add(MANUAL, title="pump.pdf").doc_id
    async with over_http(api, user="acme") as agent, over_http(api, user="bob") as other:
        assert f'document {id_} titled "pump.pdf", section "Page 3"' in await agent("search_memory", query="filter")
        assert RINSE in await agent("read_memory_file", name=id_, section="Page 3")
        assert (await agent("read_memory_file", name=id_, outline=True)).count("#") == 4
        assert "no such document" in await other.refusal("read_memory_file", name=id_)
    pages = Pages(server.person(api.workspace), api.workspace)
    assert "Download the original" in pages.get(f"files/{id_}").text
    assert pages.get(f"files/{id_}/original").content == MANUAL


def test_undoing_a_replacement_brings_the_earlier_file_back(api, server):
    documents, other = memory_of(api).documents, server.key(api.workspace)
    id_ = documents.add(MANUAL, title="pump.pdf").doc_id
    replaced = memory_of(other).documents.add(docx("Never clean it."), title="bad.docx", replaces=id_)
    key_id = next(memory_of(api).history.list(id=id_)).key_id
    api.v2("history/undo", key_id=key_id, since=10**12)
    assert (documents.download(replaced.doc_id), documents.get(id_).content_type) == (MANUAL, PDF)
    assert RINSE in documents.read(id_).text
