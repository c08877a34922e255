"""Cuts text into spans of bounded length at the ends of paragraphs and sentences."""

from collections.abc import Iterator
from itertools import pairwise
from zlib import crc32

import regex

from events.text.blobs import OMISSION, without_blobs
from events.text.logs import with_logs_cut

LIMIT = 500  # characters; about what the default embedding model reads whole

_PARAGRAPH_BREAK = regex.compile(r"\n[ \t]*\n")
_SENTENCE_END = regex.compile(
    r"""(?: [。！？｡।॥۔؟።။។]++ ["'”’)\]」』）]*+  # scripts that need no space after it
          | (?<!\p{STerm}|…) [\p{STerm}…]++ ["'”’»)\]*_]*+ (?=\s|$) )""",
    regex.VERBOSE,
)
_ABBREVIATION = regex.compile(
    r"(?<=(?:\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Jr|Sr|No|vs|cf|approx|e\.g|i\.e|[ap]\.m)|(?:^|\n)\d{1,3})\.)"
)
_CUTS = [regex.compile(place) for place in (r"\n", r"\s", r"(?<!\u200d)[^\p{M}\u200d]", r"(?s).")]


def clean(text: str) -> str:
    """The same text however it was saved, and fit for a Postgres text column."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def worth_learning(text: str) -> str:
    """The clean text without its blobs, and with a few lines for each pasted log."""
    return with_logs_cut(without_blobs(clean(text)), LIMIT)


def sentence_ends(text: str) -> list[int]:
    return [end.end() for end in _SENTENCE_END.finditer(text) if not _ABBREVIATION.match(text, end.end())]


def cut_at(text: str, places: list[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *places, len(text)])]


def bounded(text: str) -> Iterator[str]:
    """`text` in consecutive spans of at most LIMIT characters, cut between lines or words if it has any.

    The words after a place choose it, not its offset, so the cuts fall back into step soon after an edit.
    """
    start = 0
    while len(text) - start > LIMIT:
        for cut in _CUTS:
            if places := [at.start() for at in cut.finditer(text, start + LIMIT // 2, start + LIMIT)]:
                break
        end = max(places, key=lambda at: (crc32(text[at : at + 16].encode(errors="replace")), at))
        yield text[start:end]
        start = end
    yield text[start:]


def sentences(text: str) -> list[str]:
    """Consecutive spans that add up to `text`: its sentences, with overlong ones cut further."""
    return [span for sentence in cut_at(text, sentence_ends(text)) for span in bounded(sentence)]


def packed(spans: list[str], limit: int) -> list[str]:
    """Consecutive spans joined into as few pieces as the limit allows."""
    pieces = [""]
    for span in spans:
        if len(pieces[-1]) + len(span) > limit:
            pieces.append("")
        pieces[-1] += span
    return pieces


def message_pieces(text: str) -> list[str]:
    """A short message whole; a long one by paragraph, each in runs of whole sentences."""
    text = worth_learning(text).strip()
    if len(text) <= LIMIT:
        return [text] if text not in ("", OMISSION) else []
    pieces = (piece for paragraph in _PARAGRAPH_BREAK.split(text) for piece in packed(sentences(paragraph), LIMIT))
    return [piece.strip() for piece in pieces if piece.strip() not in ("", OMISSION)]
