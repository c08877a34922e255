"""Judges how well stored statements answer a question."""

import re
import threading
from collections.abc import Sequence
from functools import cache

from threadpoolctl import ThreadpoolController

from projections.search.cross_encoder import CrossEncoder
from projections.search.loading import Loader

DEFAULT_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
THRESHOLD = -4.0  # a logit of the default model; docs/extraction.md says how it was chosen
TIE = 0.5  # statements that differ only in a name or a number score about this far apart

_TO_FIRST_PERSON = [
    (re.compile(rf"\b(?:{words})\b", re.IGNORECASE), replacement)
    for words, replacement in (
        ("the user['’]s|their|his|her", "my"),
        ("the user|they|he|she", "I"),
        ("does I", "do I"),
        ("is I|are I", "am I"),
        ("has I", "have I"),
    )
]
DOWNLOAD_SECONDS = 60  # a question has no other way to its answer, so it waits for the first download
JUDGES = Loader("model", CrossEncoder)
_lock = threading.Lock()  # one caller at a time, which bounds memory
_thread_pools = cache(ThreadpoolController)


async def load_judge() -> None:
    """So that `supports` holds no thread while the model loads."""
    await JUDGES.at_hand(DEFAULT_MODEL, download_seconds=DOWNLOAD_SECONDS)


def first_of_the_best(scores: Sequence[float]) -> int | None:
    """The index of the first score that ties with the best, or None if even that is too weak."""
    enough = max(max(scores) - TIE, THRESHOLD)
    return next((index for index, score in enumerate(scores) if score >= enough), None)


def supports(question: str, statements: Sequence[str], model: str = DEFAULT_MODEL) -> list[float]:
    """How well each statement answers `question`, as a logit. Blocks.

    `model` is a hub name or a folder. Raises Unavailable when it cannot be loaded.
    """
    # People store "I work at Acme" and agents ask "Where does the user work?". The model does not
    # know that these are one person, so each statement is also scored against "Where do I work?".
    wordings = dict.fromkeys((question, _in_first_person(question)))
    pairs = [(wording, statement) for wording in wordings for statement in statements]
    # The matrices are too small to gain from more threads, which on a busy machine spin for each other.
    with _lock, _thread_pools().limit(limits=1, user_api="blas"):
        logits = JUDGES.load(model).logits(pairs)
    scores: list[float] = logits.reshape(len(wordings), len(statements)).max(axis=0).tolist()
    return scores


def _in_first_person(question: str) -> str:
    for pattern, replacement in _TO_FIRST_PERSON:
        question = pattern.sub(replacement, question)
    return question
