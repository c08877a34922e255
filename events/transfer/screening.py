"""What a key imports is what a key wrote: screened, unverified, and withheld if it was before."""

from collections.abc import Iterable, Sequence

from events.domain.model import Event, Kind, State
from events.domain.policy import Policy
from events.domain.registry import RULES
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

    def event(self, kind: Kind, item: str, event: Event, before: State | None) -> Event | None:
        """The event as a key could have caused it after the state `before`, if it could at all."""
        if isinstance(event, Reviewed):
            self.dropped += 1
            return None

        def rescreen(version: int, claimed: Trust, texts: Sequence[str], before: Trust | None = None) -> Trust:
            rejected = self._verdicts.get((item, str(version))) == "rejected"
            return self._trust(Trust("rejected") if rejected else claimed, texts, before)

        return RULES[kind].aggregate.portability.screened_event(event, before, rescreen)

    def base(self, kind: Kind, state: State) -> State:
        def rescreen(version: int, claimed: Trust, texts: Sequence[str], before: Trust | None = None) -> Trust:
            self.dropped += claimed.verification != "unverified"
            return self._trust(claimed, texts, before)

        screened: State = RULES[kind].aggregate.portability.screened_base(state, rescreen)
        return screened

    def _trust(self, claimed: Trust, texts: Sequence[str], before: Trust | None) -> Trust:
        flag = WAS_REJECTED if claimed.verification == "rejected" else claimed.flag
        return assess(flag or next(filter(None, map(screen, texts)), None), self._policy, before)
