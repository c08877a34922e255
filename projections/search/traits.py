"""Guesses at what sort of thing a statement is, and what sort a query wants. They were fitted to English."""

import re
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from events.text.words import terms
from projections.search.cues import tells_addition, tells_change, tells_rule
from projections.search.fitted import Fitted, Floats, Signals, chance
from projections.search.values import VALUE_SORTS, values_in

# A statement's notability: the chance that it belongs in the profile, or one of these.
PINNED, MARKED, STANDS_OUT, TELLS_CHANGE = 2.0, 1.0, 0.3, 0.01

LIKELY = 0.5

_FRAMING = 0.8  # log-odds
_READ = 1200  # characters
_TOKEN = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|\d+|[^\w\s]|\n")
_NAME = re.compile(r"[a-z,] [A-Z][a-z]")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\xc0-\u024f]")
_NEUTRAL_ODDS = -3.0
_ODDS_LIMIT = 6.0


class Trait(IntEnum):
    """An assistant's reply has the traits of the message that it answers, apart from TELLING."""

    CHATTER = 0
    UNSERIOUS = 1
    """A joke, a hypothetical, a draft, or somebody else's words."""
    CONSTRAINT = 2
    IDENTITY = 3
    CHANGE = 4
    ADDITION = 5
    TELLING = 6
    """It holds something that may be asked for later."""


class Cue(IntEnum):
    """Read from its words, as 0 or 1. In a row of traits these follow the fitted ones, and `values_in` follows them."""

    TELLS_CHANGE = 7
    TELLS_ADDITION = 8


VALUES = slice(len(Trait) + len(Cue), None)


class Intent(IntEnum):
    ASSISTANT = 0
    """It asks what the assistant said or did."""
    PAST = 1
    REQUEST = 2
    """It sets a task, which needs facts that it does not name."""
    CHANGEABLE = 3
    OVERVIEW = 4
    """It asks for a summary, or for the order of events."""


_UNKNOWN_ODDS = np.where(np.arange(len(Trait)) == Trait.TELLING, 0.0, _NEUTRAL_ODDS)
UNKNOWN_TRAITS = np.concatenate([_UNKNOWN_ODDS, np.zeros(len(Cue) + VALUE_SORTS)])


def marks_of(text: str) -> set[str]:
    """Its words and signs, alone and in pairs, and its shape."""
    text = text[:_READ].replace("’", "'").replace("\r\n", "\n").strip()
    tokens = ["0" if token.isdigit() else token for token in _TOKEN.findall(text.lower())]
    shape = [f"<length {size}>" for size in range(len(tokens).bit_length() + 1)]
    shape += [f"<names {count}>" for count in range(min(len(_NAME.findall(text)), 3) + 1)]
    shape += [f"<{cue.__name__}>" for cue in (tells_change, tells_addition, tells_rule) if cue(text)]
    return {*tokens, *map(" ".join, pairwise(["<", *tokens, ">"])), *shape}


def traits_of(models: Fitted, text: str, by_assistant: bool, vector: NDArray[np.floating[Any]] | None) -> Floats:
    """The log-odds of each `Trait`, then its cues and values. The vector must be the known model's."""
    classifier = models.classifier("reply" if by_assistant else "statement", vector is not None)
    odds = _UNKNOWN_ODDS if _is_unreadable(text) else classifier(marks_of(text), vector)
    return np.concatenate(
        [odds.clip(-_ODDS_LIMIT, _ODDS_LIMIT), [tells_change(text), tells_addition(text)], values_in(text)]
    )


def trait_signals(traits: Floats) -> Signals:
    return {one.name.lower(): traits[:, one] for one in (*Trait, *Cue)}


def intents_of(models: Fitted, query: str, vector: NDArray[np.floating[Any]] | None) -> Floats:
    """The chance of each intent."""
    if _is_unreadable(query):
        return np.zeros(len(Intent))
    return chance(models.classifier("query", vector is not None)(marks_of(query), vector))


def without_framing(models: Fitted, query: str) -> str:
    """A request for an overview, less the words that make it one: "summarise" and "order" are not what it is about."""
    if intents_of(models, query, None)[Intent.OVERVIEW] < LIKELY:
        return query
    classifier = models.classifier("query", with_vector=False)
    rest = _TOKEN.sub(lambda word: word[0] * (classifier.weight(word[0].lower(), Intent.OVERVIEW) < _FRAMING), query)
    return rest if terms(rest) else query


def doubt_of(traits: Floats) -> Floats:
    """The chance that it is chatter or not meant seriously. A row of traits for each statement."""
    doubt: Floats = 1 - (1 - chance(traits[..., Trait.CHATTER])) * (1 - chance(traits[..., Trait.UNSERIOUS]))
    return doubt


def notability_of(traits: Floats) -> float:
    chances = chance(traits)
    lasting = max(chances[Trait.CONSTRAINT], chances[Trait.IDENTITY]) * (1 - doubt_of(traits))
    if lasting >= STANDS_OUT:
        return min(float(lasting), 0.99)
    return TELLS_CHANGE if chances[Trait.CHANGE] >= STANDS_OUT else 0.0


def _is_unreadable(text: str) -> bool:
    return 3 * len(_OTHER_SCRIPT.findall(text[:_READ])) > len(text[:_READ])
