"""Which subjects, sessions and metadata values a workspace's memories have."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from events.domain.access import Caller
from events.domain.model import Kind
from events.store.log import Log
from projections.current.live_items import selection

SESSION = "session"


class Label(NamedTuple):
    type: str
    name: str
    memories: int  # that are listed now
    first_at: datetime
    last_at: datetime


async def labels(log: Log, caller: Caller, of_metadata: Mapping[str, str]) -> list[Label]:
    """A type is a subject's, `SESSION`, or what `of_metadata` calls a metadata name. The last used comes first.

    Ended memories keep their labels listed, since there is still something to erase.
    """
    source, parameters = await selection(log, caller, [Kind.MEMORY], ended=True)
    query = f"""SELECT type, name, count(*) FILTER (WHERE live AND NOT background), min(first_at), max(last_at)
        FROM (SELECT subject, sayings, live, background, coalesce(first_said_at, said_at) AS first_at,
            coalesce(changed_at, said_at) AS last_at {source} AND NOT withheld) m,
        LATERAL (
            SELECT split_part(subject, ':', 1), substr(subject, strpos(subject, ':') + 1)
            UNION SELECT '{SESSION}', saying->>'session' FROM jsonb_array_elements(sayings) saying
            UNION SELECT type, saying->'metadata'->>key FROM jsonb_array_elements(sayings) saying,
                unnest(%(keys)s::text[], %(types)s::text[]) k (key, type)
        ) l (type, name) WHERE name IS NOT NULL GROUP BY type, name ORDER BY 5 DESC, type, name"""
    found = await log.db.rows(query, parameters | {"keys": list(of_metadata), "types": list(of_metadata.values())})
    return list(map(Label._make, found))
