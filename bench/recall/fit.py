"""Fits the ranking's weights to the chats in `data/`, and says how they do on chats that they were not fitted to.

The chats are dealt into folds. Each step is fitted once without each fold, and a chat always passes through the
models that never saw it. So a later step learns how far to trust an earlier one, and the figures are held out.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from bench.recall import cases, composing, descent, labelled
from bench.recall.cases import NOTES, USER_ONLY, WHOLE, Case
from bench.recall.descent import choosing, choosing_or_not, judging
from bench.recall.labelled import Chat
from bench.recall.offline import Indexed, Vectors, pieces_of
from projections.search.fitted import WEIGHTS_FILE, Fitted, Sense
from projections.search.traits import without_framing

FOLDS = 3
_FLOORS = (0.1, 0.3, 0.5)  # of `min_relevance`
# In their order: how each is judged, its hidden units, and how hard its weights are pulled towards zero.
NETWORKS = {
    "first": (choosing, 0, 0.01),
    "match": (judging, 0, 0.001),
    "topic": (choosing, 8, 0.02),
    "replaces": (choosing_or_not, 12, 0.008),
    "answers": (choosing, 8, 0.02),
    "fit": (judging, 4, 0.01),
}


class Fitting:
    def __init__(self, chats: Sequence[Chat]) -> None:
        self.vectors = Vectors()
        self.chats = [(chat, pieces_of(chat, self.vectors)) for chat in chats]
        self.fold = {name: number % FOLDS for number, name in enumerate(dict.fromkeys(chat.name for chat in chats))}
        self.models = [Fitted({}, {}, {}) for _ in range(FOLDS + 1)]  # the last has seen every chat

    def cross(self, kind: str, name: str, examples: Iterable[tuple[Chat, Any]], fit: Callable[[Any], Any]) -> None:
        dealt = [(self.fold[chat.name], example) for chat, example in examples if example is not None]
        for number, models in enumerate(self.models):
            getattr(models, kind)[name] = fit([example for fold, example in dealt if fold != number])

    def classifiers(self) -> None:
        sources = {
            "statement": partial(cases.statement_texts, role="user"),
            "reply": partial(cases.statement_texts, role="assistant"),
            "query": lambda chat, _: cases.query_texts(chat, self.vectors),
        }
        for name, source in sources.items():
            texts = {
                (chat.name, frozenset(text.marks)): (chat, text)
                for chat, pieces in self.chats
                for text in source(chat, pieces)
            }
            sayings = list(cases.saying_texts(self.vectors)) if name == "statement" else []
            for sense in (Sense.KNOWN_MODEL, Sense.WORDS):
                fit = partial(descent.classifier, others=sayings, with_vector=sense is Sense.KNOWN_MODEL)
                self.cross("classifiers", f"{name}.{sense}", texts.values(), fit)
        pairs = ((chat, pair) for chat, pieces in self.chats for pair in cases.successions(chat, pieces))
        self.cross("leanings", "statement", pairs, descent.leaning)
        self.vectors.keep()

    def cases(self, sense: Sense) -> list[Case]:
        """Every question, put to the whole chat. Some are also put to less of it."""
        asked, pairs = [], []
        for chat, pieces in self.chats:
            models = self.models[self.fold[chat.name]]
            indexed = Indexed(pieces, sense, models)
            pairs += [(chat, group) for group in cases.outdating(chat, indexed, sense, models)]
            for number, one in enumerate(chat.questions):
                less = [] if one.kind == "assistant" or chat.composed else [USER_ONLY, NOTES][number % 3 :][:1]
                vector = self.vectors[without_framing(models, one.question)]
                asked += [Case(chat, one, indexed, form, vector, sense, models) for form in (WHOLE, *less)]
        fit = partial(descent.network, slope_of=choosing_or_not, hidden=6, decay=0.005)
        self.cross("networks", f"outdates.{sense}", pairs, fit)
        if sense is Sense.KNOWN_MODEL:
            self.cross("leanings", "query", ((case.chat, case.leaning()) for case in asked), descent.leaning)
        return asked

    def network(self, name: str, sense: Sense, asked: Sequence[Case]) -> None:
        slope, hidden, decay = NETWORKS[name]
        fit = partial(descent.network, slope_of=slope, hidden=hidden, decay=decay)
        self.cross("networks", f"{name}.{sense}", ((case.chat, getattr(case, name)()) for case in asked), fit)

    def save(self, file: Path) -> None:
        models = self.models[-1]
        fields = {f"network:{name}": network._asdict() for name, network in models.networks.items()}
        fields |= {f"leaning:{name}": leaning._asdict() for name, leaning in models.leanings.items()}
        fields |= {f"classifier:{name}": asdict(classifier) for name, classifier in models.classifiers.items()}
        arrays = {
            f"{name}:{field}": np.asarray(array) for name, some in fields.items() for field, array in some.items()
        }
        for key, array in arrays.items():
            if array.dtype.kind == "f":
                arrays[key] = array.astype(np.float32 if key.startswith("network") else np.float16)
        np.savez_compressed(file, **arrays)


def figures(asked: Iterable[Case]) -> dict[str, float]:
    results = defaultdict(list)
    for case in asked:
        question = case.asked
        if not (question.answer or question.kind == "unknown") or case.chat.composed:
            continue
        placed = [one for one in case.ordering.placed(case.details) if one.worth_telling][:10]
        for floor in _FLOORS if question.kind != "request" else ():
            name = f"no hit at {floor} {'with' if question.evidence else 'without'} an answer"
            results[name].append(all(one.fit < floor for one in placed))
        if not question.evidence:
            continue
        hits = [case.pieces[one.row] for one in placed]
        first = bool(hits) and question.is_answered_by(hits[0].entry.text)
        results["in the first five"].append(any(question.is_answered_by(hit.entry.text) for hit in hits[:5]))
        if question.kind != "request":
            results["first"].append(first)
        if question.kind in ("changed", "stable"):
            noted = {case.pieces[one.row].message.id: one.followed_by is not None for one in placed}
            sort, ids = ("former", question.outdated) if question.kind == "changed" else ("current", question.evidence)
            true = (id_ for id_ in ids if id_ not in case.chat.labels["unserious"])
            results[f"{sort} called older"] += [noted[id_] for id_ in true if id_ in noted]
        if question.kind == "changed":
            results["outdated first"].append(not first and bool(hits) and hits[0].message.id in question.outdated)
        results["junk hits"] += [hit.message.id in case.chat.labels["junk"] for hit in hits]
    return {name: mean(values) for name, values in sorted(results.items())}


def own_chats() -> list[Chat]:
    written = composing.with_deeds(labelled.read(labelled.DATA))
    return list(map(composing.with_lookups, [*written, *composing.composed()]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall.fit", description=__doc__)
    parser.add_argument("--save", action="store_true", help="replace the weights that memfold uses")
    options = parser.parse_args()
    fitting = Fitting(own_chats())
    fitting.classifiers()
    for sense in Sense:
        asked = fitting.cases(sense)
        for name in NETWORKS:
            fitting.network(name, sense, asked)
        found = figures(case for case in asked if case.form == WHOLE)
        print(f"{sense}:", ", ".join(f"{name} {value:.3f}" for name, value in found.items()), flush=True)
    if options.save:
        fitting.save(WEIGHTS_FILE)


if __name__ == "__main__":
    main()
