"""A labelled question put to the ranking, and what each of its steps should make of it."""

import json
import random
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bench.recall.descent import Group, Text
from bench.recall.labelled import DATA, LABELS, Asked, Chat
from bench.recall.offline import Indexed, Piece, Vectors
from projections.search.candidates import Detail, Pooled, statements_of
from projections.search.corrections import pair_signals
from projections.search.fitted import Fitted, Sense
from projections.search.ordering import Asking, Ordering
from projections.search.ranking import Question, Weights
from projections.search.reranking import DEPTH, Reranking
from projections.search.traits import intents_of, marks_of, without_framing

WHOLE, USER_ONLY, NOTES = "whole", "without the assistant's words", "as a few notes"
_FORMER = 0.15  # how right a former value is: it should come next
_ON_TOPIC = 0.8  # and how much it speaks of what was asked
_SHARPNESS = 12.0


def statement_texts(chat: Chat, pieces: Sequence[Piece], role: str) -> Iterator[Text]:
    """With a label for each `Trait`."""
    telling = {id_ for pair in chat.replaces + chat.adds for id_ in pair} | chat.labels["constraints"]
    for asked in chat.questions:
        if asked.kind == "lookup":
            continue
        ids = asked.evidence if asked.kind == "assistant" else asked.evidence + asked.outdated
        telling |= {id_ for id_ in ids if (chat.by_id[id_].role == "assistant") == (asked.kind == "assistant")}
    newer = [{new for new, _ in pairs} for pairs in (chat.replaces, chat.adds)]
    for piece in pieces:
        message = piece.message
        if message.role == role:
            said = chat.sessions[message.session][message.position - (role == "assistant")].id
            labels = [said in ids for ids in (*chat.labels.values(), *newer)]
            aside = message.id in chat.labels["unserious"] | chat.labels["junk"]
            labels.append((chat.composed or message.id in telling) and not aside)
            yield Text(chat.name, marks_of(piece.passage.text), piece.vector, labels)


def saying_texts(vectors: Vectors) -> Iterator[Text]:
    """Statements that were labelled outside any chat. Each counts as a chat of its own."""
    for line in (DATA / "topics" / "sayings.jsonl").read_bytes().splitlines():
        saying = json.loads(line)
        labels = [label in saying["labels"] for label in (*LABELS, "change", "addition")]
        labels.append({"junk", "unserious"}.isdisjoint(saying["labels"]))
        yield Text(saying["text"], marks_of(saying["text"]), vectors[saying["text"]], labels)


def query_texts(chat: Chat, vectors: Vectors) -> Iterator[Text]:
    """With a label for each `Intent`."""
    for asked in chat.questions:
        labels = [asked.kind == kind for kind in ("assistant", "past", "request", "changed", "broad")]
        yield Text(chat.name, marks_of(asked.question), vectors[asked.question], labels)


