import asyncio
from datetime import UTC, datetime

import pytest

from api.fields import encode_cursor
from memfold_client import (
    AsyncMemory,
    HistoryPrunedError,
    InvalidRequestError,
    ResyncRequiredError,
    VersionConflictError,
    feed,
    history,
)
from tests.timeline.support import mark


def moment():
    return datetime.fromtimestamp(mark() / 1000, UTC)


def test_the_past_of_both_kinds_of_file_and_of_a_memory(memory, monkeypatch):
    monkeypatch.setattr(history, "PAGE_SIZE", 1)
    ann = memory.of("ann")
    ann.files.append("memory.md", "one\n", author="zoë")
    ann.paths.write("/old", "")
    [learned] = ann.add("I live in Oslo.").wait().memory_ids
    at = moment()
    ann.files.append("memory.md", "two\n")
    ann.paths.move("/old", "/new")
    ann.memories.delete(learned)

    stood = ann.history.as_of(at).items
    assert [item.name or item.path or item.content for item in stood] == [
        "[unverified] I live in Oslo.",
        "memory.md",
        "/old",
    ]
    events = list(ann.history.list(page_size=2))
    assert [event.type for event in events] == ["deleted", "moved", "appended", "learned", "created", "created"]
    assert list(ann.history.list("/new")) == [events[1], events[4]]
    assert ann.history.read("memory.md", at=events[-1].at).content == "one\n"
    assert ann.history.diff("memory.md", from_at=at).diff == events[2].diff

    restored = ann.history.restore(id=learned)
    assert restored.changed and restored.wait().status == "succeeded"
    assert [record.id for record in ann.memories.list()] == [learned]
    with pytest.raises(VersionConflictError):
        ann.history.restore("memory.md", version=1, expected_version=1)


def test_blame_fetches_every_line_of_a_long_file(workerless):
    api = workerless.workspace()
    api.put_file("long.md", "\n" * 10_000)
    api.patch_file("long.md", op="append", content="last\n")

    async def blame():
        async with AsyncMemory("acme", url=api.url, api_key=api.key) as memory:
            return (await memory.history.blame("long.md")).lines

    lines = asyncio.run(blame())
    assert [line.line for line in lines] == list(range(1, 10_002))
    assert (lines[-1].text, lines[-1].version) == ("last\n", 2)


def test_a_rollback_does_what_its_plan_showed_in_its_own_partition(memory):
    tenant, at = memory.of("ann", partition="north"), moment()
    for one in (tenant, memory.of("ann")):
        one.files.append("memory.md", "poison\n")
    plan = tenant.history.plan_rollback(at)
    assert [(change.partition, change.actions) for change in plan.changes] == [("north", ["delete"])]
    assert len(memory.of("ann").history.plan_rollback(at, all_partitions=True).changes) == 2

    done = tenant.history.roll_back(at, expected_version=plan.version)
    assert (done.changes, list(tenant.files.list())) == (plan.changes, [])
    tenant.history.roll_back(done.undo_at).wait()
    assert tenant.files.read("memory.md").content == "poison\n"


def test_errors_have_their_own_types(memory, api):
    first, _ = (memory.files.append("memory.md", text) for text in ("one", "two"))
    api.delete(f"/v1/documents/{first.doc_id}?hard=true")
    with pytest.raises(HistoryPrunedError, match="oldest version kept is 2"):
        memory.history.read("memory.md", version=1)
    with pytest.raises(ResyncRequiredError):
        memory.feed.read(encode_cursor([(api.workspace, 99, 0)]))
    with pytest.raises(InvalidRequestError, match="time zone"):
        memory.history.as_of(moment().replace(tzinfo=None))
    with pytest.raises(InvalidRequestError, match="Name the item"):
        memory.history.restore()


def test_the_feed_pages_resumes_and_follows(memory, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_SIZE", 2)
    memory.files.append("before.md", "x")
    cursor = memory.feed.now()
    for name in "abc":
        memory.files.append(name, "x")
        memory.of("other").files.append(name, "x")

    a, b, c = memory.feed.changes(cursor)
    assert [change.name for change in (a, b, c)] == ["a", "b", "c"]
    assert list(memory.feed.changes(a.cursor)) == [b, c]
    assert len(list(memory.of().feed.changes())) == 7

    following = memory.feed.changes(b.cursor, follow=True)
    assert next(following) == c
    memory.files.delete("a", hard=True)
    erased = next(following)
    assert (erased.type, erased.id) == ("erased", a.id)
