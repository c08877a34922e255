"""A memory in an export."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from events.domain.memories.events import Learned, Relabelled, RolledBack, Superseded, Supported, Updated
from events.domain.memories.gist import Gist
from events.domain.memories.labels import flag_of, metadata_flag, screened
from events.domain.memories.model import Memory, Support
from events.domain.model import Event
from events.domain.portability import LEFT_OUT, NO_TRUST, Portability, Redaction, Rescreen, among
from events.domain.review import Trust

NOBODY = UUID(int=0)


@dataclass(frozen=True)
class _Served(Redaction[Memory]):
    hidden: Collection[int] = ()  # the versions that were still withheld when they were replaced

    def event(self, event: Event, version: int, known: Collection[UUID]) -> Event:
        changes: dict[str, Any] = {}
        match event:
            case Learned():
                changes = {"replaces": among(event.replaces, known), "support": self._support(event.support)}
                changes |= {"place": replace(event.place, name="")} if self.hidden else {}
            case Supported():
                changes = {"replaces": among(event.replaces, known), "support": self._support(event.support)}
            case Superseded():
                changes = {"by": _or_nobody(event.by, known)}
            case RolledBack():
                supports = tuple(map(self._support, event.supports))
                changes = {"supports": supports, "superseded_by": _or_nobody(event.superseded_by, known)}
        if self.hidden and hasattr(event, "name"):  # a memory's name is a digest of its text
            changes["name"] = ""
        if version in self.hidden and isinstance(event, Learned | Updated):
            changes |= {"content": LEFT_OUT, "trust": NO_TRUST}
        if self.hidden and isinstance(event, Learned) and event.own_words:
            changes["own_words"] = LEFT_OUT
        return replace(event, **changes)

    def state(self, state: Memory, known: Collection[UUID]) -> Memory:
        hidden = state.version in self.hidden
        return replace(
            state,
            place=replace(state.place, name="") if self.hidden else state.place,
            content=LEFT_OUT if hidden else state.content,
            trust=NO_TRUST if hidden else state.trust,
            own_words=state.own_words and (LEFT_OUT if self.hidden else state.own_words),
            supports=tuple(map(self._support, state.supports)),
            earlier=tuple(revision for revision in state.earlier if revision.version not in self.hidden),
            replaces=among(state.replaces, known),
            superseded_by=_or_nobody(state.superseded_by, known),
        )

    def _support(self, support: Support) -> Support:
        return replace(support, quote=None, gist=support.gist and Gist()) if self.hidden else support


def _or_nobody(stream: UUID | None, known: Collection[UUID]) -> UUID | None:
    return stream if stream is None or stream in known else NOBODY


class MemoryPortability(Portability[Memory]):
    def contents(self, state: Memory) -> dict[str, Any]:
        about = {"speaker": state.speaker, "category": state.category, "said_at": state.said_at}
        about |= {"role": state.role, "pinned": state.pinned, "metadata": state.metadata}
        return {"content": state.content, **about, **vars(state.trust)}

    def redaction(self, state: Memory, events: Sequence[tuple[int, Event]], *, raw: bool) -> Redaction[Memory]:
        served = {revision.version for revision in (*state.earlier, state.revision) if not revision.trust.withheld}
        return _Served(hidden=set(range(1, state.version)) - served)

    def mentioned(self, value: Event | Memory) -> tuple[UUID, ...]:
        match value:
            case Learned() | Supported():
                return value.replaces
            case Superseded():
                return (value.by,)
            case RolledBack(superseded_by=UUID() as successor):
                return (successor,)
            case Memory():
                return (*value.replaces, value.superseded_by or NOBODY)
        return ()

    def screened_event(self, event: Event, before: Memory | None, rescreen: Rescreen) -> Event:
        if isinstance(event, Learned):
            trust = _with_labels(event.trust, [event.support])
            return replace(event, trust=rescreen(1, trust, [event.content, event.speaker, event.own_words or ""]))
        if isinstance(event, Supported):
            return replace(event, support=screened(event.support))
        if isinstance(event, Relabelled) and metadata_flag(event.own_metadata):
            return replace(event, own_metadata={})
        if isinstance(event, RolledBack) and before:
            kept = (support if support in before.supports else screened(support) for support in event.supports)
            return replace(event, supports=tuple(kept))
        if isinstance(event, Updated) and before:
            return replace(event, trust=rescreen(before.version + 1, event.trust, [event.content], before.trust))
        return event

    def screened_base(self, state: Memory, rescreen: Rescreen) -> Memory:
        earlier = (replace(old, trust=rescreen(old.version, old.trust, [old.content])) for old in state.earlier)
        texts = [state.content, state.speaker, state.own_words or ""]
        trust = rescreen(state.version, _with_labels(state.trust, state.supports), texts)
        own_metadata = {} if metadata_flag(state.own_metadata) else state.own_metadata
        return replace(state, trust=trust, earlier=tuple(earlier), own_metadata=own_metadata)


def _with_labels(trust: Trust, supports: Sequence[Support]) -> Trust:
    return replace(trust, flag=trust.flag or next(filter(None, map(flag_of, supports)), None))
