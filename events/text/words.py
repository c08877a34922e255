"""Text to the terms that keyword search matches. Passages and queries go through the same analysis."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex
import Stemmer

from events.text.english import BASE_FORMS, STOP_WORDS

MAX_TERM_LENGTH = 120
_PATH_DEPTH = 4

# Korean has spaces, but its particles are joined to the word before.
_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
    r"&&[\p{L}\p{M}]]"
)
_SPACED = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]"
_TOKEN = regex.compile(rf"{_SPACED}++(?:[-_./:@]{{1,3}}{_SPACED}++)*+|{_UNSPACED}++|\p{{So}}", regex.V1)
_ASCII_TOKEN = re.compile(r"[a-zA-Z0-9]++(?:[-_./:@]{1,3}[a-zA-Z0-9]++)*+")  # the same, several times faster
_UNSPACED_START = regex.compile(_UNSPACED, regex.V1)
_IDEOGRAPH = regex.compile(r"\p{Han}")
_GRAPHEME = regex.compile(r"\X")
_JOINERS = regex.compile(r"[-_./:@]+")
_PATH_JOINERS = regex.compile(r"[/:@]+")
_CAMEL_HUMP = regex.compile(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll})")

# Marks are accents only in some scripts; in Devanagari, Thai or kana they tell words apart.
_IGNORED = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Hebrew}\p{Arabic}])\p{Mn}+|[\xad\u200c\u200d\u2060\ufe00-\ufe0f]")
_PLAIN_FORMS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "ё": "е", "‐": "-"}
)
_STEMMED_SCRIPTS = (
    (regex.compile(r"[a-z]+"), "english"),
    (regex.compile(r"\p{Cyrillic}+"), "russian"),
    (regex.compile(r"\p{Greek}+"), "greek"),
    (regex.compile(r"\p{Arabic}+"), "arabic"),
)
_IDENTIFIER = regex.compile(
    r"""
      [_@]                                  # snake_case, an address
    | \w\w\.\w | \w\.\w\w                   # a file, a host, a version; not "e.g"
    | \d[-./:]\w | \w[-./:]\d               # DEC-0054
    | /.+/                                  # a path; not "and/or"
    | \d{5} | [a-z]\d{2} | \d[a-z]+\d       # an order number, a code, a hash; not "21st"
    """,
    regex.VERBOSE,
)


def terms(text: str) -> list[str]:
    """Every term of the text, repeats included. Terms hold no space, quote or control character."""
    return [term for token in _tokens(text) for term in _analyse(token)]


def query_terms(query: str) -> list[str]:
    """The distinct terms worth matching: stop words count only when there is nothing else."""
    tokens = _tokens(query)
    # "US" and "IT" are not "us" and "it".
    kept = [token for token in tokens if token.lower() not in STOP_WORDS or token[1:].isupper()]
    return list(dict.fromkeys(term for token in kept or tokens for term in _analyse(token)))


def is_identifier(term: str) -> bool:
    """Whether someone who types this term wants exactly it, rather than something like it."""
    return _IDENTIFIER.search(term) is not None


def fold(text: str) -> str:
    """The text without case or accents."""
    return _unaccented(text.casefold())


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    unmarked = _IGNORED.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", unmarked).translate(_PLAIN_FORMS)


def _tokens(text: str) -> list[str]:
    plain = _unaccented(text)
    return (_ASCII_TOKEN if plain.isascii() else _TOKEN).findall(plain)


def _analyse(token: str) -> tuple[str, ...]:
    return _token_terms(token) if len(token) <= MAX_TERM_LENGTH else _token_terms.__wrapped__(token)


@lru_cache(maxsize=20_000)
def _token_terms(token: str) -> tuple[str, ...]:
    if _UNSPACED_START.match(token):
        return tuple(term[:MAX_TERM_LENGTH] for term in _character_pairs(token))
    words = _JOINERS.split(token)
    found = list(_compounds(fold(token))) if len(words) > 1 else []
    for word in words:
        humps = _CAMEL_HUMP.split(word)
        found += [_stem(fold(part)[:MAX_TERM_LENGTH]) for part in dict.fromkeys([word, *humps])]
    return tuple(found)


def _character_pairs(run: str) -> list[str]:
    """Without a dictionary, overlapping pairs stand in for words. An ideograph may be a word alone."""
    characters = _GRAPHEME.findall(run)
    if len(characters) == 1:
        return characters
    return [first + second for first, second in pairwise(characters)] + _IDEOGRAPH.findall(run)


def _compounds(token: str) -> Iterator[str]:
    """`app/src/a.py:12` is also found as `src/a.py` and as `a.py`."""
    paths = [piece.split("/")[-_PATH_DEPTH:] for piece in token.split(":")]
    tails = ["/".join(path[start:]).lstrip("/") for path in paths for start in range(len(path))]
    for compound in dict.fromkeys([token, *tails, *_PATH_JOINERS.split(token)]):
        if _JOINERS.search(compound) and is_identifier(compound[:MAX_TERM_LENGTH]):
            yield compound[:MAX_TERM_LENGTH]


def _stem(word: str) -> str:
    word = BASE_FORMS.get(word, word)
    for script, language in _STEMMED_SCRIPTS:
        if script.fullmatch(word):
            # A stemmer cannot be shared between threads, and costs next to nothing to make.
            return Stemmer.Stemmer(language, 0).stemWord(word) or word
    return word
