from concurrent.futures import ThreadPoolExecutor

import pytest

from memfold_client import (
    HistoryPrunedError,
    InvalidRequestError,
    Memory,
    MergeConflictError,
    NotFoundError,
    TooLargeError,
)


@pytest.fixture
def memory(api):
    with Memory("ann", url=api.url, api_key=api.key) as memory:
        yield memory


@pytest.fixture(params=["files", "paths"])
def file(request, memory):
    """The client's part for one kind of file, and the name and id of a file at version 1."""
    files, name = (memory.files, "a.md") if request.param == "files" else (memory.paths, "/a.md")
    return files, name, files.write(name, "one\ntwo\n", create=True).file_id


def test_stale_writers_all_land(memory, file):
    files, name, id = file
    with ThreadPoolExecutor(8) as pool:
        done = list(pool.map(lambda n: files.merge(id, f"one\ntwo\nline {n}\n", base_version=1), range(8)))
    assert sorted(one.version for one in done) == list(range(2, 10))
    assert sum(one.merged for one in done) == 7
    now = memory.history.read(name).content
    assert now == max(done, key=lambda one: one.version).content
    assert sorted(now.splitlines()[2:]) == [f"line {n}" for n in range(8)]
    assert {event.diff.added_lines for event in memory.history.list(name) if event.type == "replaced"} == {1}
    assert done[0].wait().status == "succeeded"


def test_a_conflict_gives_both_texts_and_writes_nothing(memory, file):
    files, name, id = file
    files.write(name, "theirs\ntwo\n", expected_version=1)
    with pytest.raises(MergeConflictError) as caught:
        files.merge(id, "mine\ntwo\nthree\n", base_version=1)
    error = caught.value
    assert (error.status, error.current_version, error.current_content) == (409, 2, "theirs\ntwo\n")
    assert error.details["your_content"] == "mine\ntwo\nthree\n"
    assert error.details["conflicts"] == [{"yours": "mine\n", "current": "theirs\n"}]
    assert error.marked_content == "<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> current\ntwo\nthree\n"
    assert memory.history.read(name).version == 2


def test_a_repeat_adds_nothing(file):
    files, _, id = file
    first = files.merge(id, "one\ntwo\nmine\n", base_version=1, idempotency_key="k")
    files.merge(id, "one\ntwo\ntheirs\n", base_version=1)
    again = files.merge(id, "one\ntwo\nmine\n", base_version=1, idempotency_key="k")
    assert (again.version, again.content, again.task_id) == (2, first.content, first.task_id)
    nothing = files.merge(id, "one\ntwo\n", base_version=1)
    assert (nothing.unchanged, nothing.content) == (True, "one\ntwo\nmine\ntheirs\n")


def test_it_never_reaches_a_deleted_file_or_its_namesake(memory, file):
    files, name, id = file
    files.delete(name)
    with pytest.raises(NotFoundError, match="deleted"):
        files.merge(id, "mine\n", base_version=1)
    files.delete(name, hard=True)
    files.write(name, "another\n", create=True)
    with pytest.raises(NotFoundError):
        files.merge(id, "mine\n", base_version=1)
    assert memory.history.read(name).content == "another\n"


def test_it_follows_a_move(memory):
    id = memory.paths.write("/a.md", "one\n", labels={"team": "red"}).file_id
    memory.paths.move("/a.md", "/b.md")
    memory.paths.merge(id, "one\ntwo\n", base_version=1)
    moved = memory.paths.read("/b.md")
    assert (moved.text, moved.labels, moved.file_id) == ("one\ntwo\n", {"team": "red"}, id)


def test_an_erased_base_is_refused_and_never_quoted(api, memory):
    first = memory.files.write("a.md", "secret\ntwo\n", create=True)
    memory.files.write("a.md", "clean\ntwo\n", expected_version=1)
    assert api.delete(f"/v1/documents/{first.doc_id}", params={"hard": True}).is_success
    with pytest.raises(HistoryPrunedError):
        memory.files.merge(first.file_id, "mine\ntwo\n", base_version=1)
    with pytest.raises(MergeConflictError) as caught:
        memory.files.merge(first.file_id, "mine\ntwo\n", base_content="secret\ntwo\n")
    assert "secret" not in repr(caught.value.details)
    done = memory.files.merge(first.file_id, "secret\ntwo\nmine\n", base_content="secret\ntwo\n")
    assert done.content == "clean\ntwo\nmine\n"


def test_the_merged_text_is_held_to_the_limits(memory):
    id = memory.files.write("a.md", "one\ntwo\n", create=True).file_id
    memory.files.merge(id, "one\n" + "x" * 300_000, base_version=1)
    with pytest.raises(TooLargeError, match="merged text"):
        memory.files.merge(id, "y" * 300_000 + "\none\ntwo\n", base_version=1)
    with pytest.raises(InvalidRequestError, match="empty"):
        memory.files.merge(id, "", base_version=2)
    with pytest.raises(InvalidRequestError, match="base_version"):
        memory.files.merge(id, "text")
    with pytest.raises(NotFoundError, match="Version 9"):
        memory.files.merge(id, "text", base_version=9)
