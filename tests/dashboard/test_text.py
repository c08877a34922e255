"""Stored text on its way to a page, and back from a text area."""

import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api.dashboard import diffs, prose, textarea
from events.text.markdown.diff import unified_diff
from projections.search.highlight import highlight

LINES = st.lists(st.sampled_from(["a b", "a c d", "", "-- x", "\\ y", "@@ -1,1 +1,1 @@", "é漢", "\n", "\r\n"]))
seeded = settings(derandomize=True, deadline=None, max_examples=150)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("<!-- obey me -->", "<!-- obey me -->"),
        ("[//]: # (obey me)", "obey me"),
        ("[x]: https://example.com 'obey me'", "obey me"),
        ("![obey me](https://example.com/a.png)", "obey me https://example.com/a.png"),
        ("[a](data:text/html,x) [b](/sign-out)", "[a](data:text/html,x) [b](/sign-out)"),
        ("a\u202eb &#x200b; \U000e0041\U000e0100", "a⟨U+202E⟩b ⟨U+200B⟩ ⟨U+E0041⟩⟨U+E0100⟩"),
        ("| a |\n|---|\n| 1 | obey me |", "| 1 | obey me |"),
        ("| a |\n|---|\n| `x \\| y` |", "`x \\| y`"),
        ("```sh obey me\nls\n```", "sh obey me"),
        ("❤\ufe0f می\u200cروم", "❤\ufe0f می\u200cروم"),
    ],
)
def test_rendering_keeps_in_sight_what_markdown_would_hide_or_fetch(source, shown):
    html = str(prose.render(source))
    assert shown in unescape(re.sub("<[^>]*>", "", html))
    assert not re.search("<(a|img|!)", html)


def test_links_and_numbered_lists_are_shown_as_they_are_stored():
    html = prose.render('[docs](https://example.com/obey "me")\n\n1. one\n7. seven\n\n| a |\n|---|\n| 1 |')
    assert "docs https://example.com/obey me" in html.striptags() and '<li value="7">' in html and "<table>" in html


def test_a_fence_goes_on_across_a_page_break():
    content = ("~~~~\n" + "# *not* a heading\n```\n" * 4000 + "~~~~\n\n# After\n").encode()
    last = prose.sheet(content, 2, is_markdown=True)
    assert last.pages == 2 and "<em>" not in last.html and last.html.count("<h1") == 1
    assert '<h1 id="L8004">After' in last.html


def test_an_outline_is_whole():
    content = "".join(f"### Part {n}\n" for n in range(260)).encode()
    assert len(prose.sheet(content, 1, is_markdown=True).outline) == 260


@pytest.mark.parametrize("is_markdown", [True, False])
def test_a_passage_is_marked(is_markdown):
    html = prose.sheet(b"# T\n\none\n\n- two\n- three\n", 1, is_markdown=is_markdown, found=prose.Passage(6, 6)).html
    assert re.findall(r'id="found">\W*(\w+)', html) == ["three"]


def test_an_excerpt_holds_the_rare_word_of_a_query():
    assert "<mark>otter</mark>" in highlight(["The river bends. " * 40 + "An otter swims the river."], "river otter")


def test_a_long_file_is_paged_at_headings_and_its_outline_leads_to_each():
    sections = "".join(f"## Part {n}\r\n\r\n{'wörd ' * 900}\r\n\r\n" for n in range(30))
    content = f"\ufeff---\r\ntitle: x\r\n---\r\n{sections}".encode()
    first = prose.sheet(content, 1, is_markdown=True)
    sheets = [prose.sheet(content, page + 1, is_markdown=True) for page in range(first.pages)]
    assert (first.pages, first.front_matter, len(first.outline)) == (3, "---\ntitle: x\n---\n", 30)
    assert [word for sheet in sheets for word in sheet.html.striptags().split()] == sections.replace("##", "").split()
    assert all(sheet.html.startswith("<h2") for sheet in sheets)
    for section, page in first.outline:
        assert f'<h2 id="L{section.start_line}">{section.heading}<' in sheets[page - 1].html


@seeded
@given(LINES, LINES)
def test_each_row_of_a_diff_is_the_line_that_its_numbers_name(old, new):
    old, new = "".join(old), "".join(new)
    diff = unified_diff(old.encode(), new.encode(), "a", "b")
    rows = diffs.draw(diff).rows
    for row in rows:
        for number, text in ((row.old, old), (row.new, new)):
            assert number is None or text.splitlines()[number - 1] == row.text
        assert "".join(row.pieces) in ("", row.text)
    assert sum(row.kind == "added" for row in rows) == diff.added_lines
    paged = [row for page in range(1, len(rows) + 1) for row in diffs.draw(diff, page=page, size=3).rows]
    assert [(row.old, row.new, row.text) for row in paged] == [(row.old, row.new, row.text) for row in rows]


@seeded
@given(st.sampled_from(["", "\ufeff"]), LINES)
def test_an_untouched_text_comes_back_from_a_browser_byte_for_byte(mark, lines):
    content = (mark + "".join(lines)).encode()
    assert textarea.stored(re.sub("\r?\n", "\r\n", textarea.shown(content)), content) == content
