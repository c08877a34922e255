"""An excerpt in HTML, with the words that matched a query marked."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape

import regex

from events.text.words import query_terms, terms

EXCERPT_CHARACTERS = 300
LEAD_CHARACTERS = 60  # kept before the first match
WORD = regex.compile(r"\w+")


def highlight(texts: Sequence[str], query: str) -> str:
    """A passage of the first text that has a word of the query, or else the opening of the first."""
    wanted = set(query_terms(query))
    matched = ((text, spans) for text in texts if (spans := sorted(_matches(text, wanted))))
    text, spans = next(matched, (texts[0], list[tuple[int, int]]()))
    start = max(0, min(_richest(text, spans) - LEAD_CHARACTERS, len(text) - EXCERPT_CHARACTERS)) if spans else 0
    end = start + EXCERPT_CHARACTERS
    pieces, done = ["…" if start else ""], start
    for low, high in spans:
        low, high = max(low, done), min(high, end)
        if low < high:
            pieces += [escape(text[done:low]), f"<mark>{escape(text[low:high])}</mark>"]
            done = high
    pieces += [escape(text[done:end]), "…" if end < len(text) else ""]
    return "".join(pieces).replace("</mark><mark>", "")


def best_match(text: str, query: str) -> int:
    """Where the match that `highlight` shows starts, or 0 if the text has no word of the query."""
    spans = sorted(_matches(text, set(query_terms(query))))
    return _richest(text, spans) if spans else 0


def _richest(text: str, spans: Sequence[tuple[int, int]]) -> int:
    """The start of the match after which an excerpt holds most of the query. A word that is rare here counts more."""
    words = [text[low:high].lower() for low, high in spans]
    counts = Counter(words)

    def worth(first: int) -> float:
        end = bisect_left(spans, spans[first][0] + EXCERPT_CHARACTERS - LEAD_CHARACTERS, key=lambda span: span[1])
        return sum(1 / counts[word] for word in sorted(set(words[first:end])))

    return spans[max(range(len(spans)), key=worth)][0]


def _matches(text: str, wanted: set[str]) -> Iterator[tuple[int, int]]:
    for word in WORD.finditer(text):
        own = terms(word.group())
        if shared := wanted.intersection(own):
            # Scripts without spaces run many words together: only those that matched are marked.
            inner = regex.finditer(r"\L<terms>", text, pos=word.start(), endpos=word.end(), terms=shared)
            parts = [part.span() for part in inner] if len(own) > 1 and not word.group().isascii() else []
            yield from parts or [word.span()]
