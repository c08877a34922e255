"""`memory.files` does the same with a name and with a path."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from memfold_client import InvalidRequestError, Memory, NotFoundError, TooLargeError, VersionConflictError

NOTES = "# Acme\r\n\r\n## Terms\r\n- Net 30\r\n\r\n## Люди\r\n- Zoë\r\n"
either = pytest.mark.parametrize("name", ["notes.md", "/team/Мои заметки.md"])


@either
def test_every_operation(memory, name):
    files = memory.files
    made = files.write(name, NOTES, create=True, author="ann")
    assert (made.name, made.entity_id, made.file_created, made.previous_version) == (name, "company:acme", True, None)
    added = files.append_section(name, "## Terms", "- In euros", idempotency_key="once")
    assert (added.version, added.section.slug, added.section_created) == (2, "terms", False)
    assert files.append_section(name, "## Terms", "- In euros", idempotency_key="once").task_id == added.task_id
    assert files.append_section(name, "### Later", "- Soon").section.level == 3
    with pytest.raises(VersionConflictError) as stale:
        files.replace_section(name, "люди", "- Ben", expected_version=1)
    assert stale.value.current_version == 3
    files.replace_section(name, "люди", "- Ben", expected_version=3)
    files.edit(name, lambda text: text.replace("Net 30", "Net 45"))

    assert files.read(name, section="terms").content == "## Terms\r\n- Net 45\r\n- In euros\r\n\r\n"
    assert [section.heading for section in files.read(name, outline=True).sections] == ["Acme", "Terms", "Люди"]
    first = files.read(name, version=1, max_bytes=10)
    assert (first.content, first.next_offset, first.is_current, first.author) == (NOTES[:10], 10, False, "ann")
    assert [one.op for one in files.versions(name)][:2] == ["put", "replace_section"]
    change = files.diff(name)
    assert (change.from_version, change.added_lines) == (4, 1) and "+- Net 45" in change.diff
    for found in (files.grep("net", ignore_case=True, paths=True), files.grep("Net", files=[name])):
        assert [(match.name, match.line, match.section) for match in found.matches] == [(name, 4, "Terms")]
    assert [(file.name, file.file_id) for file in files.list(paths=True)] == [(name, made.file_id)]

    with pytest.raises(VersionConflictError):
        files.delete(name, expected_version=1)
    assert files.delete(name).version == 5
    for call in (files.read, files.delete):
        with pytest.raises(NotFoundError):
            call(name)
    assert files.delete(name, hard=True).versions_deleted >= 5


def test_path_files_are_listed_and_grepped_only_when_asked_for(memory):
    for name in ("a.md", "/b.md", "/c/d.md"):
        memory.files.append(name, "needle")
    assert [file.name for file in memory.files.list()] == ["a.md"]
    assert [file.name for file in memory.files.list("/c/")] == ["/c/d.md"]
    assert [file.name for file in memory.files.list(paths=True)] == ["/b.md", "/c/d.md", "a.md"]
    assert [match.name for match in memory.files.grep("needle").matches] == ["a.md"]


def test_appends_to_a_path_file_all_land_are_learned_and_keep_its_labels(memory, api):
    memory.paths.write("/log.md", "", labels={"team": "red"})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: memory.files.append("/log.md", f"- Crate {number} holds figs."), range(16)))
    file = memory.paths.read("/log.md")
    assert (len(set(file.text.splitlines())), file.labels) == (16, {"team": "red"})
    api.settle()
    assert api.get("/v1/memories", params={"entity_id": "company:acme"}).json()["total"] == 16


def test_an_append_is_held_to_a_path_files_length(workerless):
    api = workerless.workspace()
    with Memory("ann", url=api.url, api_key=api.key) as memory:
        memory.files.write("/long", "é" * 1_999_997 + "\n", create=True)
        memory.files.append("/long", "é")
        with pytest.raises(TooLargeError, match="2,000,000 characters"):
            memory.files.append("/long", "é")
        with pytest.raises(InvalidRequestError, match="title"):
            memory.files.write("/titled", "text", create=True, title="A title")
        memory.files.delete("/long", hard=True)


@pytest.mark.parametrize("user", ["ana@example.com", "agent:main:main", "Ана & co/1"])
def test_any_subject_has_path_files(memory, api, user):
    own = memory.of(user)
    own.paths.write("/memories/a.md", "Hers")
    own.paths.move("/memories", "/kept")
    assert [file.path for file in own.paths.list()] == ["/kept/a.md"]
    assert own.files.read("/kept/a.md").content == "Hers"
    assert list(memory.paths.list()) == []
    assert api.get("/v1/files", params={"space": user, "prefix": "/"}).json()["error"]["code"] == "bad_space"
    assert api.get("/v1/files", params={"space": "a", "entity_id": user, "prefix": "/"}).status_code == 422
    assert api.v2("subjects/erase", user_id=user)["erased"]["path_file"] == 1


def test_a_multi_tenant_key_that_names_no_partition_reaches_no_tenants_path_files(api, server):
    api.v2("files/write", entity_id="ann", partition="eu", name="/a.md", content="needle", create=True)
    tenants = server.key(api.workspace, multi_tenant=True)
    assert tenants.v2("files/list", kinds=["path_file"])["items"] == []
    assert tenants.post("/api/v2/files/grep", json={"pattern": "needle"}).status_code == 400
    assert len(tenants.v2("files/grep", pattern="needle", partition="eu")["matches"]) == 1
