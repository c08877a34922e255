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

from bench.recall import cases, descent, labelled
from bench.recall.cases import NOTES, USER_ONLY, WHOLE, Case
from bench.recall.descent import choosing, judging
from bench.recall.labelled import Chat
from bench.recall.offline import Indexed, Vectors, pieces_of
from projections.search.fitted import WEIGHTS_FILE, Fitted, Sense

FOLDS = 4
# In their order: how each is judged, its hidden units, and how hard its weights are pulled towards zero.
NETWORKS = {
    "topic": (choosing, 8, 0.01),
    "match": (judging, 0, 0.001),
    "replaces": (judging, 8, 0.01),
    "answers": (choosing, 8, 0.02),
    "fit": (judging, 4, 0.01),
}


class Fitting:
    def __init__(self, chats: Sequence[Chat]) -> None:
        self.chats, self.vectors = chats, Vectors()
        self.pieces = {chat.name: pieces_of(chat, self.vectors) for chat in chats}
        self.vectors.keep()
        self.fold = {chat.name: number % FOLDS for number, chat in enumerate(chats)}
        self.models = [Fitted({}, {}) for _ in range(FOLDS + 1)]  # the last has seen every chat

    def cross(self, kind: str, name: str, examples: Iterable[tuple[Chat, Any]], fit: Callable[[Any], Any]) -> None:
        dealt = [(self.fold[chat.name], example) for chat, example in examples if example is not None]
        for number, models in enumerate(self.models):
            getattr(models, kind)[name] = fit([example for fold, example in dealt if fold != number])

    def classifiers(self) -> None:
        sources = {
            "statement": lambda chat: cases.statement_texts(chat, self.pieces[chat.name], "user"),
            "reply": lambda chat: cases.statement_texts(chat, self.pieces[chat.name], "assistant"),
            "query": lambda chat: cases.query_texts(chat, self.vectors),
        }
        for name, source in sources.items():
            texts = [(chat, text) for chat in self.chats for text in source(chat)]
            for sense in (Sense.KNOWN_MODEL, Sense.WORDS):
                fit = partial(descent.classifier, with_vector=sense is Sense.KNOWN_MODEL)
                self.cross("classifiers", f"{name}.{sense}", texts, fit)
        self.vectors.keep()

    def networks(self, sense: Sense) -> list[Case]:
        asked, pairs = [], []
        for chat in self.chats:
            models = self.models[self.fold[chat.name]]
            indexed = Indexed(self.pieces[chat.name], sense, models)
            pairs += [(chat, group) for group in cases.outdating(chat, indexed, sense)]
            for number, one in enumerate(chat.questions):
                forms = [WHOLE] if one.kind == "assistant" else [WHOLE, (USER_ONLY, NOTES)[number % 2]]
                asked += [Case(chat, one, indexed, form, self.vectors[one.question], sense, models) for form in forms]
        self.cross(
            "networks", f"outdates.{sense}", pairs, partial(descent.network, slope_of=judging, hidden=4, decay=0.1)
        )
        for name, (slope, hidden, decay) in NETWORKS.items():
            fit = partial(descent.network, slope_of=slope, hidden=hidden, decay=decay)
            self.cross("networks", f"{name}.{sense}", ((case.chat, getattr(case, name)()) for case in asked), fit)
        return asked

    def save(self, file: Path) -> None:
        models = self.models[-1]
        fields = {f"network:{name}": network._asdict() for name, network in models.networks.items()}
        fields |= {f"classifier:{name}": asdict(classifier) for name, classifier in models.classifiers.items()}
        arrays = {
            f"{name}:{field}": np.asarray(array) for name, some in fields.items() for field, array in some.items()
        }
        for key, array in arrays.items():
            if array.dtype.kind == "f":
                arrays[key] = array.astype(np.float16 if key.startswith("classifier") else np.float32)
        np.savez_compressed(file, **arrays)


def figures(asked: Iterable[Case]) -> dict[str, float]:
    results = defaultdict(list)
    for case in asked:
        question = case.asked
        if not question.evidence:
            continue
        placed = case.ordering.placed(case.details)
        hits = [case.pieces[one.row] for one in placed if one.worth_telling][:10]
        first = bool(hits) and question.is_answered_by(hits[0].entry.text)
        results["in the first five"].append(any(question.is_answered_by(hit.entry.text) for hit in hits[:5]))
        results[question.kind].append(first)
        if question.kind != "request":
            results["first"].append(first)
        if question.kind == "changed":
            results["outdated first"].append(not first and bool(hits) and hits[0].message.id in question.outdated)
        results["junk hits"] += [hit.message.id in case.chat.labels["junk"] for hit in hits]
    return {name: mean(values) for name, values in sorted(results.items())}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall.fit", description=__doc__)
    parser.add_argument("--save", action="store_true", help="replace the weights that memfold uses")
    options = parser.parse_args()
    fitting = Fitting(labelled.read(labelled.DATA))
    fitting.classifiers()
    for sense in Sense:
        asked = fitting.networks(sense)
        for form in (WHOLE, USER_ONLY):
            found = figures(case for case in asked if case.form == form)
            print(f"{sense}, {form}:", ", ".join(f"{name} {value:.3f}" for name, value in found.items()), flush=True)
    if options.save:
        fitting.save(WEIGHTS_FILE)


if __name__ == "__main__":
    main()
