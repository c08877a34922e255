"""The part of a long passage that is worth a place in a prompt."""

from collections.abc import Mapping

from events.text.statements.splitting import sentences
from events.text.words import terms

GIST_CHARACTERS = 320


def gist_of(text: str, rarity: Mapping[str, float]) -> str:
    """The run of whole sentences that has most of the query's terms. The earliest wins a tie."""
    if len(text) <= GIST_CHARACTERS:
        return text
    spans = sentences(text)
    matched = [rarity.keys() & terms(span) for span in spans]
    runs = []
    for first in range(len(spans)):
        end, size = first + 1, len(spans[first])
        while end < len(spans) and (size := size + len(spans[end])) <= GIST_CHARACTERS:
            end += 1
        runs.append((sum(rarity[term] for term in sorted(set().union(*matched[first:end]))), first, end))
    _, first, end = max(runs, key=lambda run: (run[0], bool(matched[run[1]]), -run[1]))
    return "".join(spans[first:end]).strip()
