"""A batch or a conversation as it would be without one writer's changes."""

from dataclasses import replace

from events.domain.messages.model import Messages, MessagesAppended
from events.domain.trail import Trail, carried


def without(trail: Trail[Messages]) -> Messages:
    kept = trail.start
    for (event, _, stays), before, after in trail.walk():
        if kept is None or before is None:
            kept = after if stays else replace(after, live=False, messages=())
        elif stays and isinstance(event, MessagesAppended):
            messages = kept.messages + after.messages[len(before.messages) :]
            attributes = carried(kept.attributes, before.attributes, after.attributes)
            kept = replace(kept, live=bool(messages), messages=messages, attributes=attributes)
        elif stays:
            kept = after
    assert kept is not None
    return kept
