"""The vendor's examples, through its unmodified SDK. Each runs on the sync and the async client."""

import asyncio
import inspect

import pytest
from aether import AetherClient, AsyncAetherClient, AsyncMemory, Memory, VersionConflictError
from blake3 import blake3

from tests.memory_files.support import EXAMPLE, TERM, refused

NEW_TERM = "- 2026-10-10 — Net 45 for EU entities (bob, PRJ-3)"


class Blocking:
    """Calls an SDK object's methods to completion, whether or not they are coroutines."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._target, name)(*arguments, **options)
            return self._runner.run(result) if inspect.iscoroutine(result) else result

        return call


class Sdk:
    def __init__(self, api, client_class, memory_class, runner):
        self._client = client_class(base_url=api.url, api_key=api.key, max_retries=0)
        self._memory_class, self._runner = memory_class, runner

    def _scoped(self, partition, principal):
        client = self._client.partition(partition) if partition else self._client
        return client.as_principal(principal, groups=["sales"]) if principal else client

    def client(self, partition=None):
        return Blocking(self._scoped(partition, None), self._runner)

    def files(self, entity="company:acme", partition=None, principal=None):
        return Blocking(self._memory_class(entity, client=self._scoped(partition, principal)).files, self._runner)


@pytest.fixture(params=[(AetherClient, Memory), (AsyncAetherClient, AsyncMemory)], ids=["sync", "async"])
def sdk(request, api):
    with asyncio.Runner() as runner:
        made = Sdk(api, *request.param, runner)
        yield made
        made.client().close()


@pytest.fixture
def files(sdk):
    files = sdk.files()
    files.write("memory.md", EXAMPLE, create=True, author="user:alice")
    return files


def test_read_whole_by_section_as_outline_and_in_pages(files, api):
    file = files.read("memory.md")
    assert (file.content, file.version, file.bytes, file.is_current, file.op) == (EXAMPLE, 1, 122, True, "put")
    assert file.content_hash == f"blake3:{blake3(EXAMPLE.encode()).hexdigest()}"
    assert (file.entity_id, file.partition, file.author) == ("company:acme", None, "user:alice")
    assert file.principal == f"key:{api.key_id}" and file.created_at == file.updated_at

    outline = files.read("memory.md", outline=True)
    assert outline.content == ""
    assert [(s.heading, s.level, s.slug, s.start_line, s.end_line, s.bytes) for s in outline.sections] == [
        ("Acme memory", 1, "acme-memory", 1, 9, 122),
        ("Agreed terms", 2, "agreed-terms", 4, 6, 71),
        ("Exceptions", 2, "exceptions", 7, 8, 15),
        ("Notes", 2, "notes", 9, 9, 9),
    ]
    for selector in ("Agreed terms", "agreed-terms", "  AGREED   terms "):
        terms = files.read("memory.md", section=selector)
        assert (terms.content, terms.total_bytes, terms.truncated) == (f"## Agreed terms\n{TERM}\n\n", 71, False)
        assert terms.section == outline.sections[1] and terms.sections == outline.sections

    pages = [files.read("memory.md", max_bytes=60)]
    while pages[-1].next_offset is not None:
        pages.append(files.read("memory.md", offset=pages[-1].next_offset, max_bytes=60))
    assert "".join(page.content for page in pages) == EXAMPLE
    assert [(page.offset, page.truncated) for page in pages] == [(0, True), (43, True), (98, False)]
    assert files.read("memory.md", offset=122).content == ""


def test_append_section_then_versions_and_diff(files):
    result = files.append_section("memory.md", "Agreed terms", NEW_TERM, author="user:bob")
    assert (result.version, result.previous_version, result.bytes, result.section.end_line) == (2, 1, 175, 7)
    assert not (result.file_created or result.section_created or result.unchanged)

    history = files.versions("memory.md")
    assert history.current_version == 2
    assert [(v.version, v.op, v.author, v.bytes, v.is_current) for v in history.versions] == [
        (2, "append_section", "user:bob", 175, True),
        (1, "put", "user:alice", 122, False),
    ]
    assert [v.doc_id for v in files.versions("memory.md", limit=1).versions] == [result.doc_id]
    old = files.read("memory.md", version=1)
    assert (old.content, old.is_current, old.doc_id) == (EXAMPLE, False, history.versions[1].doc_id)

    diff = files.diff("memory.md", from_version=1, to_version=2)
    assert diff.diff == (
        "--- memory.md@v1\n+++ memory.md@v2\n@@ -3,6 +3,7 @@\n \n ## Agreed terms\n"
        f" {TERM}\n+{NEW_TERM}\n \n ## Exceptions\n \n"
    )
    assert (diff.added_lines, diff.removed_lines, diff.approximate, diff.truncated) == (1, 0, False, False)
    assert files.diff("memory.md") == diff
    assert f"\n-{NEW_TERM}\n" in files.diff("memory.md", from_version=2, to_version=1).diff
    assert files.diff("memory.md", from_version=2, to_version=2).diff == ""
    assert files.diff("memory.md", from_version=0, to_version=1, context=0).added_lines == 9


def test_new_section_replaced_section_and_append(files):
    made = files.append_section("memory.md", "Key decisions", "- Use Stripe for billing")
    assert (made.bytes, made.section_created) == (165, True)
    assert (made.section.start_line, made.section.end_line, made.section.bytes) == (11, 12, 42)

    files.write("memory.md", EXAMPLE, expected_version=2)
    assert files.replace_section("memory.md", "agreed-terms", "- Net 60", expected_version=3).bytes == 77
    assert files.append("memory.md", "Reviewed 2026-10-10.").section is None
    assert files.read("memory.md").content == EXAMPLE.replace(TERM, "- Net 60") + "Reviewed 2026-10-10.\n"

    nested = "## A\nown\n\n### A.1\nchild\n## B\n"
    files.write("nested.md", nested, create=True)
    files.append_section("nested.md", "A", "- x")
    assert files.read("nested.md").content == "## A\nown\n- x\n\n### A.1\nchild\n## B\n"
    files.replace_section("nested.md", "A", "new body", expected_version=2)
    assert files.read("nested.md").content == "## A\nnew body\n## B\n"
    files.replace_section("nested.md", "A", "", expected_version=3)
    assert files.read("nested.md").content == "## A\n## B\n"

    fresh = files.replace_section("fresh.md", "Plan", "- one", create=True, level=3)
    assert (fresh.file_created, fresh.section_created, fresh.previous_version) == (True, True, None)
    assert files.read("fresh.md").content == "### Plan\n- one\n"


def test_read_modify_write_and_a_callers_own_idempotency_key(files):
    current = files.read("memory.md")
    first = files.append("memory.md", "someone else", idempotency_key="crm-note-1")
    assert files.append("memory.md", "someone else", idempotency_key="crm-note-1") == first
    with pytest.raises(VersionConflictError) as conflict:
        files.write("memory.md", current.content.replace("Net 30", "Net 45"), expected_version=current.version)
    assert conflict.value.current_version == 2

    edited = files.read("memory.md").content.replace("Net 30", "Net 45")
    assert files.write("memory.md", edited, expected_version=2).version == 3
    again = files.write("memory.md", edited, expected_version=2)
    assert (again.unchanged, again.version) == (True, 3)


def test_a_repeated_heading_is_ambiguous_and_its_slug_is_not(files):
    files.write("notes.md", "# Notes\none\n# Notes\ntwo\n# notes\nthree\n", create=True)
    with refused(409, "memory_file_section_ambiguous") as caught:
        files.read("notes.md", section="notes")
    assert caught.value.body["candidates"] == [
        {"heading": "Notes", "slug": "notes", "start_line": 1},
        {"heading": "Notes", "slug": "notes-2", "start_line": 3},
        {"heading": "notes", "slug": "notes-3", "start_line": 5},
    ]
    assert files.read("notes.md", section="notes-2").content == "# Notes\ntwo\n"


def test_list_and_grep_within_and_across_entities(sdk, files):
    files.append("Zed.md", "invoices in GBP")
    sdk.files("company:zeta").append("memory.md", "pays in GBP")
    sdk.files("person:bob").append("memory.md", "paid in GBP")
    sdk.files("company:aaa", partition="eu").append("memory.md", "not in GBP")

    assert [file.name for file in files.list().files] == ["Zed.md", "memory.md"]
    assert [file.name for file in files.list(prefix="mem").files] == ["memory.md"]
    first = sdk.client().list_memory_files(entity_prefix="company:", limit=3)
    last = sdk.client().list_memory_files(entity_prefix="company:", limit=3, cursor=first.next_cursor)
    assert last.next_cursor is None
    assert [(file.partition, file.entity_id, file.name) for file in first.files + last.files] == [
        (None, "company:acme", "Zed.md"),
        (None, "company:acme", "memory.md"),
        (None, "company:zeta", "memory.md"),
        ("eu", "company:aaa", "memory.md"),
    ]

    found = files.grep(r"net\s+\d+", regex=True, ignore_case=True, files=["memory.md", "absent.md"], context=1)
    [match] = found.matches
    assert (match.line, match.section, match.section_slug, match.text) == (5, "Agreed terms", "agreed-terms", TERM)
    assert (match.before, match.after, match.version) == (["## Agreed terms"], [""], 1)
    assert (found.truncated, found.files_scanned, found.bytes_scanned) == (False, 1, 122)
    assert not files.grep("net 30").matches and not files.grep("Net", files=[]).matches

    def owners(client):
        return [match.entity_id for match in client.grep_memory_files("GBP", entity_prefix="company:").matches]

    assert owners(sdk.client()) == ["company:acme", "company:zeta", "company:aaa"]
    assert owners(sdk.client("eu")) == ["company:aaa"]


def test_soft_delete_keeps_history_and_hard_delete_starts_afresh(files):
    file_id = files.append("memory.md", "more").file_id
    with pytest.raises(VersionConflictError):
        files.delete("memory.md", expected_version=1)
    soft = files.delete("memory.md", expected_version=2)
    assert (soft.version, soft.hard, soft.versions_deleted, soft.file_id) == (2, False, 1, file_id)
    assert not files.list().files and not files.grep("Net").matches
    for call in (files.read, files.versions, files.diff, files.delete):
        with refused(404, "memory_file_not_found"):
            call("memory.md")

    again = files.append("memory.md", "anew")
    assert (again.version, again.file_id, again.file_created, again.previous_version) == (3, file_id, True, None)
    assert (files.read("memory.md").content, files.read("memory.md", version=1).content) == ("anew\n", EXAMPLE)

    files.delete("memory.md")
    assert files.delete("memory.md", hard=True).versions_deleted == 3
    with refused(404, "memory_file_not_found"):
        files.delete("memory.md", hard=True)
    fresh = files.write("memory.md", "x", create=True)
    assert fresh.version == 1 and fresh.file_id != file_id


def test_search_names_the_section_and_keeps_to_filters_and_partitions(sdk, files, api):
    written = files.append_section("memory.md", "Exceptions", "- Bob is allergic to peanuts")
    other = sdk.files("company:zeta", partition="eu/west", principal=" user:eve ").append("diet.md", "No peanuts.")
    assert (other.partition, other.principal) == ("eu/west", "user:eve")
    with refused(404, "memory_file_not_found"):
        sdk.files("company:zeta").read("diet.md")
    api.settle()

    client = sdk.client()
    [hit] = client.retrieve("what must he not eat", entity_id="company:acme")
    assert (hit.doc_id, hit.content_type, hit.memory_file.version) == (written.doc_id, "text/markdown", 2)
    assert hit.tags == ["kind:memory_file", "memfile:memory.md"] and hit.content == files.read("memory.md").content
    assert "peanuts" in files.read(hit.memory_file.name, section=hit.memory_file.section_slug).content
    assert 0 < hit.score <= 100

    def names(client, **filters):
        return sorted(hit.memory_file.name for hit in client.search("peanuts", **filters))

    assert names(client) == names(client, last_n_days=1) == ["diet.md", "memory.md"]
    assert names(sdk.client("eu/west")) == names(client, tags=["memfile:diet.md"]) == ["diet.md"]
    assert names(client, any_tags=["memfile:diet.md", "other"]) == names(client, since=other.updated_at) == ["diet.md"]
    assert names(client, until=written.updated_at) == ["memory.md"]
    for nothing in ({"content_types": ["text/plain"]}, {"sources": ["crm"]}, {"filter": {"a": 1}}, {"max_distance": 0}):
        assert names(client, **nothing) == []
    assert [hit.doc_id for hit in client.search("Bob", k=1, recency_weight=1, half_life_days=0.001)] == [other.doc_id]
    assert sdk.client("eu/west").verify_isolation("peanuts").ok

    files.delete("memory.md")
    assert names(client) == ["diet.md"]