def successions(chat: Chat, pieces: Sequence[Piece]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A statement's vector, and the way from the statements that are nearest to it to another value of its fact."""
    vectors = {piece.message.id: piece.vector for piece in pieces if piece.message.role == "user"}
    for pair in sorted(chat.outdates):
        for one, other in (pair, pair[::-1]) if vectors.keys() >= set(pair) and len(vectors) > 2 else ():
            rest = np.array([vector for id_, vector in vectors.items() if id_ != one])
            yield vectors[one], vectors[other] - softmax(_SHARPNESS * rest @ vectors[one]) @ rest


def outdating(chat: Chat, indexed: Indexed, sense: Sense, models: Fitted) -> Iterator[Group]:
    """For each message that belongs in the profile, which later one makes it outdated."""
    said = [at for at, piece in enumerate(indexed.pieces) if piece.message.role == "user"]
    ids, rows = [indexed.pieces[at].message.id for at in said], indexed.rows()
    statements = statements_of([rows[at] for at in said], [indexed.details[at] for at in said])
    notable = np.array([indexed.details[at].notability > 0 for at in said])
    target = np.array([[(new, old) in chat.outdates for old in ids] for new in ids])
    among = statements.may_outdate & np.outer(notable, notable | target.any(axis=0))
    if among.any():
        yield Group.of(pair_signals(statements, sense, models), target, among)


class Case:
    def __init__(
        self, chat: Chat, asked: Asked, indexed: Indexed, form: str, vector: np.ndarray, sense: Sense, models: Fitted
    ) -> None:
        self.chat, self.asked, self.form, self.indexed, self.sense = chat, asked, form, indexed, sense
        intents = intents_of(models, asked.question, vector if sense is Sense.KNOWN_MODEL else None)
        question = Question.of(asked.question, chat.now, about=without_framing(models, asked.question))
        rows = indexed.rows(question.terms, None if sense is Sense.WORDS else vector)
        kept = [at for at, row in enumerate(rows) if form == WHOLE or not row.assistant]
        if form == NOTES:
            chance = random.Random(asked.question)
            share, labelled = chance.random() ** 2, asked.evidence + asked.outdated
            kept = [at for at in kept if indexed.pieces[at].message.id in labelled or chance.random() < share] or kept
            rows = [row._replace(thread=0, position=0) for row in rows]
        self._kept, self._vector = kept, vector
        self.pieces = [indexed.pieces[at] for at in kept]
        asking = Asking(chat.now, assistant=True, by_message=True)
        pooled = Pooled.of([rows[at] for at in kept], question.terms)
        self.ordering = Ordering(question, vector, intents, pooled, None, asking, sense, models, Weights())

    @cached_property
    def details(self) -> dict[int, Detail]:
        return {row: self.indexed.details[self._kept[row]] for row in self.ordering.candidates(DEPTH)}

    @cached_property
    def closer(self) -> Reranking:
        return self.ordering.reranking(list(self.details), self.details)

    @cached_property
    def _right(self) -> np.ndarray:
        """The assistant's words are right only if the user's do not say it, and of a long message only one piece is."""
        asked = self.asked
        evidence = [piece.message.id in asked.evidence for piece in self.pieces]
        telling = np.array(
            [is_one and asked.is_answered_by(p.passage.text) for is_one, p in zip(evidence, self.pieces, strict=True)]
        )
        told = {piece.message.id for piece, tells in zip(self.pieces, telling, strict=True) if tells}
        right = telling | [is_one and p.message.id not in told for is_one, p in zip(evidence, self.pieces, strict=True)]
        preferred = right & (self.ordering.pool.assistant == (asked.kind == "assistant"))
        return preferred if preferred.any() else right

    @cached_property
    def _former(self) -> np.ndarray:
        ids = set(self.asked.outdated) - self.chat.labels["unserious"]
        if self.asked.kind == "past":
            ids |= {new for new, old in self.chat.outdates if old in self.asked.evidence}
        return (
            np.array([piece.message.id in ids for piece in self.pieces]) & ~self.ordering.pool.assistant & ~self._right
        )

    @cached_property
    def _on_topic(self) -> np.ndarray:
        ids = set(self.asked.evidence + self.asked.outdated) - self.chat.labels["unserious"]
        return self._former | [piece.message.id in ids for piece in self.pieces]

    def leaning(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The query's vector, and the way from the statements that are nearest to it to those on its topic."""
        target = self._right + _ON_TOPIC * self._former
        if not target.any() or self.form != WHOLE or self.asked.kind == "lookup":
            return None
        vectors = np.array([piece.vector for piece in self.pieces])
        return self._vector, (target / target.sum() - softmax(_SHARPNESS * vectors @ self._vector)) @ vectors

    def first(self) -> Group | None:
        target, among = self._right + _ON_TOPIC * self._former, self.ordering.eligible
        return Group.of(self.ordering.signals, target, among) if target[among].any() else None

    def topic(self) -> Group | None:
        target = (self._right + _ON_TOPIC * self._former)[list(self.details)]
        return Group.of(self.closer.topic_signals, target) if target.any() else None

    def match(self) -> Group | None:
        plain = self.ordering.match_signals
        best = np.zeros(len(self.pieces), bool)
        best[np.argsort(-plain.get("cosine", plain["covered"]))[:10]] = True
        return Group.of(plain, self._on_topic, best)

    def replaces(self) -> Group | None:
        rows = list(self.details)
        if not rows or self.asked.kind == "broad":
            return None
        ids, on_topic = [self.pieces[row].message.id for row in rows], (self._right | self._former)[rows]
        target = np.array([[(new, old) in self.chat.outdates for old in ids] for new in ids])
        if self.asked.kind == "changed":
            target |= np.outer(self._right[rows], self._former[rows])
        target &= np.outer(on_topic, on_topic) & (self.asked.kind != "lookup")
        among = self.closer.contested & on_topic
        return Group.of(self.closer.pair_signals, target, among) if among.any() else None

    def answers(self) -> Group | None:
        right, former = self._right[list(self.details)], self._former[list(self.details)]
        return Group.of(self.closer.answer_signals, right + _FORMER * former, start="topic") if right.any() else None

    def fit(self) -> Group | None:
        return Group.of(self.closer.fit_signals, self._on_topic[list(self.details)]) if self.details else None
