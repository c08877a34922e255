"""Which sorts of value a query asks for, and which a statement holds. The words are English."""

import re

import numpy as np

from projections.search.fitted import Floats, Signals

_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = r"january|february|march|april|may\ \d|june|july|august|september|october|november|december"
_ASKED_AND_HELD = {
    "number": (
        r"\bhow\ (?:much|many|long|often|old|far|big|fast|heavy)\b"
        r"| \b(?:price|cost|fee|rate|rent|charge|budget|salary|size|weigh|version|number|dose|score|percent|target)",
        r"(?i:\d | \b(?:two|three|four|five|six|seven|eight|nine|ten|twelve"
        r"| \w+teen|twenty|\w{3,5}ty|hundred|thousand)\b)",
    ),
    "money": (
        r"\bhow\ much\b | \b(?:price|cost|fee|rent|pay|charge|budget|salary|earn|spen[dt])",
        r"(?i:[$£€¥₹] | \dk\b | \b(?:euro|dollar|pound|quid|buck|grand)s?\b)",
    ),
    "time": (
        r"^when\b | \b(?:date|deadline|due|days?|night|what\ time)\b",
        rf"(?i:\b(?:{_WEEKDAY}|{_MONTH}) | \d(?:st|nd|rd|th|\ ?[ap]m|:\d\d)\b | o.clock)",
    ),
    "code": (
        r"\b(?:code|reference|id|number|pin|ticket|link|url|e-?mail)\b",
        r"\b[A-Z]+[-/]?\d | \d[A-Z]{2} | \d{3}[-\ ]?\d | [^\W_][_@][^\W_] | \#\d | \.[a-z]{2,3}/",
    ),
    "name": (r"\b(?:who|where|which|name|called)\b", r"[a-z,]\ [A-Z][a-z]"),
}
_PATTERNS = {sort: [re.compile(one, re.VERBOSE) for one in pair] for sort, pair in _ASKED_AND_HELD.items()}

VALUE_SORTS = len(_PATTERNS)


def values_in(text: str) -> list[bool]:
    return [held.search(text) is not None for _, held in _PATTERNS.values()]


def value_signals(query: str, held: Floats) -> Signals:
    """`held` has a row of `values_in` for each statement."""
    signals: Signals = {}
    for (sort, (asked, _)), has in zip(_PATTERNS.items(), held.T, strict=True):
        wanted = asked.search(query.strip().lower()) is not None
        signals |= {f"has_{sort}": has, f"gives_{sort}": (has - 0.5) if wanted else np.zeros(len(has))}
    return signals | {"gives": np.sum([signals[f"gives_{sort}"] for sort in _PATTERNS], axis=0)}
