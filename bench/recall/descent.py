"""Fits a classifier or a network to examples."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from projections.search.fitted import Classifier, Leaning, Network, Signals

_FEWEST_CHATS = 4  # that must have a mark, so that no one's name or story is learned
_MARK_DECAY, _VECTOR_DECAY = 0.08, 0.15
_LEANING_DECAY, _LEANING_RANK = 8.0, 64
_STARTS, _STEPS, _BATCHES, _RATE = 3, 300, 10, 0.02


class Text(NamedTuple):
    chat: str
    marks: set[str]
    vector: np.ndarray
    labels: Sequence[bool]


class Group(NamedTuple):
    """Rows of signals, and how right each row is."""

    names: list[str]
    table: np.ndarray
    target: np.ndarray
    start: np.ndarray
    """What the network's scores are added to."""
    sizes: np.ndarray
    """How many rows each of its choices has."""

    @classmethod
    def of(cls, signals: Signals, target: np.ndarray, among: np.ndarray | None = None, start: str = "") -> "Group":
        among = np.ones(target.shape, bool) if among is None else among
        names = sorted(signals)
        # In a table of pairs, each column is a choice.
        places = np.nonzero(among.T)[::-1]
        table = np.array([np.broadcast_to(signals[name], among.shape)[places] for name in names], np.float32).T
        first, sizes = table[:, names.index(start)] if start else 0 * table[:, 0], np.atleast_1d(among.sum(axis=0))
        return cls(names, table, target[places].astype(np.float32), first, sizes[sizes > 0])


def classifier(texts: Sequence[Text], others: Sequence[Text], with_vector: bool) -> Classifier:
    texts = [*texts, *others]
    chats: dict[str, set[str]] = {}
    for text in texts:
        for mark in text.marks:
            chats.setdefault(mark, set()).add(text.chat)
    marks = sorted(mark for mark, some in chats.items() if len(some) >= _FEWEST_CHATS)
    columns = {mark: column for column, mark in enumerate(marks)}
    rows = [sorted(columns[mark] for mark in text.marks if mark in columns) for text in texts]
    sizes = np.array(list(map(len, rows)))
    table = sparse.csr_array((np.repeat(sizes.clip(1) ** -0.5, sizes), np.concatenate(rows), [0, *sizes.cumsum()]))
    vectors = np.array([text.vector if with_vector else () for text in texts], float)
    labels = np.array([text.labels for text in texts], float)
    decay = np.repeat([_MARK_DECAY, _VECTOR_DECAY, 0], [len(marks), vectors.shape[1], 1])[:, np.newaxis]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(len(decay), -1)
        odds = table @ weights[: len(marks)] + vectors @ weights[len(marks) : -1] + weights[-1]
        errors = expit(odds) - labels
        slope = np.vstack([table.T @ errors, vectors.T @ errors, errors.sum(axis=0)]) + decay * weights
        return (np.logaddexp(0, odds) - labels * odds).sum() + (decay * weights**2).sum() / 2, slope.ravel()

    start = np.zeros(len(decay) * labels.shape[1])
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x.reshape(len(decay), -1)
    return Classifier(np.array(marks), weights[: len(marks)], weights[len(marks) : -1], weights[-1])


def leaning(examples: Sequence[tuple[np.ndarray, np.ndarray]]) -> Leaning:
    """A ridge regression from queries to the directions of their answers, cut down to its strongest part."""
    queries, directions = (np.array(side, float) for side in zip(*examples, strict=True))
    centre = queries.mean(axis=0)
    queries -= centre
    whole = np.linalg.solve(queries.T @ queries + _LEANING_DECAY * np.eye(len(centre)), queries.T @ directions)
    predicted = queries @ whole
    outward = np.linalg.eigh(predicted.T @ predicted)[1][:, -_LEANING_RANK:]
    return Leaning(centre, whole @ outward, outward.T)


Slope = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def choosing(scores: np.ndarray, target: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The slope of the loss when each group is to put its right rows first."""
    starts = sizes.cumsum() - sizes
    chances = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes))
    chances /= np.repeat(np.add.reduceat(chances, starts), sizes)
    return chances - target / np.repeat(np.add.reduceat(target, starts), sizes)


def choosing_or_not(scores: np.ndarray, target: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The same, when no row may be right. That has a score of 0."""
    starts, odds = sizes.cumsum() - sizes, np.exp(scores.clip(max=30))
    chances = odds / np.repeat(1 + np.add.reduceat(odds, starts), sizes)
    return chances - target / np.repeat(np.add.reduceat(target, starts).clip(min=1), sizes)


def judging(scores: np.ndarray, target: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The slope of the loss when each score is to be the log-odds that its row is right."""
    return expit(scores) - target


def network(groups: Sequence[Group], slope_of: Slope, hidden: int, decay: float) -> Network:
    """The mean of a few, as one alone owes much to its start."""
    some = [_descend(groups, slope_of, hidden, decay, seed) for seed in range(_STARTS if hidden else 1)]
    return Network(
        some[0].signals,
        np.mean([one.direct for one in some], axis=0),
        np.hstack([one.hidden for one in some]),
        np.concatenate([one.hidden_bias for one in some]),
        np.concatenate([one.output for one in some]) / len(some),
        np.mean([one.bias for one in some], axis=0),
    )


def _descend(groups: Sequence[Group], slope_of: Slope, hidden: int, decay: float, seed: int) -> Network:
    """By Adam."""
    chance = np.random.default_rng(seed)
    sample = np.vstack([group.table for group in groups[::3]])
    mean, spread = sample.mean(axis=0), sample.std(axis=0).clip(min=0.05)
    batches = [
        (
            (np.vstack([groups[at].table for at in some]) - mean) / spread,
            np.concatenate([groups[at].target for at in some]),
            np.concatenate([groups[at].start for at in some]),
            np.concatenate([groups[at].sizes for at in some]),
        )
        for some in np.array_split(chance.permutation(len(groups)), _BATCHES)
    ]
    shapes = [(len(mean),), (len(mean), hidden), (hidden,), (hidden,), ()]
    weights = [np.array(chance.normal(0, 0.05, shape), np.float32) for shape in shapes]
    weights[-1] -= 3 * (slope_of is not choosing)
    speeds, sizes = [0 * part for part in weights], [0 * part for part in weights]
    for step in range(1, _STEPS + 1):
        table, target, start, counts = batches[step % _BATCHES]
        direct, inner, inner_bias, output, bias = weights
        layer = np.tanh(table @ inner + inner_bias)
        errors = slope_of(start + table @ direct + layer @ output + bias, target, counts) / np.float32(len(counts))
        back = np.outer(errors, output) * (1 - layer**2)
        slopes = [
            errors @ table + decay * direct,
            table.T @ back + decay * inner,
            back.sum(axis=0),
            errors @ layer + decay * output,
            errors.sum(),
        ]
        for part, slope in enumerate(slopes):
            speeds[part] = 0.9 * speeds[part] + 0.1 * slope
            sizes[part] = 0.99 * sizes[part] + 0.01 * slope**2
            pace = _RATE * (1 - step / _STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            weights[part] = np.float32(weights[part] - pace * speeds[part] / (np.sqrt(sizes[part]) + 1e-6))
    direct, inner, inner_bias, output, bias = (np.asarray(part, float) for part in weights)
    direct, inner = direct / spread, inner / spread[:, np.newaxis]
    return Network(np.array(groups[0].names), direct, inner, inner_bias - mean @ inner, output, bias - mean @ direct)
