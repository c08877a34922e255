"""What a key imports is what a key wrote: screened, unverified, and withheld if it was before."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from events.domain.memories.model import Learned, Memory, Revision, Updated
from events.domain.model import Event, State
from events.domain.policy import Policy
from events.domain.procedures.model import Procedure, ProcedureCreated, Revised
from events.domain.review import Reviewed, Trust, assess
from events.text.screen import screen
from events.transfer.archive import Line

WAS_REJECTED = "it was rejected before it was exported"


class Screening:
    def __init__(self, policy: Policy, lines: Iterable[Line]) -> None:
        """It reads the file ahead, as a rejection comes after the text that it holds back."""
        self._policy = policy
        self._verdicts = {
            (str(record.get("id")), str(data.get("version"))): data.get("verdict")
            for _, record in lines
            if record.get("type") == Reviewed.type and isinstance(data := record.get("data"), dict)
        }
        self.dropped = 0

    def event(self, item: str, event: Event, before: Any) -> Event | None:
        """The event as a key could have caused it after the state `before`, if it could at all."""
        match event:
            case Reviewed():
                self.dropped += 1
                return None
            case Learned() | Updated():
                texts = [event.content, getattr(event, "speaker", "")]
            case ProcedureCreated() | Revised():
                texts = [
                    event.wording.name,
                    event.wording.description,
                    event.wording.content,
                    event.wording.reason or "",
                ]
            case _:
                return event
        rejected = self._verdicts.get((item, str(before.version + 1 if before else 1))) == "rejected"
        inherited = before.newest.trust if isinstance(before, Procedure) else before and before.trust
        return replace(event, trust=self._trust(Trust("rejected") if rejected else event.trust, texts, inherited))

    def base(self, state: State) -> State:
        def screened(revision: Revision, *more: str) -> Revision:
            self.dropped += revision.trust.verification != "unverified"
            return replace(revision, trust=self._trust(revision.trust, [revision.content, *more]))

        if not isinstance(state, Memory):
            return state
        trust = screened(state.revision, state.speaker).trust
        return replace(state, trust=trust, earlier=tuple(map(screened, state.earlier)))

    def _trust(self, claimed: Trust, texts: list[str], before: Trust | None = None) -> Trust:
        flag = WAS_REJECTED if claimed.verification == "rejected" else claimed.flag
        return assess(flag or next(filter(None, map(screen, texts)), None), self._policy, before)
