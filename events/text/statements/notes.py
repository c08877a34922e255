"""The statements of a markdown or plain note."""

import re
from collections.abc import Iterator

from events.text.statements.blocks import Block, read_blocks
from events.text.statements.splitting import LIMIT, bounded, clean, cut_at, sentence_ends, worth_learning

_LONGEST_WRAPPED_LINE = 200
_MOST_LINES = 40  # a longer block is a log or a list without bullets

FIRST_PERSON_SENTENCE = re.compile(r"(?:I|my|we|our)(?:['’]\w+ | \S+ )(?!(?:not|it|that|too)\b)\S", re.I)
_CONTENT = re.compile(r"[^\s!-/:-@\[-`{-~]")  # anything but white space and ASCII punctuation


def statements_of(text: str) -> dict[str, str]:
    """Each statement once, and the words it was taken from. An edit changes only those that it touches."""
    return _statements(worth_learning(text))


def statements_with_pastes(text: str) -> dict[str, str]:
    """As version 0.1 cut a note, blobs and logs included. Facts that it learned still rest on these."""
    return _statements(clean(text))


def _statements(text: str) -> dict[str, str]:
    quotes: dict[str, str] = {}
    for block in read_blocks(text):
        for span in _spans(block):
            if _CONTENT.search(quote := span.strip()):
                quotes.setdefault(_in_context(quote, block), quote)
    return quotes


def _spans(block: Block) -> Iterator[str]:
    if len(block.lines) > _MOST_LINES:
        # No grouping of lines is both bounded and unmoved by edits to its neighbours.
        for line in block.lines:
            yield from _prose([line])
    elif block.is_code:
        yield from _code(block.lines)
    else:
        yield from _prose(block.lines)


def _prose(lines: list[str]) -> Iterator[str]:
    text = "\n".join(lines)
    if len(text) <= LIMIT:
        yield text
        return
    cuts, offset = [], 0
    for line in lines:
        ends = sentence_ends(line)
        # With one cut at most, a wrapped line is part of two statements at most.
        cuts += [offset + end for end in (ends if len(line) > _LONGEST_WRAPPED_LINE else ends[-1:])]
        offset += len(line) + 1
    for sentence in cut_at(text, cuts):
        if len(sentence) <= LIMIT:
            yield sentence
        else:
            for line in sentence.split("\n"):
                yield from bounded(line)


def _code(lines: list[str]) -> Iterator[str]:
    """Halved by count of lines until it fits, so that a line's new length moves no other cut."""
    text = "\n".join(lines)
    if len(text) <= LIMIT or len(lines) == 1:
        yield from bounded(text)
    else:
        yield from _code(lines[: len(lines) // 2])
        yield from _code(lines[len(lines) // 2 :])


def _in_context(quote: str, block: Block) -> str:
    """`quote` behind its heading and label, unless it makes sense without them."""
    heading = block.heading.text
    if heading and _stands_without(heading, quote):
        heading = ""
    return ": ".join(filter(None, (heading, block.label, quote)))


def _stands_without(heading: str, quote: str) -> bool:
    if f" {heading.lower()} " in f" {quote.lower()} ":
        return True
    # A heading with a number in it is often the date of what the writer tells.
    return bool(FIRST_PERSON_SENTENCE.match(quote)) and not any(map(str.isdigit, heading))
