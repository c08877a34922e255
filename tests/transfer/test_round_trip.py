import asyncio
import hashlib
import random
from collections import Counter
from uuid import UUID

import httpx
import psycopg
import pytest

from events.domain.model import Kind, Named, Place
from events.store.crypto import MasterKey
from events.store.reader import Reader
from tests.harness import eventually
from tests.memories.support import SECRET, add, say
from tests.transfer.support import KINDS, NOTES, PENDING, RAW_MESSAGE, export, load, ok, reads, records, send


def test_export_then_import_gives_the_same_reads(full, api, person):
    imported = load(person, full.file)
    assert imported["items"].keys() == KINDS
    assert imported["verdicts_dropped"] == 0
    task = api.task(imported)
    assert (task["kind"], task["memory_ids"]) == ("mixed", None)
    before, after = reads(full.key, full.person), reads(api, person)
    assert after.keys() == before.keys()
    for name in before:
        assert after[name] == before[name], name
    assert export(person).splitlines()[1:-1] == full.file.splitlines()[1:-1]


def test_an_imported_workspace_carries_on(server, full, api, person):
    load(person, full.file)
    assert add(api, "I always take the night train.") == [full.ids["approved"]]
    assert add(api, say("I hate Mondays.", name="Ann")) == []  # the rejection still holds
    assert ok(api.patch_file("cut.md", "ann", op="append", content="line 4"))["version"] == 5

    api.v2("memory/delete", id=full.ids["approved"], hard=True)
    assert b"night train" not in export(person)
    assert b"night train" in export(full.person)


def test_the_file_can_be_read_without_memfold(full):
    header, *_, end = records(full.file)
    assert (header["format"], header["complete"], header["subject"]) == ("memfold-export", True, None)
    assert end["sha256"] == hashlib.sha256(b"".join(full.file.splitlines(keepends=True)[:-1])).hexdigest()
    assert end["items"] == Counter(item["kind"] for item in records(full.file, "item"))

    [notes] = [item for item in records(full.file, "item") if item.get("content") == NOTES]
    versions = [event["data"]["content"] for event in records(full.file, "event") if event["id"] == notes["id"]]
    assert versions == [full.key.read_file("notes.md", "ann", version=n).json()["content"] for n in (1, 2, 3, 4)]
    for text in (PENDING, RAW_MESSAGE, SECRET, "zebra-rejected"):
        assert text.encode() in full.file
    assert b"canoe" not in full.file  # it was erased


def test_a_long_history_and_many_steps(workerless):
    """More versions than are served, and more bytes than an import writes in one step."""
    origin, target = workerless.workspace(), workerless.workspace()
    noise = random.Random(0).randbytes(250_000).hex()
    for number in range(36):
        origin.put_file("big.md", noise[number:] + noise[:number], version=number)
    for number in range(103):
        ok(origin.patch_file("log.md", op="append", content=f"Zürich {number}"))
    file = export(origin)
    assert sum("inserted" in event["data"] for event in records(file, "event")) == 3

    ok(send(target, file))
    moved = export(target).replace(f'"key_id":"{target.key_id}"'.encode(), f'"key_id":"{origin.key_id}"'.encode())
    assert moved.splitlines()[1:-1] == file.splitlines()[1:-1]


def test_one_subject(full, api, person):
    file = export(full.person, user_id="bob")
    assert {record["subject"] for record in records(file)[:-1] if record["record"] != "base"} == {"user:bob"}
    assert b"zebra-moved" in full.file
    assert b"zebra-moved" not in file  # what the document said while it was Ann's

    load(person, file)
    text = f"/v1/documents/{full.ids['moved']}/text"
    assert ok(api.get(text)) == ok(full.key.get(text))


def test_a_subject_that_was_erased_can_be_imported_again(full, api, person):
    file = export(full.person, user_id="ann")
    for _ in range(2):
        load(person, file)
        assert api.read_file("cut.md", "ann").json()["content"] == "line 0\nline 1\nline 2\nline 3\n"
        api.v2("subjects/erase", user_id="ann")
    assert records(export(person), "item") == []


def test_a_process_that_cached_an_item_before_its_erasure_reads_the_imported_one(workerless):
    api, reader = workerless.workspace(), Reader(MasterKey((workerless.folder / "master.key").read_text()))

    async def content():
        async with await psycopg.AsyncConnection.connect(workerless.database_url) as conn:
            head = await reader.head(conn, Named(api.workspace, Kind.MEMORY_FILE, Place("", "user:acme", "a.md")))
        return head.state.content

    first = api.put_file("a.md", "one")
    assert asyncio.run(content()) == b"one"
    api.put_file("a.md", "two", version=1)
    ok(api.delete(f"/v1/documents/{first['doc_id']}", params={"hard": True}))
    file = export(api)
    api.v2("subjects/erase", user_id="acme")
    ok(send(api, file))
    assert asyncio.run(content()) == b"two"


def test_an_empty_workspace(server, api):
    assert load(server.workspace(), export(api))["items"] == {}


def test_an_export_is_of_one_moment_and_ends_when_its_reader_leaves(workerless):
    api = workerless.workspace()
    noise = random.Random(1).randbytes(250_000).hex()
    for number in range(40):  # far more than the socket's buffers hold
        api.put_file("big.md", noise + str(number), version=number)
    reading = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'FETCH%'"

    with api.stream("POST", "/api/v2/workspace/export") as reply:
        pieces = reply.iter_bytes()
        first = next(pieces)
        api.put_file("late.md", "written during the export")
        file = first + b"".join(pieces)
    assert records(file)[-1]["items"] == {"memory_file": 1}

    with api.stream("POST", "/api/v2/workspace/export") as reply:
        eventually(lambda: workerless.sql(reading), "the export to wait for its reader")
    eventually(lambda: not workerless.sql(reading), "the export to end")


def test_a_damaged_item_ends_the_export_with_its_id(workerless):
    api = workerless.workspace()
    stream = api.put_file("a.md", "text")["file_id"]
    workerless.sql("UPDATE events SET payload = payload || 'x' WHERE workspace = %s", (api.workspace,))
    file = b""
    with pytest.raises(httpx.RemoteProtocolError), api.stream("POST", "/api/v2/workspace/export") as reply:
        for piece in reply.iter_bytes():
            file += piece
    assert str(UUID(stream.removeprefix("mf_"))) in send(workerless.workspace(), file).json()["error"]["message"]
    assert api.v2("subjects/erase", user_id="acme")["erased"] == {"memory_file": 1}
