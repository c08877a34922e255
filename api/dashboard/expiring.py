"""The form that gives a file or a memory its expiry, or takes it away."""

from typing import Any, ClassVar

from api.dashboard.forms import Fields, Moment
from api.dashboard.visits import Visit
from api.dashboard.wording import UNCHANGED, exact
from api.fields import Version
from events.commands.expiry import set_expiry
from events.store.head import Head


class Expiring(Fields):
    labels: ClassVar = {"expires_at": "Expires"}

    seen: Version
    expires_at: Moment = None
    never: bool = False


async def apply(visit: Visit, head: Head[Any]) -> str:
    """Returns what to tell the person."""
    wanted = visit.form.parse(Expiring)
    at = None if wanted.never else wanted.expires_at
    done = await set_expiry(visit.log, visit.caller, head.stream, at or "never", expected_version=wanted.seen)
    if not done.changed:
        return UNCHANGED
    return f"It expires at {exact(at)}." if at else "It no longer expires."
