from hypothesis import given, settings
from hypothesis import strategies as st

from events.text.splice import Splice

contents = st.text("ab\n\x00éè").map(str.encode)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(contents, contents, contents, contents)
def test_between_is_the_smallest_splice_from_old_to_new(head, removed, added, tail):
    old, new = head + removed + tail, head + added + tail
    splice = Splice.between(old, new)
    assert splice.apply(old) == new
    replaced = old[splice.offset : splice.offset + splice.length]
    assert splice.offset >= len(head)
    assert len(replaced) <= len(removed)
    if replaced and splice.data:
        assert replaced[0] != splice.data[0]
        assert replaced[-1] != splice.data[-1]
