"""What the wording of a message or a query says beyond its topic. Word cues are English only."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

import regex

from events.text.english import STOP_WORDS
from events.text.words import MAX_TERM_LENGTH, fold

_SENTENCE = re.compile(r"[^.!?？؟。！\n]*+[.!?？؟。！\n]*+")
_QUESTION_MARK = re.compile(r"[?？؟](?![A-Za-z])")
_TIME = re.compile(
    r"""\b(?:
        yesterday | today | tonight | tomorrow | ago | recently | since
      | (?:last|next|this|past)\ (?:night|morning|evening|spring|summer|autumn|fall|winter)
      | (?:day|week|weekend|month|year)s | week | weekend | month | year
      | (?:mon|tues|wednes|thurs|fri|satur|sun)days? | (?:19|20)\d\d
      | january | february | march | april | in\ may | june | july | august
      | september | october | november | december
    )\b""",
    re.VERBOSE,
)
_ASKS_WHEN = re.compile(r"(?:^|[,.;:] |since )when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date|time)\b")
_CHANGE = re.compile(
    r"\b(?:now|nowadays|these days|no longer|any ?more|actually|instead|correction|update[d:]"
    r"|moved|changed|switched|rescheduled|quit|stopped)(?!\w)"
    r"|— [^()—]{1,240}\(.{1,200}\)$"  # a pick from a list, as the extractor writes it
)
_ADDITION = re.compile(r"\b(?:also|another|a second|on top of|in addition|alongside)\b|\b(?:too|as well)\s*(?:[.,!]|$)")
_RULE = re.compile(
    r"\b(?:allerg|intoleran|anaphyla|co?eliac|diabet|vegan|vegetarian|halal|kosher|wheelchair|from now on|i prefer"
    r"|(?:can't|cannot|don't|do not) (?:eat|have|drink|stand))"
    r"|(?:^|[.,:;!] |please )(?:always|never|don'?t|do not|stop)\b"
)
_CLAUSE_END = re.compile(r"(?<=[.!?;])\s+|\n|,? (?:and|but) (?=(?:I|i|we|my|our)\b)")
_WORD = regex.compile(r"(\w+)(?:['’]s\b)?")


def asking_share(text: str) -> float:
    """How much of the text is questions, from 0 to 1."""
    if not _QUESTION_MARK.search(text):
        return 0.0
    ends = _SENTENCE.finditer(text)
    return sum(len(s[0]) for s in ends if _QUESTION_MARK.search(text, s.start(), s.end() + 1)) / len(text)


def tells_time(text: str) -> bool:
    return _TIME.search(text.lower()) is not None


def tells_change(text: str) -> bool:
    return _CHANGE.search(text.lower()) is not None


def tells_addition(text: str) -> bool:
    return _ADDITION.search(text.lower()) is not None


def asks_when(query: str) -> bool:
    return _ASKS_WHEN.search(query.strip().lower()) is not None


def tells_rule(text: str) -> bool:
    return _RULE.search(text.lower()) is not None


def rule_among_other_things(text: str) -> str:
    """The clauses that tell a rule, from the first to the last. Empty if the text says nothing else."""
    ruling = [clause for clause in _CLAUSE_END.split(text) if tells_rule(clause)]
    rule = text[text.index(ruling[0]) : text.rindex(ruling[-1]) + len(ruling[-1])].strip() if ruling else ""
    return "" if rule == text.strip() else rule


@lru_cache(maxsize=1024)
def name_terms(speaker: str) -> frozenset[str]:
    """The terms that mark a passage as this speaker's. No text has them."""
    return frozenset(possible_names(speaker.title()))


def possible_names(query: str) -> list[str]:
    """The query's words in order, each as the term that it would be if it were a speaker's name."""
    return list(dict.fromkeys(filter(None, (_as_name(match[1]) for match in _WORD.finditer(query)))))


def named_speakers(query: str, speakers: Iterable[str]) -> list[str]:
    """The speakers of whose name the query has a word, in the query's order."""
    places = {name: place for place, name in enumerate(possible_names(query))}
    named = [(places[name], speaker) for speaker in speakers for name in name_terms(speaker) & places.keys()]
    return list(dict.fromkeys(speaker for _, speaker in sorted(named)))


def without_names(query: str, names: Collection[str]) -> str:
    """The query less these of its possible names, unless they are all that it is about."""
    rest = _WORD.sub(lambda match: "" if _as_name(match[1]) in names else match[0], query)
    return " ".join(rest.split()) if names and possible_names(rest.lower()) else query


def _as_name(word: str) -> str:
    """Empty for an initial, and for "will", which only as "Will" is a name."""
    return "" if len(word) < 2 or word in STOP_WORDS else "@" + fold(word)[:MAX_TERM_LENGTH]
