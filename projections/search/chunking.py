"""Cuts an entry into passages that fit the model and stay put when the text around them changes.

Whether a passage ends after a paragraph or list item depends on that block's own hash, never on its
offset. An edit therefore adds or removes one boundary at most, and two passages at most are new. Only
a run of blocks that outgrows the model is cut by size, and that cut stays inside the run.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from blake3 import blake3

from events.text.blobs import around_blobs
from events.text.markdown.headings import body_start
from events.text.markdown.lines import text_start
from events.text.markdown.outline import Outline
from projections.search.embedding import Embedder
from projections.search.entries import Entry, Passage, with_context

MAX_TOKENS = 256
"""A longer passage blurs its vector, even where the model would take it."""
_PASSAGES_PER_LIMIT = 3.5
_MARKER_TOKENS = 16
_MAX_CHARACTERS_PER_TOKEN = 12

_ESTIMATED_TOKEN = re.compile(r"[A-Za-z]{1,4}|[0-9]{1,2}|\S")
_WORD = re.compile(r"\w")
_BLANK = " \t\r\n\ufeff"
_BODY_ONLY = re.compile(rb"---\r?\nindex: body\r?\n")  # front matter that opens so is data, and is not searched
# Where a block may end, from the best place to the worst.
_BREAKS = (
    re.compile(r"\n(?:[ \t\r]*+\n)++|\n(?=[ \t]*+(?:[-*+|]|[0-9]{1,9}[.)])[ \t])"),
    re.compile(r"[.!?…؟।][\"'”’)]?\s+|[。！？]"),
    re.compile(r"\n"),
    re.compile(r"\s+|[，、；]"),
    re.compile(r".{16}", re.DOTALL),
    re.compile(r".", re.DOTALL),
)


class _Block(NamedTuple):
    text: str
    draw: float
    """A number from 0 to 1 that the block's words decide."""
    tokens: int


def estimate_tokens(text: str) -> int:
    """More than a model is likely to count."""
    return len(_ESTIMATED_TOKEN.findall(text))


def passages(entry: Entry, embedder: Embedder | None) -> list[Passage]:
    cutter = _Cutter(embedder)
    short = cutter.fits("", entry.text)
    found: list[Passage] = []
    for offset, context, body in _readable(entry):
        context = cutter.shorten(context)
        for piece in [body] if short and cutter.fits(context, body) else cutter.cut(context, body):
            if piece.strip().strip(_BLANK):
                indent = piece[: len(piece) - len(piece.lstrip(_BLANK))]
                opening = not found or found[-1].context != context
                found.append(Passage(piece.strip(_BLANK), offset + len(indent.encode()), context, opening))
            offset += len(piece.encode())
    return found


def _readable(entry: Entry) -> Iterator[tuple[int, str, str]]:
    """The sections, parted where they have blobs and without them."""
    for offset, context, body in _sections(entry):
        read = 0
        for start, part in around_blobs(body):
            offset += len(body[read:start].encode())
            read = start
            if part == body or _WORD.search(part):
                yield offset, context, part


def _sections(entry: Entry) -> Iterator[tuple[int, str, str]]:
    """The byte offset, context and own text of each section."""
    if not entry.markdown:
        yield 0, entry.hints, entry.text
        return
    content = entry.text.encode()
    outline = Outline.of(content)
    first = body_start(content) if _BODY_ONLY.match(content, text_start(content)) else 0
    yield first, "", content[first : outline.sections[0].start if outline.sections else None].decode()
    for section in outline.sections:
        end = outline.own_end(section)
        # A heading with nothing at all beneath it is its own text, or it could not be found.
        bare = end >= section.end and not content[section.body_start : end].strip()
        start = section.start if bare else section.body_start
        yield start, " > ".join(outline.path(section)), content[start:end].decode()


class _Cutter:
    def __init__(self, embedder: Embedder | None) -> None:
        self._limit = min(embedder.max_tokens, MAX_TOKENS) if embedder else MAX_TOKENS
        # Repetitive text asks the same again and again.
        self._within = lru_cache(maxsize=1024)(partial(_is_within, embedder))

    def fits(self, context: str, text: str) -> bool:
        return self._within(with_context(context, text.strip(_BLANK)), self._limit)

    def shorten(self, context: str) -> str:
        """Leaves most of a passage to its text. The end of a heading path says the most."""
        context = context[-self._limit :]
        while context and not self._within(context, self._limit // 3):
            context = context[len(context) // 4 + 1 :]
        return context

    def cut(self, context: str, text: str, level: int = 0) -> Iterator[str]:
        """Pieces that fit, and that make up the text when joined."""
        run: list[_Block] = []
        for block in _blocks(text, _BREAKS[level]):
            run.append(block)
            if block.draw * self._limit < block.tokens * _PASSAGES_PER_LIMIT:
                yield from self._fit(context, run, level)
                run = []
        if run:
            yield from self._fit(context, run, level)

    def _fit(self, context: str, run: list[_Block], level: int) -> Iterator[str]:
        text = "".join(block.text for block in run)
        if len(text) == 1 or self.fits(context, text):
            yield text
        elif len(run) == 1:
            yield from self.cut(context, text, level + 1)
        else:
            middle = _middle(run)
            yield from self._fit(context, run[:middle], level)
            yield from self._fit(context, run[middle:], level)


def _is_within(embedder: Embedder | None, text: str, limit: int) -> bool:
    if len(text) > limit * _MAX_CHARACTERS_PER_TOKEN:
        return False
    if embedder is None:
        return estimate_tokens(text) + _MARKER_TOKENS <= limit
    if text.isascii() and len(embedder.passage_prefix) + len(text) + _MARKER_TOKENS <= limit:
        return True
    return embedder.count_tokens([text])[0] <= limit


def _blocks(text: str, breaks: re.Pattern[str]) -> Iterator[_Block]:
    ends = [0, *(match.end() for match in breaks.finditer(text)), len(text)]
    return map(cache(_block), (text[start:end] for start, end in pairwise(ends) if end > start))


def _block(text: str) -> _Block:
    digest = blake3(" ".join(text.split()).encode()).digest(length=4)
    return _Block(text, int.from_bytes(digest) / 2**32, estimate_tokens(text))


def _middle(run: list[_Block]) -> int:
    """How many blocks go in the first half: up to the lowest draw in the run's middle third."""
    ends = list(accumulate(len(block.text) for block in run))
    first = min(bisect_left(ends, ends[-1] / 3), len(run) - 2)
    last = min(bisect_left(ends, ends[-1] * 2 / 3), len(run) - 1)
    return 1 + min(range(first, max(last, first + 1)), key=lambda index: run[index].draw)
