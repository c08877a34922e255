"""Whether a reply says again what somebody said, in much the same words. A paraphrase escapes it."""

import re
from functools import cached_property
from math import ceil
from typing import NamedTuple

from events.text.english import STOP_WORDS
from events.text.statements.splitting import sentences
from events.text.words import terms

SHARE = 0.75  # of a claim's words that one sentence of the reply must have
FEWEST_WORDS = 3  # fewer are a restatement only when "I" has become "you"

_CLAUSE_END = re.compile(r"[,;:]\s|\s[—–-]\s|\s(?:and|but|so|because)\s|\n")
_SPEAKER = re.compile(r"\b(?:i|my|me|we|our|the user)\b", re.IGNORECASE)
_LISTENER = re.compile(r"\byour?\b", re.IGNORECASE)
_CODE = re.compile(r"(?!(?:19|20)\d\d$)(?=.*\d).{4,}")  # a number or an id that is not a year
_IDLE = frozenset(terms(" ".join([*STOP_WORDS, "user"])))


class Claim(NamedTuple):
    words: frozenset[str]
    codes: frozenset[str]
    is_personal: bool

    @property
    def telling_words(self) -> set[str]:
        """A reply that restates it has at least one of these. Long words are the rare ones."""
        spare = len(self.words) - ceil(SHARE * len(self.words))
        return {*sorted(self.words, key=len, reverse=True)[: spare + 1], *self.codes}


class Reply:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def words(self) -> set[str]:
        return set(terms(self._text))

    @cached_property
    def _sentences(self) -> list[tuple[set[str], bool]]:
        return [(set(terms(sentence)), bool(_LISTENER.search(sentence))) for sentence in sentences(self._text)]

    def restates(self, claim: Claim) -> bool:
        return _holds(claim, self.words, True) and any(_holds(claim, *sentence) for sentence in self._sentences)


def claims_of(text: str) -> list[Claim]:
    """One for each sentence and each clause that does not ask."""
    spans = dict.fromkeys(span for one in sentences(text) for span in (one, *_CLAUSE_END.split(one)))
    found = []
    for span in spans:
        words = frozenset(terms(span)) - _IDLE
        codes = frozenset(filter(_CODE.match, words))
        enough = len(words) > 1 or (words and span == text)
        if enough and (codes or not span.rstrip().endswith(("?", "？"))):
            found.append(Claim(words, codes, bool(_SPEAKER.search(span))))
    return found


def _holds(claim: Claim, words: set[str], addresses: bool) -> bool:
    shared = claim.words & words
    if shared & claim.codes and len(shared) >= min(2, len(claim.words)):
        return True
    if len(claim.words) >= FEWEST_WORDS:
        return len(shared) >= ceil(SHARE * len(claim.words))
    return claim.is_personal and addresses and shared == claim.words
