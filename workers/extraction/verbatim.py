"""The default extractor: keeps what was said, in the words it was said in, with no language model."""

import re
from collections.abc import Collection, Iterator, Sequence

from workers.extraction import wording
from workers.extraction.blocks import Block, read_blocks
from workers.extraction.model import Statement, Turn
from workers.extraction.splitting import (
    LIMIT,
    bounded,
    clean,
    cut_at,
    message_pieces,
    sentence_ends,
    sentences,
)

_LONGEST_ANSWER = 60
_LONGEST_QUESTION = 300
_LONGEST_WRAPPED_LINE = 200
_MOST_LINES = 40  # a longer block is a log or a list without bullets

_FIRST_PERSON_SENTENCE = re.compile(r"(?:I|my|we|our)(?:['’]\w+ | \S+ )(?!(?:not|it|that|too)\b)\S", re.I)
_CONTENT = re.compile(r"[^\s!-/:-@\[-`{-~]")  # anything but white space and ASCII punctuation


def from_turns(turns: Sequence[Turn], *, roles: Collection[str]) -> list[Statement]:
    """The statements of the turns whose role is in `roles`, in order. Repeats stay: each is a support."""
    statements = []
    for index, turn in enumerate(turns):
        if turn.role not in roles:
            continue
        pieces = message_pieces(turn.text)
        if index and len(pieces) == 1 and (answer := _as_answer(pieces[0], turn, turns[index - 1])):
            statements.append(answer)
        else:
            statements += [_statement(piece, piece, turn.key) for piece in pieces if not wording.is_filler(piece)]
    return statements


def from_note(text: str) -> list[Statement]:
    """The statements of a markdown or plain note, each once. An edit changes only those that it touches."""
    quotes: dict[str, str] = {}
    for block in read_blocks(clean(text)):
        for span in _spans(block):
            if _CONTENT.search(quote := span.strip()):
                quotes.setdefault(_in_context(quote, block), quote)
    return [_statement(words, quote) for words, quote in quotes.items()]


def _statement(text: str, quote: str, *turns: str) -> Statement:
    return Statement(text, wording.category_of(text), wording.confidence_of(quote), turns, quote)


def _as_answer(reply: str, turn: Turn, previous: Turn) -> Statement | None:
    """A reply too short to stand alone, behind the question that it answers."""
    if (previous.role, previous.speaker) == (turn.role, turn.speaker) or not _is_short_answer(reply):
        return None
    asked = [span.strip() for span in sentences(clean(previous.text)[-LIMIT:])]
    question = " ".join(filter(wording.is_question, asked))[-_LONGEST_QUESTION:]
    if not question:
        return None
    text = f"{question} — {reply}"
    confidence = wording.confidence_of(text, wording.ANSWERED)
    return Statement(text, wording.category_of(text), confidence, (turn.key, previous.key), reply)


def _is_short_answer(reply: str) -> bool:
    if len(reply) > _LONGEST_ANSWER or wording.is_courtesy(reply) or wording.is_question(reply):
        return False
    if wording.opens_with_yes_or_no(reply):
        return True
    return len(reply.split()) <= 5 and not _FIRST_PERSON_SENTENCE.match(reply)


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
    return bool(_FIRST_PERSON_SENTENCE.match(quote)) and not any(map(str.isdigit, heading))
