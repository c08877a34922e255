"""Where mem0's ids live in memfold.

The user, or else the agent, is the subject, and the run is the session. The rest is metadata under a prefix.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, Field

from api.fields import MAX_INTEGER, Label, storable
from events.domain.memories.model import MAX_METADATA_BYTES
from projections.current.facets import MAX_METADATA_TERMS

OWN = "mem0."  # starts the metadata names that replies leave out
AGENT, APP, CATEGORIES = f"{OWN}agent_id", f"{OWN}app_id", f"{OWN}categories"
ENTITY_IDS = ("user_id", "agent_id", "app_id", "run_id")
ANY = "*"


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield value


def storable_json(value: Any) -> Any:
    for leaf in _leaves(value):
        if isinstance(leaf, str):
            storable(leaf)
        elif isinstance(leaf, int) and abs(leaf) > MAX_INTEGER:
            raise ValueError("a whole number must lie within 2^53; send a larger one as a string")
    return value


def _storable_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    if len(orjson.dumps(storable_json(metadata))) > MAX_METADATA_BYTES:
        raise ValueError(f"it must be at most {MAX_METADATA_BYTES:,} bytes of JSON")
    if len(public(metadata)) > MAX_METADATA_TERMS:
        raise ValueError(f"it must have at most {MAX_METADATA_TERMS} names")
    if AGENT in metadata or APP in metadata:
        raise ValueError(f"{AGENT} and {APP} are set from agent_id and app_id")
    categories = metadata.get(CATEGORIES, [])
    if not (isinstance(categories, list) and all(isinstance(one, str) for one in categories)):
        raise ValueError(f"{CATEGORIES} must be a list of strings")
    return metadata


Metadata = Annotated[dict[Label, Any], Field(description="Any JSON values."), AfterValidator(_storable_metadata)]


def public(metadata: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if not name.startswith(OWN)}
