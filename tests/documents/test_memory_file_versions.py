"""Each version of a memory file is a document."""

from uuid import UUID

import pytest
from aether import Memory

from tests.memory_files.support import refused


@pytest.fixture
def files(client):
    return Memory("acme", client=client).files


@pytest.fixture
def ids(files, api):
    """The doc ids of three versions."""
    made = [files.write("memory.md", "The code is tapir-1.\n", create=True).doc_id]
    for version, word in enumerate(("tapir-2", "heron-3"), 1):
        made.append(files.write("memory.md", f"The code is {word}.\n", expected_version=version).doc_id)
    api.settle()
    return made


def test_versions_are_read_by_id_and_only_the_current_one_is_active(client, ids):
    [listed] = client.list()
    assert (listed.doc_id, listed.title, listed.entity_id, listed.vectors) == (ids[2], "memory.md", "acme", 1)
    assert (listed.content_type, listed.tags) == ("text/markdown", ["kind:memory_file", "memfile:memory.md"])
    assert client.get(ids[2]) == listed
    assert (client.download_text(ids[0]), client.get(ids[0]).vectors) == ("The code is tapir-1.\n", 0)
    for version in (0, 4):
        with refused(404, "document_not_found"):
            client.delete(str(UUID(int=UUID(ids[0]).int ^ 1 ^ version)), hard=True)


def test_they_are_changed_only_through_their_own_routes(client, files, ids, tmp_path):
    (path := tmp_path / "new.txt").write_text("new")
    for doc_id in ids[1:]:
        with refused(409, "memory_file_use_memory_routes"):
            client.update(doc_id, path)
        with refused(409, "memory_file_use_memory_routes"):
            client.move_document(doc_id, from_partition=None, to_partition="eu")
    with refused(409, "conflict"):
        client.delete(ids[0])
    client.delete(ids[2])
    assert not client.list() and not client.search("code")
    with refused(404, "memory_file_not_found"):
        files.read("memory.md")
    with refused(409, "memory_file_use_memory_routes"):
        client.restore(ids[2])
    assert files.append("memory.md", "again").version == 4


def test_erasing_one_version_ends_the_history_there(client, api, server, files):
    first = files.write("memory.md", "The code is tapir-8.\n", create=True).doc_id
    assert api.post(f"/v1/documents/{first}/extract").json()["facts_extracted"] == 1
    second = files.write("memory.md", "The code is tapir-9.\n", expected_version=1).doc_id
    third = files.write("memory.md", "The code is heron-9.\n", expected_version=2).doc_id
    last = files.append("memory.md", "More.").doc_id

    api.done(api.delete(f"/v1/documents/{second}?hard=true"))
    assert [version.doc_id for version in files.versions("memory.md").versions] == [last, third]
    assert [hit.doc_id for hit in client.search("code")] == [last]
    assert server.tables_holding("tapir-8") == server.tables_holding("tapir-9") == []
    assert server.sql("SELECT count(payload) FROM events WHERE workspace = %s AND version <= 3", (api.workspace,)) == [
        (0,)
    ]
    with refused(404, "memory_file_version_not_found"):
        files.read("memory.md", version=2)
    for gone in (first, second):
        with refused(404, "document_not_found"):
            client.get(gone)
        with refused(404, "document_not_found"):
            client.delete(gone, hard=True)
    assert files.read("memory.md", version=3).content == "The code is heron-9.\n"

    client.delete(last, hard=True)
    assert server.tables_holding("heron-9") == []
    assert files.append("memory.md", "anew").version == 1


def test_tags_are_not_identity(client, api, files):
    tagged = client.insert_text("tea", tags=["kind:memory_file", "memfile:memory.md"], entity_id="acme")
    client.insert_text("tea, untagged")
    [hit] = api.search("tea", kind="memory_file")
    assert hit["doc_id"] == tagged.doc_id and "memory_file" not in hit
    assert api.get("/v1/documents?kind=memory_file").json()["total"] == 1
    assert not files.list().files and not files.grep("tea").matches
