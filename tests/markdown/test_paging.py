import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from events.errors import Invalid
from events.text.markdown.paging import Page, page

TEXT = "ab\ncd\né😀".encode()


@pytest.mark.parametrize(
    ("offset", "max_bytes", "text", "next_offset"),
    [
        (0, None, "ab\ncd\né😀", None),
        (0, 12, "ab\ncd\né😀", None),
        (0, 11, "ab\ncd\n", 6),
        (0, 5, "ab\n", 3),
        (0, 2, "ab", 2),
        (6, 5, "é", 8),
        (6, 1, "é", 8),
        (8, 1, "😀", None),
        (12, 1, "", None),
    ],
)
def test_where_a_page_ends(offset, max_bytes, text, next_offset):
    assert page(TEXT, offset, max_bytes) == Page(text, offset, next_offset, 12, next_offset is not None)


@pytest.mark.parametrize(
    ("offset", "max_bytes", "cause"),
    [(-1, None, "offset"), (13, None, "12 bytes"), (7, None, "UTF-8"), (0, 0, "max_bytes")],
)
def test_a_bad_range_is_refused(offset, max_bytes, cause):
    with pytest.raises(Invalid, match=cause):
        page(TEXT, offset, max_bytes)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text("a\n\r\x00é今😀\ufeff"), st.integers(1, 12))
def test_pages_add_up_to_the_whole(text, max_bytes):
    pages = [page(text.encode(), 0, max_bytes)]
    while pages[-1].truncated:
        assert pages[-1].text.endswith("\n") or "\n" not in pages[-1].text
        pages.append(page(text.encode(), pages[-1].next_offset, max_bytes))
    assert "".join(each.text for each in pages) == text
    assert all(len(each.text.encode()) <= max_bytes or len(each.text) == 1 for each in pages)
