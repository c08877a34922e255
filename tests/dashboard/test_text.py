"""Stored text on its way to a page, and back from a text area."""

import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api.dashboard import diffs, prose, textarea
from events.text.markdown.diff import unified_diff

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
        ("❤\ufe0f می\u200cروم", "❤\ufe0f می\u200cروم"),
    ],
)
def test_rendering_keeps_in_sight_what_markdown_would_hide_or_fetch(source, shown):
    html = str(prose.render(source))
    assert shown in unescape(re.sub("<[^>]*>", "", html))
    assert not re.search("<(a|img|!)", html)


def test_a_long_file_is_paged_at_headings_and_its_outline_leads_to_each():
    sections = "".join(f"## Part {n}\r\n\r\n{'wörd ' * 900}\r\n\r\n" for n in range(30))
    content = f"\ufeff---\r\ntitle: x\r\n---\r\n{sections}".encode()
    first = prose.sheet(content, 1, is_markdown=True)
    sheets = [prose.sheet(content, page + 1, is_markdown=True) for page in range(first.pages)]
    assert (first.pages, first.front_matter, len(first.outline)) == (3, "---\r\ntitle: x\r\n---\r\n", 30)
    assert "".join(sheet.text for sheet in sheets) == sections and all(s.text.startswith("## ") for s in sheets)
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
