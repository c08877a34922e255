"""When an item is to be deleted. Its deletion, whoever makes it, ends the expiry."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from events.domain.access import Caller, Verb
from events.domain.model import Event, State
from events.errors import Invalid

Expiry = datetime | Literal["never"]


@dataclass(frozen=True, kw_only=True)
class ExpirySet(Event):
    type: ClassVar[str] = "expiry_set"

    expires_at: datetime | None


def check_future(expiry: Expiry | None, now: datetime) -> None:
    if isinstance(expiry, datetime) and expiry <= now:
        raise Invalid(f"expires_at: it must be in the future, and the server's time is {now:%Y-%m-%d %H:%M:%S} UTC.")


def decide(state: State | None, expiry: Expiry | None, caller: Caller) -> list[Event]:
    """`state` is None for an item that the same write creates. With no `expiry`, it keeps the one it has."""
    before, after = state.expires_at if state else None, None if expiry == "never" else expiry
    if expiry is None or before == after:
        return []
    assert not isinstance(after, str)
    if state and after and (before is None or after < before):
        caller.require_write(Verb.DELETE)  # bringing the end nearer is a deletion in advance
    return [ExpirySet(expires_at=after)]


def is_due(state: State, now: datetime) -> bool:
    return state.expires_at is not None and state.expires_at <= now
