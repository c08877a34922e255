"""The default extractor: keeps what was said, in the words it was said in, with no language model."""

from collections.abc import Collection, Sequence

from events.text.statements.notes import FIRST_PERSON_SENTENCE, statements_of
from events.text.statements.splitting import LIMIT, clean, message_pieces, sentences
from workers.extraction import wording
from workers.extraction.model import Statement, Turn

_LONGEST_ANSWER = 60
_LONGEST_QUESTION = 300


def from_turns(turns: Sequence[Turn], *, roles: Collection[str]) -> list[Statement]:
    """The statements of the turns whose role is in `roles`, in order. Repeats stay: each is a support."""
    statements = []
    for index, turn in enumerate(turns):
        if turn.role not in roles:
            continue
        pieces = message_pieces(turn.text)
        if index and len(pieces) == 1 and (answer := _as_answer(pieces[0], turn, turns[index - 1])):
            statements.append(answer)
        else:
            statements += [_statement(piece, piece, turn.key) for piece in pieces if not wording.is_filler(piece)]
    return statements


def from_note(text: str) -> list[Statement]:
    return [_statement(words, quote) for words, quote in statements_of(text).items()]


def _statement(text: str, quote: str, *turns: str) -> Statement:
    return Statement(text, wording.category_of(text), wording.confidence_of(quote), turns, quote)


def _as_answer(reply: str, turn: Turn, previous: Turn) -> Statement | None:
    """A reply too short to stand alone, behind the question that it answers."""
    if (previous.role, previous.speaker) == (turn.role, turn.speaker) or not _is_short_answer(reply):
        return None
    asked = [span.strip() for span in sentences(clean(previous.text)[-LIMIT:])]
    question = " ".join(filter(wording.is_question, asked))[-_LONGEST_QUESTION:]
    if not question:
        return None
    text = f"{question} — {reply}"
    confidence = wording.confidence_of(text, wording.ANSWERED)
    return Statement(text, wording.category_of(text), confidence, (turn.key, previous.key), reply)


def _is_short_answer(reply: str) -> bool:
    if len(reply) > _LONGEST_ANSWER or wording.is_courtesy(reply) or wording.is_question(reply):
        return False
    if wording.opens_with_yes_or_no(reply):
        return True
    return len(reply.split()) <= 5 and not FIRST_PERSON_SENTENCE.match(reply)
