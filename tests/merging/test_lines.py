import random

import pytest

from events.text.merge import merge

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        (b"a\nb\n", b"A\nb\n", b"a\nB\n", b"A\nB\n"),
        (b"a\n", b"a\nours\n", b"a\ntheirs\n", b"a\ntheirs\nours\n"),
        (b"a", b"a\nours", b"a\ntheirs", b"a\ntheirs\nours"),
        (b"a\r\nb", b"a\r\nB", b"a\r\nb\r\nc\r\n", b"a\r\nB\r\nc\r\n"),
        (b"", b"ours", b"theirs", b"theirs\nours"),
        (b"a\n", b"a\n\n## One\n", b"a\n\n## Two\n", b"a\n\n## Two\n\n## One\n"),
        (b"a\n", b"a\nsame\n", b"a\nsame\nmore\n", b"a\nsame\nmore\n"),
        (b"5\nx\n", b"6\nx\n", b"6\nx\ny\n", b"6\nx\ny\n"),
        (b"a\nb\nc\nd\n", b"c\nd\n", b"a\nd\n", b"d\n"),
        (b"a\nb\n", b"a\n", b"a\nb\nc\n", b"a\nc\n"),
        (b"a\nb\n", b"new\na\nb\n", b"A\nb\n", b"new\nA\nb\n"),
        (b"a\nb\n", BOM + b"a\r\nb\r\n", b"A\nb\nc\n", BOM + b"A\nb\r\nc\n"),
        (BOM + b"a\n", BOM + b"top\na\n", BOM + b"a\nend\n", BOM + b"top\na\nend\n"),
        ("я\u2028x\nb\n".encode(), "я\u2028x\nB\n".encode(), "Я\u2028x\nb\n".encode(), "Я\u2028x\nB\n".encode()),
    ],
)
def test_changes_that_do_not_overlap_both_land(base, ours, theirs, expected):
    merged = merge(base, ours, theirs)
    assert (merged.content, merged.conflicts) == (expected, [])


@pytest.mark.parametrize(
    ("ours", "theirs", "marked"),
    [
        (b"a\nX\nc\n", b"a\nY\nc\nd\n", b"a\n<<<<<<< yours\nX\n=======\nY\n>>>>>>> current\nc\nd\n"),
        (b"a\nc\n", b"a\nY\nc\n", b"a\n<<<<<<< yours\n=======\nY\n>>>>>>> current\nc\n"),
        (b"a\nb\nnew\nc\n", b"a\n", b"a\n<<<<<<< yours\nb\nnew\nc\n=======\n>>>>>>> current\n"),
    ],
)
def test_overlapping_changes_conflict(ours, theirs, marked):
    merged = merge(b"a\nb\nc\n", ours, theirs)
    assert (merged.content, len(merged.conflicts)) == (marked, 1)


def edited(rng, lines, name):
    lines = list(lines)
    for number in range(rng.randint(0, 4)):
        at = rng.choice([len(lines), rng.randint(0, len(lines))])
        added = [b"%b %d.%d\n" % (name, number, n) for n in range(rng.randint(0, 3))]
        lines[at : at + rng.choice([0, 0, 1, 3])] = added + rng.choice([[], [], [b"\n"], [b"- same\n"]])
    return lines


def test_no_added_line_is_lost_and_untouched_bytes_survive():
    clean = 0
    for seed in range(1500):
        rng = random.Random(seed)
        kinds = [b"base %d\n", b"base %d\r\n", "строка %d \t\n".encode(), b"\0\x0c%d\rx\n"]
        base = [rng.choice([rng.choice(kinds) % n] * 3 + [b"\n", b"- same\n"]) for n in range(rng.randint(0, 14))]
        ours, theirs = edited(rng, base, b"ours"), edited(rng, base, b"theirs")
        merged = merge(*map(b"".join, (base, ours, theirs)))
        result = [line + b"\n" for line in merged.content.split(b"\n")[:-1]]
        for side, name in ((ours, b"ours"), (theirs, b"theirs")):
            assert [line for line in result if name + b" " in line] == [line for line in side if name in line], seed
        if merged.conflicts:
            continue
        clean += 1
        assert set(result) <= {*ours, *theirs}, seed
        if len(set(base)) == len(base) and not {b"\n", b"- same\n"} & set(base):
            kept = [line for line in base if line in ours and line in theirs]
            assert [line for line in result if line in base] == kept, seed
    assert 750 < clean < 1450
