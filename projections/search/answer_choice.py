"""Which of the statements that search found answers a question. It adds time, of which the judge knows nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from events.text.words import is_identifier, query_terms, terms
from projections.search.answers import THRESHOLD, first_of_the_best, supports
from projections.search.cues import tells_addition, tells_change
from projections.search.periods import Period

# The judge likes a familiar value better than a rare one: London scores 3 above Tromsø.
_PLAIN_ANSWER = -0.3
_CLOSE_BEHIND, _FAR_BEHIND = 4.5, 7.0
_ONE_FACT = 160  # characters; in a longer statement, a word such as "now" may be about anything
_FORMERLY = re.compile(r"\b(?:used? to (?!\w+ing)|before|previous(?:ly)?|former(?:ly)?|original(?:ly)?)\b", re.I)
_ASKS_PAST = re.compile(r"\b(?:did|was|were|previous|former|original|used to)\b", re.I)


@dataclass(frozen=True)
class Candidate:
    text: str
    speaker: str
    said_at: datetime
    in_period: bool = False
    """It was said in a period that the question names, or tells of one."""
    followed_by: int | None = None
    """The candidate that, as search sees it, gives a later value."""

    @property
    def attributed(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


def choose(question: str, periods: Sequence[Period], candidates: Sequence[Candidate]) -> int | None:
    """The index of the answer, or None if nothing supports one. Blocks."""
    newest_first = sorted(range(len(candidates)), key=lambda index: candidates[index].said_at, reverse=True)
    for wording, among in _attempts(question, periods, {index: candidates[index] for index in newest_first}):
        scores = supports(wording, [candidates[index].attributed for index in among])
        if (best := first_of_the_best(scores)) is None:
            continue
        support = dict(zip(among, scores, strict=True))
        if _ASKS_PAST.search(question) and _FORMERLY.search(question):
            return _earlier(among[best], wording, candidates, support)
        return _latest(among[best], wording, candidates, support)
    return None


def _attempts(
    question: str, periods: Sequence[Period], candidates: dict[int, Candidate]
) -> Iterator[tuple[str, list[int]]]:
    """Wordings and candidates to judge in turn: of the period asked about, then from before its end, then the rest."""
    timeless, tiers = question, dict[int, list[int]]()
    for period in periods:
        timeless = re.sub(rf"(?:\b(?:on|in|of)\s+)?{re.escape(period.wording)}", "", timeless, flags=re.IGNORECASE)
    for index, one in candidates.items():
        if one.in_period:
            tier = 0
        elif any(period.relative and period.wording in one.text.lower() for period in periods):
            continue  # its "yesterday" is another day
        else:
            tier = 1 if any(one.said_at.timestamp() < period.end for period in periods) else 2
        tiers.setdefault(tier, []).append(index)
    for tier in sorted(tiers):
        yield from ((wording, tiers[tier]) for wording in dict.fromkeys((question, timeless)))


def _latest(best: int, question: str, candidates: Sequence[Candidate], support: dict[int, float]) -> int:
    for index in reversed(support):  # oldest first
        # Where someone was born is not changed by news of where they live.
        settled = _ASKS_PAST.search(question) and _lacking(question, candidates[index], candidates[best])
        if not settled and _gives_later_value(index, best, question, candidates, support):
            best = index
    return best


def _earlier(best: int, question: str, candidates: Sequence[Candidate], support: dict[int, float]) -> int:
    if _FORMERLY.search(candidates[best].text):
        return best
    replaced = (old for old in support if _gives_later_value(best, old, question, candidates, support))
    named = (old for old in support if _came_before(question, candidates[old], candidates[best]))
    return next(chain(replaced, named), best)


def _came_before(question: str, old: Candidate, new: Candidate) -> bool:
    """The question names the newer value, as "Where did I live before Oslo?" does, and the older has the rest of it."""
    rest, _, value = question.lower().partition(" before ")
    named = bool(terms(value)) and set(query_terms(value)) <= set(terms(new.text))
    earlier = old.said_at < new.said_at and old.speaker == new.speaker
    return named and earlier and set(query_terms(rest)) <= set(terms(old.text))


def _gives_later_value(
    later: int, earlier: int, question: str, candidates: Sequence[Candidate], support: dict[int, float]
) -> bool:
    new, old = candidates[later], candidates[earlier]
    if new.said_at <= old.said_at or new.speaker != old.speaker or len(new.text) > _ONE_FACT:
        return False
    lacking = _lacking(question, new, old)
    if any(map(is_identifier, lacking)):
        return False
    changes = tells_change(new.text)
    if old.followed_by == later and (changes or support[later] >= max(THRESHOLD, support[earlier] - _FAR_BEHIND)):
        return True
    if tells_addition(new.text) or support[earlier] < THRESHOLD:
        return False
    behind = _FAR_BEHIND if changes or not lacking else _CLOSE_BEHIND
    return support[later] >= max(THRESHOLD if changes else _PLAIN_ANSWER, support[earlier] - behind)


def _lacking(question: str, new: Candidate, old: Candidate) -> set[str]:
    """The question's terms that only the older one has."""
    return set(query_terms(question)).intersection(terms(old.text)).difference(terms(new.text))
