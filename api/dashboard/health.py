"""What keeps a workspace's writes from becoming searchable, in words for the top of every page."""

from api.context import Services
from api.dashboard.wording import counted, duration
from events.domain.access import Caller
from events.store import model_state
from projections.stats import throughput
from workers import status

STALLED_SECONDS = 30


async def troubles(services: Services, caller: Caller) -> list[str]:
    db = services.log.db
    backlog = await throughput.backlog(db, caller)
    if not backlog.open:
        return []
    async with db.connection() as conn:
        outage = await model_state.outage(conn)
    found = []
    if outage:
        retry = f"in {duration(outage.retry_seconds)}" if outage.retry_seconds >= 1 else "now"
        found.append(
            f"{outage.problem} New facts wait, and new messages are recalled in their own words. "
            f"The next try is {retry}."
        )
    if (backlog.oldest_seconds or 0) >= STALLED_SECONDS:
        workers = await status.workers(services.waker)
        if not (outage and workers):
            waiting = counted(backlog.open, "write is", "writes are")
            cause = _cause(workers, await throughput.has_just_finished_one(db, caller, STALLED_SECONDS))
            found.append(
                f"{waiting} not searchable yet, the oldest after {duration(backlog.oldest_seconds or 0)}. {cause}"
            )
    return found


def _cause(workers: int | None, is_moving: bool) -> str:
    if workers is None:
        return "Redis does not answer, so workers are not woken."
    if not workers:
        return "No worker is running."
    if is_moving:
        return "The workers are getting through a backlog."
    return f"No task has ended here for {STALLED_SECONDS} s: the workers are stalled, or busy with a large write."
