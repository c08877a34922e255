from codecs import BOM_UTF8

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from events.errors import AmbiguousSection, Invalid, SectionNotFound
from events.text.markdown.edits import append, append_section, replace_section
from events.text.markdown.outline import Outline

NESTED = b"## A\nown\n\n### A.1\nchild\n## B\n"
both_operations = pytest.mark.parametrize("operation", [append_section, replace_section])


def run(operation, content, selector, text, level=2, create=True):
    """The new content, the edited section in it, and whether that was created."""
    edit = operation(content, Outline.of(content), selector, text, level=level, create=create)
    edited = edit.splice.apply(content)
    section = Outline.of(edited).at(edit.heading_offset)
    assert section.start == edit.heading_offset
    return edited, section, edit.section_created


def test_the_example_append_under_a_heading(acme):
    entry = "- 2026-10-10 — Net 45 for EU entities (bob, PRJ-3)".encode()
    edited, section, created = run(append_section, acme, "Agreed terms", entry)
    assert edited == acme.replace(b"ISS-12)\n", b"ISS-12)\n" + entry + b"\n")
    assert (len(edited), section.slug, created) == (175, "agreed-terms", False)


def test_the_example_new_section(acme):
    edited, section, created = run(append_section, acme, "Key decisions", b"- Use Stripe for billing")
    assert edited == acme + b"\n## Key decisions\n- Use Stripe for billing\n"
    assert (len(edited), section.start_line, section.end_line, created) == (165, 11, 12, True)
    assert section.describe()["bytes"] == 42


def test_the_example_replacement(acme):
    edited, _, _ = run(replace_section, acme, "agreed-terms", b"- Net 60")
    assert len(edited) == 77
    assert b"## Agreed terms\n- Net 60\n\n## Exceptions" in edited


@pytest.mark.parametrize(
    ("content", "text", "expected"),
    [
        (b"", b"x", b"x\n"),
        (b"a", b"x\n", b"a\nx\n"),
        (b"a\n\n", b" ", b"a\n\n \n"),
        (b"a\r\nb", b"x\ny", b"a\r\nb\r\nx\r\ny\r\n"),
        (b"a\r\nb\r", b"x", b"a\r\nb\r\nx\r\n"),
        (b"a\n", b"x\r\ny\r\n", b"a\nx\ny\n"),
        (b"", b"x\r\ny", b"x\r\ny\r\n"),
        (b"", BOM_UTF8 + b"\x00", BOM_UTF8 + b"\x00\n"),
        (BOM_UTF8, b"x", BOM_UTF8 + b"x\n"),
        (b"a\n", BOM_UTF8 + b"# B", b"a\n# B\n"),
    ],
)
def test_append(content, text, expected):
    edit = append(content, text)
    assert (edit.splice.apply(content), edit.heading_offset, edit.section_created) == (expected, None, False)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("mark", [b"", BOM_UTF8])
@pytest.mark.parametrize(
    ("operation", "content", "text", "expected"),
    [
        (append_section, NESTED, b"- x", b"## A\nown\n- x\n\n### A.1\nchild\n## B\n"),
        (append_section, b"# A\nKeep.\n## B\n", b"- x", b"# A\nKeep.\n- x\n## B\n"),
        (append_section, b"# A\n \n\n# B\n", b"x\ny", b"# A\nx\ny\n \n\n# B\n"),
        (append_section, b"# A\nend  \n\t", b"x", b"# A\nend  \nx\n\t"),
        (append_section, b"\n# A", b"x", b"\n# A\nx\n"),
        (append_section, b"---\n# A\n---\n", b"x", b"---\n# A\n---\n\n## A\nx\n"),
        (append_section, b"a\nb", b"x", b"a\nb\n\n## A\nx\n"),
        (append_section, b"a\n\n", b"x", b"a\n\n## A\nx\n"),
        (replace_section, NESTED, b"new body", b"## A\nnew body\n## B\n"),
        (replace_section, b"# A\n\nold\n\n\n# B\n", b"", b"# A\n\n\n# B\n"),
        (replace_section, b"# A\nold", b"new", b"# A\nnew\n"),
        (replace_section, b"\n# A", b"", b"\n# A"),
        (replace_section, b"a\n", b"", b"a\n\n## A\n"),
    ],
)
def test_section_edits(operation, content, text, expected, mark, ending):
    edited, section, _ = run(operation, mark + content.replace(b"\n", ending), "A", text)
    assert (edited, section.heading) == (mark + expected.replace(b"\n", ending), "A")


@both_operations
def test_a_new_file_starts_with_its_heading(operation):
    assert run(operation, b"", " A ", b"x", level=3)[0] == b"### A\nx\n"


@both_operations
def test_part_of_a_heading_does_not_select_it(operation):
    content = b"## Open items #urgent\nkeep\n"
    edited, _, created = run(operation, content, "Open items", b"x")
    assert (edited, created) == (content + b"\n## Open items\nx\n", True)
    with pytest.raises(SectionNotFound):
        run(operation, content, "Open items", b"x", create=False)


@both_operations
def test_an_ambiguous_selector_creates_nothing(operation):
    with pytest.raises(AmbiguousSection):
        run(operation, b"# A\n# a\n", "A", b"x")


@both_operations
@pytest.mark.parametrize(
    ("content", "selector", "text", "level", "cause"),
    [
        (b"```\ncode\n", "A", b"x", 2, "unclosed code fence"),
        (b"---\n", "A", b"x\n---", 2, "front matter"),
        (b"---\n# A\n", "A", b"...", 2, "front matter"),
        (b"#\n", " \n", b"x", 2, "blank"),
        (b"", "hi \ud83d", b"x", 2, "surrogate"),
        (b"", "A", b"x", 7, "level"),
    ],
)
def test_a_heading_that_could_not_be_found_again_is_refused(operation, content, selector, text, level, cause):
    with pytest.raises(Invalid, match=cause):
        run(operation, content, selector, text, level=level)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.text("# \t\r\n\x00\x1c\x85\xa0\u2028\ufeff\\`-İΣa", min_size=1).filter(str.strip),
    st.sampled_from([b"", b"text", b"- item\n  ```\n", b"> quote\r\n", b"<!--\n", b"---\n"]),
)
def test_blind_appends_share_one_heading_whatever_the_selector(selector, content):
    once, _, created = run(append_section, content, selector, b"one")
    twice, section, created_again = run(append_section, once, selector, b"two")
    assert (created, created_again) == (True, False)
    assert twice.startswith(content)
    assert Outline.of(twice).sections == (section,)
    assert twice[section.body_start :].split() == [b"one", b"two"]


@pytest.mark.parametrize(
    ("content", "selector", "expected"),
    [
        (b"## Notes\n", "## Notes", b"## Notes\nnew\n"),
        (b"### Notes\n", "# Notes", b"### Notes\nnew\n"),
        (b"# Notes\n## Notes\n", "## Notes", b"# Notes\n## Notes\nnew\n"),
        (b"## # of users\n## of users\n", "# of users", b"## # of users\nnew\n## of users\n"),
        (b"", "### Notes", b"### Notes\nnew\n"),
        (b"", "#tag", b"## #tag\nnew\n"),
    ],
)
def test_a_selector_may_be_written_as_a_heading(content, selector, expected):
    assert run(append_section, content, selector, b"new")[0] == expected
