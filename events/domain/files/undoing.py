"""A file or a document as it would be without one writer's changes."""

from dataclasses import replace
from typing import Any

from events.domain.files.model import Created, Deleted, File, Undeleted, Written
from events.domain.trail import Left, Trail, carried
from events.text.unwriting import Unwriting


def without(trail: Trail[File], *, may_be_empty: bool) -> tuple[File, list[Left]]:
    """The result's `version` is one that had its text, or 0 if the text is a new mixture."""
    kept = trail.start
    text = Unwriting(kept.content if kept else b"")
    for (event, _, stays), before, after in trail.walk():
        if isinstance(event, Created):
            text.start_anew(after.content, stays=stays, old_text_stays=bool(kept and kept.live))
        elif isinstance(event, Written):
            text.apply(event.splice, stays=stays)
        if kept is None or before is None:
            kept = replace(after, live=stays)
        elif stays:
            kept = replace(
                kept,
                place=carried(kept.place, before.place, after.place),
                attributes=_attributes(kept.attributes, before.attributes, after.attributes),
                expires_at=carried(kept.expires_at, before.expires_at, after.expires_at),
                upload=carried(kept.upload, before.upload, after.upload),
                live=not isinstance(event, Deleted) and (kept.live or isinstance(event, Written | Undeleted)),
            )
    assert kept is not None
    content, tangled = text.result()
    version = next((file.version for file in (trail.now, trail.start) if file and file.content == content), 0)
    live = kept.live and (bool(content) or (may_be_empty and not trail.is_their_own))
    left = [Left("edited", passage.decode()) for passage in tangled] if live else []
    return replace(kept, content=content, version=version, live=live), left


def _attributes(kept: dict[str, Any], before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """Labels and metadata go name by name, since a write sends back those that it does not change."""
    result = {}
    for name in {**kept, **after}:
        values: list[Any] = [attributes.get(name) for attributes in (kept, before, after)]
        by_name = values[1] != values[2] and all(isinstance(value, dict) for value in values[1:])
        value = _attributes(values[0] or {}, *values[1:]) if by_name else carried(*values)
        if value is not None or (name in kept and name in after):
            result[name] = value
    return result
