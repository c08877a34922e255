"""What keys get of a memory or a procedure as it now is, so that no message promises more."""

from typing import Any

from events.domain.files.model import File
from events.domain.memories.model import Memory
from events.domain.model import Kind
from events.domain.procedures.model import Procedure
from events.store.head import Head
from events.store.log import Log
from projections.current.review import reason_of

SERVED = "Keys are served it without the marker."
NOT_SERVED = "No key is served it."
DISMISSED = "Dismissed. Hits on the passages that you saw are no longer marked."
STILL_IN_FILE = "Its file still says it, and keys can read that file. Edit the file to take it out."


async def what_keys_get(log: Log, head: Head[Any]) -> str:
    state = head.state
    if isinstance(state, File):
        return DISMISSED
    if isinstance(state, Procedure):
        return _of_procedure(state)
    if not state.withheld and state.live:
        return SERVED if state.trust.verification == "approved" else "Keys are served it behind the marker."
    if await is_still_in_a_file(log, head):
        return f"No key is served the fact. {STILL_IN_FILE}"
    if state.trust.verification == "rejected":
        return NOT_SERVED
    if not state.live and not state.withheld:
        return f"It is {state.ending}, so keys are not served it as true now."
    return f"No key is served it, since {reason_of(state)}."


async def is_still_in_a_file(log: Log, head: Head[Memory]) -> bool:
    sources = await log.heads(head.workspace, {support.source for support in head.state.supports})
    return any(source.kind is Kind.PATH_FILE and source.state.live for source in sources.values())


def _of_procedure(procedure: Procedure) -> str:
    if (served := procedure.served) is None:
        return "Keys are served no version of it."
    if not procedure.live:
        return f"It is retired, so keys get version {served.version} only by its id."
    marker = "without" if served.trust.verification == "approved" else "behind"
    return f"Keys are served version {served.version}, {marker} the marker."
