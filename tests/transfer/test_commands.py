"""`memfold export` and `memfold import`, and the client beneath them."""

import asyncio
import io
import stat

import httpx
import pytest

from memfold_client import AsyncMemory, ConflictError, Memory, TransportError
from tests.transfer.support import export, records


def body(file):
    return file.splitlines()[1:-1]


def test_on_the_database_they_are_complete_and_cross_installations(server, full, deploy, tmp_path):
    path = tmp_path / "my export é.jsonl"
    server.cli("export", path, "--workspace", full.key.workspace)
    assert body(path.read_bytes()) == body(full.file)
    assert (list(tmp_path.iterdir()), stat.S_IMODE(path.stat().st_mode)) == ([path], 0o600)

    other = deploy()  # with another master key
    assert f"Imported {len(records(full.file, 'item'))} items" in other.cli("import", path, "--no-wait").stdout
    other.cli("verify")
    assert body(other.cli("export").stdout.encode()) == body(full.file)


def test_through_a_server_they_are_a_key_s(server, full, api, tmp_path):
    path = tmp_path / "ann.jsonl"
    exported = server.cli("export", path, "--entity", "ann", url=api.url, api_key=full.key.key)
    assert "2 withheld" in exported.stderr
    assert body(path.read_bytes()) == body(export(full.key, user_id="ann"))

    imported = server.cli("import", path, url=api.url, api_key=api.key)
    assert "A key imports no verdicts" in imported.stderr
    assert api.v2("search", query="Lisbon")["hits"]


def test_a_failed_export_leaves_the_old_file(server, api, tmp_path):
    (path := tmp_path / "old.jsonl").write_text("old")
    assert "--overwrite" in server.cli("export", path, check=False).stderr
    refused = server.cli("export", path, "--overwrite", check=False, url=api.url, api_key="mk_live_unknown")
    assert (refused.returncode, "unknown or revoked" in refused.stderr) == (1, True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_the_async_client(full, api):
    async def move():
        file = io.BytesIO()
        async with AsyncMemory("bob", url=api.url, api_key=full.key.key) as origin:
            exported = await origin.workspace.export(file)
        async with AsyncMemory(url=api.url, api_key=api.key) as target:
            assert (await target.workspace.import_(file)).items == exported.items
            with pytest.raises(ConflictError, match="not empty"):
                await target.workspace.import_(file)
            assert (await target.workspace.usage()).writes == 1
            assert (await target.of("bob").workspace.erase_subject()).erased == exported.items

    asyncio.run(move())


def test_the_client_notices_a_cut_that_a_proxy_hid(full):
    proxy = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, content=full.file[:-20])))
    with pytest.raises(TransportError, match="cut off"):
        Memory(url="http://127.0.0.1", api_key="key", http_client=proxy).workspace.export(io.BytesIO())
