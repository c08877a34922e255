"""What a source teaches, cut into steps that each fit a short transaction."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple, Self

from events.commands.learning import CHANGES_A_STEP, Stride
from events.domain.memories.learning import Finding
from events.domain.messages.model import Messages
from events.store.head import Head


class Piece(NamedTuple):
    """What one statement or message teaches. It is never divided, as one that has a memory counts as read."""

    place: int  # its number in the source
    findings: Sequence[Finding]
    for_model: str | None  # the part under which it is queued for the language model


def pieces_of(findings: Iterable[tuple[int, Finding]], for_model: Mapping[int, str]) -> list[Piece]:
    by_place = defaultdict(list)
    for place, finding in findings:
        by_place[place].append(finding)
    return [Piece(place, by_place.get(place, ()), for_model.get(place)) for place in sorted({*by_place, *for_model})]


@dataclass(frozen=True, kw_only=True)
class Lesson:
    pieces: Sequence[Piece] = ()
    gone: Sequence[str] = ()  # the parts that the source no longer has
    context: Collection[Head[Messages]] = ()  # the other batches that the findings depend on
    start: int = 0  # it says nothing of the places before this one

    def __len__(self) -> int:
        return len(self.pieces) + len(self.gone)

    def split(self, place: int) -> tuple[Stride, Self]:
        """The step that begins at a place, and what it leaves.

        Parts go last, so that a statement that only moved keeps its memory.
        """
        first = last = bisect_left(self.pieces, place, key=attrgetter("place"))
        room = CHANGES_A_STEP
        while room > 0 and last < len(self.pieces):
            room, last = room - max(1, len(self.pieces[last].findings)), last + 1
        taken, room = self.pieces[first:last], max(0, room)
        rest = replace(
            self, pieces=self.pieces[last:], gone=self.gone[room:], start=taken[-1].place + 1 if taken else place
        )
        stride = Stride(
            start=place,
            end=rest.start if rest else None,
            findings=[finding for piece in taken for finding in piece.findings],
            for_model={piece.for_model: piece.place for piece in taken if piece.for_model},
            gone=self.gone[:room],
            context=self.context,
        )
        return stride, rest
