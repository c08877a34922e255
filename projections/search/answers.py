"""Judges which stored statement, if any, answers a question."""

import asyncio
import re
import threading
from collections.abc import Sequence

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


async def judge(question: str, statements: Sequence[str]) -> int | None:
    """`best_supported`, holding no thread while the model loads."""
    if statements:
        await JUDGES.at_hand(DEFAULT_MODEL, download_seconds=DOWNLOAD_SECONDS)
    return await asyncio.to_thread(best_supported, question, statements)


def best_supported(question: str, statements: Sequence[str], model: str = DEFAULT_MODEL) -> int | None:
    """The index of the statement that answers `question` (the first of those that tie), or None. Blocks.

    `model` is a hub name or a folder. Raises Unavailable when it cannot be loaded.
    """
    if not statements:
        return None
    # People store "I work at Acme" and agents ask "Where does the user work?". The model does not
    # know that these are one person, so each statement is also scored against "Where do I work?".
    wordings = dict.fromkeys((question, _in_first_person(question)))
    pairs = [(wording, statement) for wording in wordings for statement in statements]
    with _lock:
        logits = JUDGES.load(model).logits(pairs)
    scores = logits.reshape(len(wordings), len(statements)).max(axis=0)
    return int((scores >= max(scores.max() - TIE, THRESHOLD)).argmax()) if scores.max() >= THRESHOLD else None


def _in_first_person(question: str) -> str:
    for pattern, replacement in _TO_FIRST_PERSON:
        question = pattern.sub(replacement, question)
    return question
