import random

import pytest

from events.text.splice import Splice
from events.text.unwriting import Unwriting

GOOD, BAD = True, False


def undone(start, *writes):
    text = Unwriting(start)
    for stays, content in writes:
        text.apply(Splice.between(start, content), stays=stays)
        start = content
    return text.result()


@pytest.mark.parametrize(
    ("start", "bad", "good", "expected", "left"),
    [
        (b"a", b"a\nx\n", b"a\nx\ng\r\n", b"a\ng\r\n", []),
        (b"a\n", b"a\nx\ny\n", b"a\nx\ng\ny\n", b"a\ng\n", []),
        (b"a\nb\n", b"a\n", b"a\ng\n", b"a\nb\ng\n", []),
        (b"a\nb\n", b"x\ny\n", b"x\ng\ny\n", b"a\nb\ng\n", []),
        (b"a\nb\n", b"a\r\nb\r\n", b"a\r\nb\r\ng\r\n", b"a\nb\ng\r\n", []),
        (b"a\nb\nc\n", b"a\n", b"a\nb\n", b"a\nb\nc\n", []),
        (b"a\n", b"a\nx\ny\n", b"a\ny\n", b"a\n", []),
        (b"a\n", b"a\nx\ny\nz\n", b"a\nx\nY!\nz\n", b"a\nY!\n", [b"Y!\n"]),
        (b"80\n-\n", b"81\n-\nx\n", b"82\n-\nx\n", b"82\n-\n", [b"82\n"]),
    ],
)
def test_one_bad_write_and_then_a_good_one(start, bad, good, expected, left):
    assert undone(start, (BAD, bad), (GOOD, good)) == (expected, left)


def test_a_line_is_not_mistaken_for_its_twin():
    assert undone(b"", (BAD, b"ok\n"), (GOOD, b"z\nok\n"), (GOOD, b"ok\nz\nok\n"))[0] == b"ok\nz\n"
    assert undone(b"", (BAD, b"ok\n"), (BAD, b""), (GOOD, b"ok\n"))[0] == b"ok\n"


def test_interleaved_lines_stay_byte_for_byte():
    for seed in range(300):
        rng = random.Random(seed)
        lines = [b"first %d\n" % n for n in range(rng.randint(0, 6))]
        start, writes, good, lost = b"".join(lines), [], list(lines), False
        for number in range(rng.randint(1, 14)):
            stays, at = rng.random() < 0.5, rng.randint(0, len(lines))
            new = rng.choice([b"%d\r\n", "строка %d \t\n".encode(), b"- %d\n"]) % number
            removes = 0 if stays else rng.choice([0, 0, 1, 2])
            lost |= any(line in good for line in lines[at : at + removes])
            lines[at : at + removes] = [new] if stays or rng.random() < 0.7 else []
            good += [new] * stays
            writes.append((stays, b"".join(lines)))
        content, left = undone(start, *writes)
        assert (sorted(content.splitlines(keepends=True)), left) == (sorted(good), []), seed
        assert lost or content == b"".join(line for line in lines if line in good), seed
        assert undone(start, *writes, (GOOD, content))[0] == content, seed  # a second undo has nothing to do
