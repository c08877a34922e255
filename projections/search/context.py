"""Writing hits and a profile out for a prompt, within a budget of characters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, tzinfo
from functools import partial
from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.memories.model import Memory
from events.domain.model import subject_id
from events.store.head import Head
from events.text import recalled
from projections.kinds.registry import VIEWS
from projections.search.finder import Found, Profiled
from projections.search.flagged import flag_of

PROFILE_SHARE, FIRST_LINE_SHARE = 1 / 4, 1 / 3
EXCERPT_SHARE = 1 / 4  # of the budget, for one reply or passage
SHORTEST_EXCERPT = 80
USUAL_EXCERPT = 240  # which even a small budget allows
LINE_OVERHEAD = 60  # about what a line has besides its text


@dataclass(frozen=True)
class Wording:
    caller: Caller
    zone: tzinfo = UTC  # for what was said in none that is known
    names_subjects: bool = False

    def day(self, memory: Memory) -> date:
        return memory.said_on if memory.zone else memory.said_at.astimezone(self.zone).date()

    def memory(self, memory: Memory, note: str = "", text: str | None = None) -> str:
        """`text` is the part of it to show."""
        voice = recalled.ASSISTANT if memory.is_reply else f"{memory.speaker}: " if memory.speaker else ""
        said = _one_line(f"{self._whose(memory.place.subject)}{voice}{text or memory.content}")
        return recalled.line(self.day(memory), memory.trust.shown(said, self.caller), note)

    def passage(self, found: Found, text: str) -> str:
        head = found.head
        citation = VIEWS[head.kind].citation(head, found.start)
        said = _one_line(f"{self._whose(head.state.place.subject)}{text}")
        shown = citation.trust.shown(said, self.caller) if citation.trust else recalled.flagged(flag_of(found)) + said
        return recalled.line(citation.at.astimezone(self.zone).date(), shown, recalled.origin(citation.source))

    def standing_of(self, memory: Memory, later: Head[Memory] | None) -> str:
        if memory.is_outdated:
            return recalled.superseded(self.day(later.state)) if later and not memory.live else recalled.OUTDATED
        return recalled.followed(self.day(later.state)) if later else ""

    def _whose(self, subject: str) -> str:
        return f"({subject_id(subject)}) " if self.names_subjects and subject_id(subject) else ""


class _Budget:
    def __init__(self, characters: int) -> None:
        self.lines: dict[UUID, str] = {}
        self.room = characters  # for the next line
        self._said: set[str] = set()

    def take(self, head: Head[Any], line: str | None, *, keeping: int = 0) -> None:
        if line and head.stream not in self.lines and line not in self._said and len(line) <= self.room - keeping:
            self.lines[head.stream] = line
            self._said.add(line)
            self.room -= len(line) + 1


def fill(
    wording: Wording,
    found: Sequence[Found],
    profile: Sequence[Profiled],
    later: Mapping[UUID, Head[Memory]],
    max_characters: int,
) -> tuple[str, list[Found], list[Profiled]]:
    """The context, and the hits and the other profile items that it shows.

    The best hit is served first, then the profile up to its share, then the other hits.
    """
    budget = _Budget(max_characters)
    longest = max(USUAL_EXCERPT, int(max_characters * EXCERPT_SHARE))
    profile = [one for one in profile if one.sort == "pinned" or one.rule or one.head.stream not in later]
    rules = {
        one.head.stream: one.rule for one in profile if one.rule and (one.rest_outdated or one.head.stream in later)
    }
    always = {one.head.stream for one in profile if one.sort != "identity"}

    def note(head: Head[Memory]) -> str:
        standing = wording.standing_of(head.state, later.get(head.stream))
        return standing or (recalled.STANDING if head.stream in always else "")

    def profile_line(head: Head[Memory]) -> str:
        rule = rules.get(head.stream)
        return wording.memory(head.state, recalled.STANDING if rule else note(head), rule)

    def take_hit(one: Found, longest: int) -> None:
        state = one.head.state
        if not isinstance(state, Memory):
            line = _excerpt(one, one.hit.text, partial(wording.passage, one), longest, budget.room)
        elif state.background:
            line = _excerpt(one, state.content, partial(wording.memory, state, note(one.head)), longest, budget.room)
        elif one.head.stream in rules:
            older = wording.standing_of(state, later.get(one.head.stream)) or recalled.OLDER
            both = f"{wording.memory(state, older)}\n{profile_line(one.head)}"
            line = both if len(both) <= budget.room else profile_line(one.head)
        else:
            line = wording.memory(state, note(one.head))
        budget.take(one.head, line)

    for one in found[:1]:
        take_hit(one, longest)
    room = budget.room
    for item in profile:
        share = FIRST_LINE_SHARE if budget.room == room else PROFILE_SHARE
        budget.take(item.head, profile_line(item.head), keeping=max(room - int(max_characters * share), 0))
    for place, one in enumerate(found[1:], 1):
        take_hit(one, min(longest, _fair_excerpt(found[place:], budget.room)))
    for item in (item for item in profile if item.head.stream in always):
        budget.take(item.head, profile_line(item.head))

    hits = [one for one in found if one.head.stream in budget.lines]
    shown = [one.head.stream for one in hits]
    others = [item for item in profile if item.head.stream in budget.lines and item.head.stream not in shown]
    return "\n".join(budget.lines[stream] for stream in (*shown, *(item.head.stream for item in others))), hits, others


def _fair_excerpt(waiting: Sequence[Found], room: int) -> int:
    """How long each text that can be cut may be, if all the hits are to fit."""
    lengths = []
    for one in waiting:
        state = one.head.state
        length = len(state.content if isinstance(state, Memory) else one.hit.text)
        room -= LINE_OVERHEAD
        if isinstance(state, Memory) and not state.background:
            room -= length
        else:
            lengths.append(length)
    for place, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - place)):
            return max(share, USUAL_EXCERPT)
        room -= length
    return max([USUAL_EXCERPT, *lengths])


def _excerpt(found: Found, whole: str, line_of: Callable[[str], str], longest: int, room: int) -> str | None:
    """The line for as much of a long text as fits, from where it best answers the query."""
    whole = _one_line(whole)
    most = min(longest, room - (len(line_of("x")) - 1))
    if len(whole) <= most:
        return line_of(whole)
    if most < SHORTEST_EXCERPT:
        return None
    start = max(whole.find(_one_line(found.hit.gist)), 0)
    if start + most > len(whole) or start + len(found.hit.gist) < most - 2:  # there is room for what leads up to it
        earliest = len(whole) - most + 1 if start + most > len(whole) else 0
        start = min(start, whole.find(" ", earliest) + 1 or start) if earliest else 0
    text = (recalled.CUT if start else "") + whole[start:]
    if len(text) > most:
        text = text[: text.rfind(" ", most // 2, most) if " " in text[most // 2 : most] else most - 1] + recalled.CUT
    return line_of(text)


def _one_line(text: str) -> str:
    return " ".join(text.split())
