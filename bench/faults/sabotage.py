"""`memfold`, broken on purpose, to show that the checker can fail. The product has no switch for this."""

import random
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any


def command(names: Sequence[str]) -> list[str]:
    return [sys.executable, "-P", "-m", __name__, ",".join(names)]


def sometimes(owner: Any, name: str, faulty: Callable[..., Any], share: float = 0.1) -> None:
    """Have `faulty` take some calls of a function, which it is given as its first argument."""
    sound = getattr(owner, name)
    setattr(owner, name, lambda *a, **k: faulty(sound, *a, **k) if random.random() < share else sound(*a, **k))


def unkept_commits() -> None:
    """A write is acknowledged before its commit, which never comes."""
    from psycopg import Rollback

    from events.store.log import Log

    async def transact(sound: Any, log: Log, workspace: Any, actor: Any, work: Any) -> Any:
        async def undone(tx: Any) -> Any:
            async with tx.conn.transaction():
                result = await work(tx)
                await tx.flush()
                raise Rollback
            return result

        return await sound(log, workspace, actor, undone)

    sometimes(Log, "transact", transact)


def false_refusals() -> None:
    """A write is committed, and its caller is told that nothing was written."""
    from events.errors import Conflict
    from events.store.log import Log

    async def write(sound: Any, *arguments: Any, **options: Any) -> None:
        await sound(*arguments, **options)
        raise Conflict("Nothing was written.")

    sometimes(Log, "write", write)


def ignored_keys() -> None:
    """Idempotency keys are ignored."""
    from events.store.idempotency import Idempotency

    Idempotency.of = lambda *_, **__: None


def stale_reads() -> None:
    """A read is served from whatever was first read at that address."""
    from events.store.log import Log

    first = {}

    async def head(sound: Any, log: Log, address: Any) -> Any:
        return first.setdefault(address, await sound(log, address))

    sometimes(Log, "head", head, share=0.7)


def orphaned_facts() -> None:
    """An erasure overlooks what was learned from the item."""
    from events.store import links

    async def to_sources(*_: Any, **__: Any) -> list[Any]:
        return []

    links.to_sources = to_sources


def open_tasks() -> None:
    """A worker does the work, and leaves its tasks open."""
    from events.store import tasks

    async def end(*_: Any, **__: Any) -> set[Any]:
        return set()

    tasks.end = end


def skipped_history() -> None:
    """The version history is marked as written, and is not."""
    from projections import registry

    async def apply(*_: Any) -> None:
        pass

    registry.read_models()["history"] = replace(registry.plain()["history"], apply=apply)


# Each with the command that it breaks.
SABOTAGES = {
    fault.__name__.replace("_", "-"): (fault, role)
    for role, faults in (
        ("api", (unkept_commits, false_refusals, ignored_keys, stale_reads, orphaned_facts)),
        ("worker", (open_tasks, skipped_history)),
    )
    for fault in faults
}

if __name__ == "__main__":
    from memfold import cli

    for chosen in sys.argv.pop(1).split(","):
        fault, role = SABOTAGES[chosen]
        if role == sys.argv[1]:
            fault()
    cli.main()
