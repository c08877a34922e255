import pytest

from memfold_client import ConflictError, InvalidRequestError, NotFoundError, VersionConflictError


@pytest.fixture
def paths(memory):
    return memory.of("alice").paths


def test_files_are_written_moved_listed_and_deleted(paths, memory, monkeypatch):
    monkeypatch.setattr("memfold_client.paths.PAGE_SIZE", 2)
    text = "\ufeffI live in Zürich.\r\n\0"
    written = paths.write("/notes/my 笔记.md", text, labels={"channel": "test"})
    assert (written.created, written.version, written.wait().status) == (True, 1, "succeeded")
    for number in range(3):
        paths.write(f"/notes/{number}", "")
    assert paths.move("/notes", "/kept").moved == 4
    file = paths.read("/kept/my 笔记.md")
    assert (file.text, file.labels) == (text, {"channel": "test"})
    assert [file.path for file in paths.list("/kept/")] == ["/kept/0", "/kept/1", "/kept/2", "/kept/my 笔记.md"]
    assert list(memory.of("bob").paths.list()) == []
    with pytest.raises(ConflictError):
        paths.move("/kept/0", "/kept/1")
    paths.delete("/kept/0").wait()
    assert paths.delete_prefix("/") == 3


def test_refusals_are_typed_and_carry_the_request_id(paths, memory):
    paths.write("/a", "one")
    with pytest.raises(VersionConflictError) as conflict:
        paths.write("/a", "two", create=True)
    assert conflict.value.current_version == 1 and conflict.value.request_id
    with pytest.raises(NotFoundError):
        paths.read("/b")
    with pytest.raises(InvalidRequestError, match="partition from the key"):
        memory.of("alice", partition="eu").paths.read("/a")


def test_an_edit_starts_again_when_a_rival_wrote_the_same_text(paths):
    rivals = ["1", "2"]

    def count_up(text):
        if rivals:
            paths.write("/count", rivals.pop(0))
        return str(int(text or 0) + 1)

    assert paths.edit("/count", count_up, create=True).version == 3
    assert paths.read("/count").text == "3"
