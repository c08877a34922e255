"""The default extractor: keeps what was said, in the words it was said in, with no language model."""

from collections.abc import Collection, Sequence

from events.domain.memories.model import MAX_MEMORY_CHARACTERS
from events.text.blobs import OMISSION
from events.text.statements.notes import FIRST_PERSON_SENTENCE, statements_of
from events.text.statements.splitting import LIMIT, clean, message_pieces, packed, sentences, worth_learning
from workers.extraction import wording
from workers.extraction.model import Statement, Turn
from workers.extraction.picks import picked

_LONGEST_ANSWER = 60
_LONGEST_QUESTION = 300
_LONGEST_OFFER = 4000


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


def whole(turn: Turn) -> Statement:
    return _statement(turn.text, turn.text, turn.key)


def from_reply(turn: Turn) -> list[Statement]:
    """An assistant's reply stays whole, as far as a memory can hold it. The index cuts it into passages."""
    text = worth_learning(turn.text).strip()
    pieces = [text] if len(text) <= MAX_MEMORY_CHARACTERS else packed(sentences(text), MAX_MEMORY_CHARACTERS)
    kept = (piece for piece in map(str.strip, pieces) if piece != OMISSION and not wording.is_filler(piece))
    return [Statement(piece, wording.category_of(piece), wording.ASSERTED, (turn.key,), piece) for piece in kept]


def from_note(text: str) -> list[Statement]:
    return [_statement(words, quote) for words, quote in statements_of(text).items()]


def _statement(text: str, quote: str, *turns: str) -> Statement:
    return Statement(text, wording.category_of(text), wording.confidence_of(quote), turns, quote)


def _as_answer(reply: str, turn: Turn, previous: Turn) -> Statement | None:
    """A reply too short to stand alone, with the question that it answers or the item that it picks."""
    if (previous.role, previous.speaker) == (turn.role, turn.speaker):
        return None
    if pick := picked(reply, clean(previous.text)[-_LONGEST_OFFER:]):
        lead, item = pick
        text = f"{lead or _question_in(previous)} — {reply} ({item})".removeprefix(" — ")
    elif _is_short_answer(reply) and (question := _question_in(previous)):
        text = f"{question} — {reply}"
    else:
        return None
    confidence = wording.confidence_of(text, wording.ANSWERED)
    return Statement(text, wording.category_of(text), confidence, (turn.key, previous.key), reply, lender=previous.key)


def _question_in(turn: Turn) -> str:
    asked = [span.strip() for span in sentences(clean(turn.text)[-LIMIT:])]
    return " ".join(filter(wording.is_question, asked))[-_LONGEST_QUESTION:]


def _is_short_answer(reply: str) -> bool:
    if len(reply) > _LONGEST_ANSWER or wording.is_courtesy(reply) or wording.is_question(reply):
        return False
    if wording.opens_with_yes_or_no(reply):
        return True
    return len(reply.split()) <= 5 and not FIRST_PERSON_SENTENCE.match(reply)
