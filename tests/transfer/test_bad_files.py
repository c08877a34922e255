"""Each refusal names its cause and leaves the workspace empty."""

import gzip
from codecs import BOM_UTF8
from http.client import HTTPConnection

import httpx
import pytest

from events.transfer.importer import MAX_UPLOAD_BYTES
from tests.transfer.support import export, ok, records, resealed, send


def is_empty(server, api):
    return not any(
        server.sql(f"SELECT FROM {table} WHERE workspace = %s", (api.workspace,)) for table in ("streams", "tasks")
    )


def without_line(file, index):
    lines = file.splitlines(keepends=True)
    del lines[index]
    return b"".join(lines)


def last_changed(record, wanted, change):
    """Edits the last such record, so that others are written before it, and makes the checksum match."""

    def edit(file):
        all_ = records(file)
        change([one for one in all_ if one["record"] == record and wanted(one)][-1])
        return resealed(all_)

    return edit


def of_type(type_):
    return lambda event: event["type"] == type_ and event["data"]


def repeated(file):
    header, *body, end = records(file)
    return resealed([header, *body, *body, end])


DAMAGE = {
    "empty": (lambda file: b"", "is empty"),
    "cut in a line": (lambda file: file[: len(file) // 2], "cut off"),
    "cut between lines": (lambda file: without_line(file, -1), "cut off"),
    "a line removed": (lambda file: without_line(file, 5), "edited"),
    "a word changed": (lambda file: file.replace(b"Volvo", b"Skoda"), "edited"),
    "two exports": (lambda file: file + file, "edited"),
    "markdown": (lambda file: b"# Notes\n" * 20_000, "not a memfold export"),
    "other JSON": (lambda file: b'{"memories": []}', "not a memfold export"),
    "gzip": (gzip.compress, "gunzip"),
    "UTF-16": (lambda file: file.decode().encode("utf-16"), "UTF-16"),
    "newer": (lambda file: file.replace(b'"format_version":1', b'"format_version":2'), "format_version 1"),
    "unknown event": (last_changed("event", of_type("learned"), lambda e: e.update(type="dreamt")), "no such event"),
    "missing field": (last_changed("event", of_type("learned"), lambda e: e["data"].pop("content")), "content"),
    "NUL": (last_changed("event", of_type("learned"), lambda e: e["data"].update(content="a\0b")), "U+0000"),
    "future": (last_changed("event", of_type("learned"), lambda e: e.update(at="2999-01-01T00:00:00Z")), "future"),
    "wrong offset": (last_changed("event", of_type("appended"), lambda e: e["data"].update(offset=999)), "change"),
    "bad name": (
        last_changed("base", lambda base: base["blame"], lambda base: base["state"]["place"].update(name="../x")),
        "name",
    ),
    "huge number": (last_changed("event", of_type("learned"), lambda e: e["data"].update(number=2**63)), "number"),
    "repeated items": (repeated, "twice"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file(server, full, api, person, damage):
    spoil, cause = DAMAGE[damage]
    reply = send(person, spoil(full.file))
    assert reply.status_code == 400, reply.text
    assert cause in reply.json()["error"]["message"]
    assert is_empty(server, api)


def test_a_file_that_windows_has_saved(full, person):
    ok(send(person, BOM_UTF8 + full.file.replace(b"\n", b"\r\n") + b"\r\n"))
    assert export(person).splitlines()[1:-1] == full.file.splitlines()[1:-1]


def test_a_workspace_that_is_not_empty(full, api, person):
    api.put_file("mine.md", "text")
    ok(api.delete("/v1/memory/files/mine.md", params={"entity_id": "acme"}))
    error = send(person, full.file).json()["error"]
    assert (error["code"], "not empty" in error["message"]) == ("conflict", True)
    assert len(records(export(person), "item")) == 1


def test_too_large_is_refused_before_it_is_sent(api):
    address = httpx.URL(api.url)
    connection = HTTPConnection(address.host, address.port)
    headers = {"Authorization": f"Bearer {api.key}", "Content-Length": str(MAX_UPLOAD_BYTES + 1)}
    connection.request("POST", "/api/v2/workspace/import", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
