"""What the wording of a message or a query says beyond its topic. Word cues are English only."""

import re
from collections.abc import Iterable

import regex

from projections.search.english import STOP_WORDS
from projections.search.words import fold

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
_ASKS_WHEN = re.compile(
    r"(?:^|[,.;:] |since )when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date|time)\b"
)
_CHANGE = re.compile(
    r"\b(?:now|nowadays|these days|no longer|any ?more|actually|instead|correction|update[d:]"
    r"|moved|changed|switched|rescheduled|quit|stopped)(?!\w)"
)
_ASKS_PAST = re.compile(r"\b(?:used? to|before|previous(?:ly)?|former(?:ly)?|original(?:ly)?|first|old)\b")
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


def asks_when(query: str) -> bool:
    return _ASKS_WHEN.search(query.strip().lower()) is not None


def asks_past(query: str) -> bool:
    return _ASKS_PAST.search(query.lower()) is not None


def named_speakers(query: str, speakers: Iterable[str]) -> list[str]:
    """The speakers of whose name the query has a word, in the query's order."""
    names = {speaker: _name_words(speaker) for speaker in sorted(speakers)}
    words = [_as_name(match[1]) for match in _WORD.finditer(query)]
    return list(dict.fromkeys(speaker for word in words for speaker, name in names.items() if word in name))


def without_names(query: str, speakers: Iterable[str]) -> str:
    """The query less its speakers' names, unless they are all that it is about."""
    names = {word for speaker in speakers for word in _name_words(speaker)}
    rest = _WORD.sub(lambda match: "" if _as_name(match[1]) in names else match[0], query)
    has_topic = any(match[1].lower() not in STOP_WORDS for match in _WORD.finditer(rest))
    return " ".join(rest.split()) if has_topic and rest != query else query


def _name_words(speaker: str) -> set[str]:
    return {_as_name(match[1].title()) for match in _WORD.finditer(speaker)} - {""}


def _as_name(word: str) -> str:
    """Empty for an initial, and for "will", which only as "Will" is a name."""
    return "" if len(word) < 2 or word in STOP_WORDS else fold(word)
