"""What all processes share about the language model: whether it is out, and what it has cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from events.store.database import Connection, rows

LONGEST_PAUSE_SECONDS = 60  # whatever the server asks for: it may recover sooner, and a refused call is free


@dataclass(frozen=True)
class Outage:
    cause: str
    problem: str
    retry_seconds: float  # until calls go out again


@dataclass(frozen=True)
class ModelUsage:
    calls: int
    input_tokens: int
    output_tokens: int


async def outage(conn: Connection) -> Outage | None:
    """None also when nothing waits, since nothing would then find out that it is over."""
    found = await rows(
        conn,
        """SELECT cause, problem, greatest(0, extract(epoch FROM paused_until - now()))::float FROM model_outage
        WHERE EXISTS (SELECT FROM undistilled WHERE error IS NULL)""",
    )
    return Outage(*found[0]) if found else None


async def pause(conn: Connection, cause: str, problem: str, seconds: float | None) -> None:
    """Hold back every worker's calls. Unless the server said how long, each pause in a row is twice the last."""
    await conn.execute(
        f"""INSERT INTO model_outage AS o (cause, problem, pauses, paused_until)
        VALUES (%(cause)s, %(problem)s, 1, now() + coalesce(%(seconds)s::float, 1) * interval '1s')
        ON CONFLICT (only_row) DO UPDATE SET cause = excluded.cause, problem = excluded.problem,
            pauses = o.pauses + (o.paused_until <= now())::integer,
            paused_until = CASE WHEN %(seconds)s::float IS NULL AND o.paused_until <= now()
                THEN now() + least(2 ^ least(o.pauses, 10), {LONGEST_PAUSE_SECONDS}) * interval '1s'
                ELSE greatest(o.paused_until, excluded.paused_until) END""",
        {"cause": cause, "problem": problem, "seconds": min(seconds, LONGEST_PAUSE_SECONDS) if seconds else None},
    )


async def end_pause(conn: Connection) -> None:
    await conn.execute("UPDATE model_outage SET paused_until = now()")


async def count_call(conn: Connection, workspace: UUID, input_tokens: int, output_tokens: int) -> None:
    """An answer also ends an outage, but not a pause that began while the call was under way."""
    await conn.execute(
        """WITH over AS (DELETE FROM model_outage WHERE paused_until <= now())
        INSERT INTO model_usage AS u VALUES (%s, 1, %s, %s) ON CONFLICT (workspace) DO UPDATE SET calls = u.calls + 1,
            input_tokens = u.input_tokens + excluded.input_tokens,
            output_tokens = u.output_tokens + excluded.output_tokens""",
        (workspace, input_tokens, output_tokens),
    )


async def usage(conn: Connection, workspaces: Sequence[UUID] | None) -> ModelUsage:
    """None is the whole installation."""
    [row] = await rows(
        conn,
        """SELECT coalesce(sum(calls), 0)::bigint, coalesce(sum(input_tokens), 0)::bigint,
            coalesce(sum(output_tokens), 0)::bigint
        FROM model_usage WHERE %(some)s::uuid[] IS NULL OR workspace = ANY(%(some)s)""",
        {"some": None if workspaces is None else list(workspaces)},
    )
    return ModelUsage(*row)
