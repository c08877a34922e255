import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from memfold_client import (
    AsyncMemory,
    AuthenticationError,
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    Memory,
    NotFoundError,
    TaskTimeoutError,
    TooLargeError,
    VersionConflictError,
)


def test_a_file_from_creation_to_erasure(memory):
    files = memory.files
    created = files.write("memory.md", "# Acme\n\n## Terms\n- Net 30\n", create=True, author="alice")
    assert (created.version, created.file_created, created.author) == (1, True, "alice")
    assert abs(created.updated_at - datetime.now(UTC)) < timedelta(minutes=5)
    files.append_section("memory.md", "Contacts", "- Zoë handles invoices")
    files.replace_section("memory.md", "terms", "- Net 45", expected_version=2)
    task = files.append("memory.md", "Reviewed.").wait()
    assert task.status == "succeeded" and task.finished_at >= task.created_at

    assert files.read("memory.md", section="Terms").content == "## Terms\n- Net 45\n\n"
    assert [section.slug for section in files.read("memory.md", outline=True).sections] == ["acme", "terms", "contacts"]
    assert files.read("memory.md", max_bytes=8).next_offset == 8
    assert [version.version for version in files.versions("memory.md")] == [4, 3, 2, 1]
    assert "-- Net 30\n+- Net 45\n" in files.diff("memory.md", from_version=2, to_version=3).diff
    assert [(match.line, match.section) for match in files.grep("ZOË", ignore_case=True).matches] == [(7, "Contacts")]
    assert [(hit.name, hit.version) for hit in files.search("who deals with bills?")] == [("memory.md", 4)]

    assert files.delete("memory.md", hard=True).versions_deleted == 4
    assert list(files.list()) == []


def test_a_search_is_limited_to_a_prefix_before_the_cut_and_has_pages(memory):
    texts = {"a_1.md": "Green tea.", "a_2.md": "A hot drink.", "a_3.md": "Tax forms.", "ab.md": "Tea, tea, tea."}
    for write in [memory.files.append(name, text) for name, text in texts.items()]:
        write.wait()
    pages = [memory.files.search("tea", prefix="a_", limit=2, offset=offset) for offset in (0, 2, 4)]
    assert [[hit.name for hit in page] for page in pages] == [["a_1.md", "a_2.md"], ["a_3.md"], []]


def test_listings_follow_pages(memory, monkeypatch):
    monkeypatch.setattr("memfold_client.files.PAGE_SIZE", 2)
    monkeypatch.setattr("memfold_client.tasks.PAGE_SIZE", 2)
    writes = [memory.files.append(f"{number}.md", "text") for number in range(5)]
    assert [file.name for file in memory.files.list()] == [f"{number}.md" for number in range(5)]
    assert [task.task_id for task in memory.tasks.list()] == [write.task_id for write in reversed(writes)]


def test_subjects_and_partitions_are_kept_apart(memory):
    others = [memory.of("a b&c=/é"), memory.of("company:acme", partition="eu")]
    for number, scoped in enumerate([memory, *others]):
        scoped.files.append("memory.md", str(number))
    assert [scoped.files.read("memory.md").content for scoped in [memory, *others]] == ["0\n", "1\n", "2\n"]
    with memory.of() as everyone:
        assert len(list(everyone.files.list())) == 3
    assert memory.files.read("memory.md").version == 1  # closing a view leaves the connections open


def test_refusals_are_typed_and_carry_the_request_id(memory, api, server):
    memory.files.write("a.md", "# A\n# A\n", create=True)
    with pytest.raises(VersionConflictError) as conflict:
        memory.files.write("a.md", "other", expected_version=7)
    assert conflict.value.current_version == 1
    assert conflict.value.request_id and conflict.value.request_id in str(conflict.value)
    with pytest.raises(ConflictError) as ambiguous:
        memory.files.read("a.md", section="A")
    assert [candidate["slug"] for candidate in ambiguous.value.details["candidates"]] == ["a", "a-2"]
    with pytest.raises(TooLargeError):
        memory.files.write("big.md", "x" * 600_000, create=True)
    with pytest.raises(NotFoundError) as missing:
        memory.tasks.get("no/such task")
    assert missing.value.code == "not_found" and missing.value.request_id
    with Memory("a", url=api.url, api_key="wrong") as stranger, pytest.raises(AuthenticationError):
        stranger.files.read("a.md")
    reader = server.key(api.workspace, verbs=["read"])
    with Memory("a", url=api.url, api_key=reader.key) as limited, pytest.raises(ForbiddenError):
        limited.files.append("a.md", "text")


def test_eight_writers_keep_every_edit(memory):
    def count_up(_):
        for _ in range(5):
            memory.files.edit("count.md", lambda text: str(int(text or 0) + 1), create=True)

    with ThreadPoolExecutor(8) as writers:
        list(writers.map(count_up, range(8)))
    file = memory.files.read("count.md")
    assert (file.content, file.version) == ("40", 40)


def test_an_edit_that_cannot_be_made_writes_nothing(memory):
    with pytest.raises(NotFoundError):
        memory.files.edit("a.md", str.upper)
    memory.files.append("a.md", "text")
    with pytest.raises(TypeError, match="must return the new text"):
        memory.files.edit("a.md", lambda text: None)

    def always_overtaken(text):
        memory.files.append("a.md", "rival")
        return "mine"

    with pytest.raises(VersionConflictError):
        memory.files.edit("a.md", always_overtaken, attempts=2)
    assert memory.files.edit("a.md", lambda text: text).unchanged
    assert memory.files.read("a.md").content == "text\nrival\nrival\n"


def test_the_async_client_does_the_same(api):
    async def use():
        async with AsyncMemory("acme", url=api.url, api_key=api.key) as memory:
            assert inspect.iscoroutinefunction(memory.files.read)
            edits = [memory.files.edit("n.md", lambda text: text + "x", create=True) for _ in range(8)]
            assert (await (await asyncio.gather(*edits))[-1].wait()).status == "succeeded"
            with pytest.raises(NotFoundError):
                await memory.files.read("other.md")
            return [(file.name, file.bytes) async for file in memory.files.list()]

    assert asyncio.run(use()) == [("n.md", 8)]


def test_waiting_ends_when_no_worker_runs(workerless):
    api = workerless.workspace()
    with Memory("acme", url=api.url, api_key=api.key) as memory, pytest.raises(TaskTimeoutError, match="queued"):
        memory.files.append("a.md", "text").wait(0.1)


def test_the_url_and_key_come_from_the_environment(api, monkeypatch):
    monkeypatch.delenv("MEMFOLD_API_KEY", raising=False)
    with pytest.raises(AuthenticationError, match="MEMFOLD_API_KEY"):
        Memory("acme", url=api.url)
    with pytest.raises(InvalidRequestError, match="http://"):
        Memory("acme", url=api.url.removeprefix("http://"), api_key=api.key)
    monkeypatch.setenv("MEMFOLD_URL", api.url + "/")
    monkeypatch.setenv("MEMFOLD_API_KEY", api.key + "\r\n")
    with Memory("acme") as memory:
        assert memory.files.append("a.md", "text").version == 1
