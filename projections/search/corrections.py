"""Signals of whether one statement gives a later value for what another said."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from events.text.english import STOP_WORDS
from events.text.words import is_identifier, query_terms
from projections.search.figures import Figure, figures_in
from projections.search.fitted import Fitted, Floats, Sense, Signals, chance
from projections.search.periods import DAY
from projections.search.traits import STANDS_OUT, Cue, Trait, trait_signals

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_WORD = re.compile(r"[^\W\d]+")
_SOMEONE_ELSE = re.compile(
    r"(?:my|our|his|her) (?:\w+ )?(?:brother|sister|mother|father|mum|mom|dad|parents|son|daughter|wife|husband|partner"
    r"|cousin|aunt|uncle|niece|nephew|friend|neighbou?r|colleague|coworker|teammate|roommate|flatmate)\b"
)
_FEW = 5
_SORTS = ("words", "wording", "rare_words", "numbers", "names", "identifiers")
_HASH_BITS = 60
_FIRST_OF_SORT = np.arange(len(_SORTS)) << _HASH_BITS
_ONE_CLAUSE = 80  # characters; in a longer statement, "also" may be about anything
_OF_EACH_SIDE = (Trait.CHATTER, Trait.UNSERIOUS, Trait.CONSTRAINT, Trait.CHANGE, Trait.ADDITION, Trait.TELLING)


class Reading:
    """What is compared of one text. Nothing in it depends on the query, so it can be kept."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def items(self) -> NDArray[np.int64]:
        """Those of each of `_SORTS`, as hashes whose leading bits are the sort's number."""
        words = query_terms(self.text)
        sorts: tuple[Collection[Hashable], ...] = (
            [word for word in words if not word[0].isdigit()],
            set(pairwise(["", *_WORD.findall(self.text.lower())])),
            words,
            set(_NUMBER.findall(self.text)),
            {name.lower() for name in _NAME.findall(self.text)} - STOP_WORDS,
            [word for word in words if not word.isalpha() and is_identifier(word)],
        )
        hashes = np.fromiter(map(hash, chain.from_iterable(sorts)), np.int64)
        return hashes & (1 << _HASH_BITS) - 1 | _FIRST_OF_SORT.repeat(list(map(len, sorts)))

    @cached_property
    def figures(self) -> list[Figure]:
        return figures_in(self.text)

    @cached_property
    def someone_else(self) -> str:
        """Whom it opens with, such as "my brother". Mostly empty."""
        return found[0] if (found := _SOMEONE_ELSE.match(self.text.lower())) else ""


@dataclass(frozen=True)
class Statements:
    """One row, or item, for each."""

    readings: Sequence[Reading]
    authors: Sequence[tuple[object, ...]]
    """Only statements of one author replace each other."""
    said_at: Floats
    thread: NDArray[np.int64]
    position: NDArray[np.int64]
    traits: Floats
    vectors: Floats
    """Zeros where there is none."""

    @cached_property
    def texts(self) -> list[str]:
        return [reading.text for reading in self.readings]

    @cached_property
    def may_replace(self) -> NDArray[np.bool_]:
        """Whether the row's statement came after the column's, from the same author."""
        known: dict[object, int] = {}
        author = np.array([known.setdefault(author, len(known)) for author in self.authors])
        follows = _same(self.thread) & (_difference(self.position) > 0)
        gap = _difference(self.said_at)
        later: NDArray[np.bool_] = _same(author) & ((gap > 0) | ((gap == 0) & follows))
        return later

    @cached_property
    def may_outdate(self) -> NDArray[np.bool_]:
        """The same, less what no guess may overrule: an addition adds, and a constraint holds until it is changed."""
        adds = self.short & (self.traits[:, Cue.TELLS_ADDITION] > 0)
        open_to_change = np.logical_or.outer(self.changing, chance(self.traits[:, Trait.CONSTRAINT]) < STANDS_OUT)
        pairs: NDArray[np.bool_] = self.may_replace & ~adds[:, np.newaxis] & open_to_change
        return pairs

    @cached_property
    def short(self) -> NDArray[np.bool_]:
        return np.array([len(text) <= _ONE_CLAUSE for text in self.texts])

    @cached_property
    def changing(self) -> NDArray[np.bool_]:
        return (self.traits[:, Cue.TELLS_CHANGE] > 0) | (self.traits[:, Trait.CHANGE] > 0)

    @cached_property
    def cosines(self) -> Floats:
        return self.vectors @ self.vectors.T

    @cached_property
    def usual_cosines(self) -> Floats:
        """Each one's mean cosine with the others. A few others say little of what is usual."""
        usual: Floats = (self.cosines.sum(axis=1) - self.cosines.diagonal()) / (len(self.texts) + _FEW)
        return usual

    @cached_property
    def likeness(self) -> Signals:
        """What each two have in common."""
        overlaps = dict(zip(_SORTS, _overlaps([reading.items for reading in self.readings]), strict=True))
        signals = {f"same_{name}": same for name, same in overlaps.items()}
        for name in ("numbers", "names", "identifiers"):
            has = overlaps[name].diagonal() > 0
            signals[f"other_{name}"] = np.outer(has, has) - overlaps[name]
        people = np.array([hash(reading.someone_else) for reading in self.readings])
        return signals | {"other_person": (~_same(people)).astype(float)}


