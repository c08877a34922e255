"""What a webhook can be told of."""

from enum import StrEnum


class MessageType(StrEnum):
    CHANGED = "items.changed"
    WAITING = "review.waiting"
    FAILED = "task.failed"
