"""Screening what comes with a message and is served with its memory: its session, its ids and its metadata."""

from dataclasses import replace
from typing import Any

import orjson

from events.domain.memories.gist import Gist
from events.domain.memories.model import Support
from events.text.screen import ADDRESSES_MODEL, instructs, screen


def flag_of(support: Support) -> str | None:
    """Ids often look like credentials, so they are screened only for instructions."""
    if support.session and instructs(support.session):
        return f"its session id {ADDRESSES_MODEL}"
    if any(map(instructs, support.message_ids)):
        return f"its message id {ADDRESSES_MODEL}"
    if flag := metadata_flag(support.metadata):
        return f"its metadata {flag}"
    if support.gist and (flag := screen(support.gist.wording)):
        return f"what the language model says of it {flag}"
    return None


def metadata_flag(metadata: dict[str, Any]) -> str | None:
    return screen(orjson.dumps(metadata).decode().replace("\\n", " ")) if metadata else None


def screened(support: Support) -> Support:
    """For a repeat, which must neither withhold a served memory nor be served through it."""
    if not flag_of(support):
        return support
    return replace(support, session=None, position=None, message_ids=(), metadata={}, gist=support.gist and Gist())