def pair_signals(statements: Statements, sense: Sense, models: Fitted) -> Signals:
    """A row for each statement as the newer, and a column for it as the older."""
    traits = trait_signals(statements.traits)
    own = {one.name.lower(): traits[one.name.lower()] for one in (*_OF_EACH_SIDE, *Cue)}
    signals = statements.likeness | of_each_side(own | {"length": np.log1p([len(text) for text in statements.texts])})
    signals["same_thread"] = (_same(statements.thread) & (statements.thread != 0)).astype(float)
    signals["gap"] = np.log1p(np.abs(_difference(statements.said_at)).clip(max=30 * DAY) / DAY)
    if sense is Sense.KNOWN_MODEL:
        usual = statements.usual_cosines
        signals["alike"] = statements.cosines
        signals["unusually_alike"] = statements.cosines - np.add.outer(usual, usual) / 2
        signals["succeeds"] = models.leanings["statement"].among(statements.vectors)
    return signals


def of_each_side(signals: Signals) -> Signals:
    newer = {f"newer_{name}": values[:, np.newaxis] for name, values in signals.items()}
    return newer | {f"older_{name}": values[np.newaxis, :] for name, values in signals.items()}


def _overlaps(items: Sequence[NDArray[np.int64]]) -> Floats:
    """For each of `_SORTS`, the cosine of each two texts' sets."""
    count, joined = len(items), np.concatenate(items)
    order = joined.argsort()
    joined, text = joined[order], np.arange(count).repeat(list(map(len, items)))[order]
    is_first = np.ones(len(joined), bool)
    is_first[1:] = joined[1:] != joined[:-1]
    item = is_first.cumsum()
    texts_with, sort = np.bincount(item)[item], joined >> _HASH_BITS
    rarity = np.log1p((count + _FEW) / np.arange(1, count + 1)) ** 2
    # Rounded so that sums are exact, as the order of hashes differs from one process to the next.
    weight = np.where(sort == _SORTS.index("rare_words"), (rarity * 2**36).round()[texts_with - 1] / 2**36, 1)
    common = texts_with > 1
    shared = joined[common & is_first]
    cells = shared.searchsorted(joined[common]), text[common]
    weighed, present = np.zeros((2, len(shared), count))
    weighed[cells], present[cells] = weight[common], 1
    spans = pairwise([*shared.searchsorted(_FIRST_OF_SORT).tolist(), len(shared)])
    overlaps, each = np.array([weighed[a:b].T @ present[a:b] for a, b in spans]), np.arange(count)
    sizes = np.bincount(sort * count + text, weight, len(_SORTS) * count).reshape(-1, count)
    overlaps[:, each, each] = sizes
    norms = np.sqrt(sizes).clip(min=1e-9)
    cosines: Floats = overlaps / (norms[:, :, np.newaxis] * norms[:, np.newaxis, :])
    return cosines


def _difference(values: NDArray[np.int64] | Floats) -> Floats:
    return np.subtract.outer(values, values).astype(float)


def _same(values: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.equal.outer(values, values)
