"""Batches and conversations, on the read side. Their text stays in the log."""

from typing import Any

from events.domain.messages.model import Messages
from events.domain.model import MESSAGE_KINDS
from events.store.head import Head
from projections.kinds.view import View


class MessageBatches(View[Messages]):
    kinds = MESSAGE_KINDS
    table = "messages"
    browsed = False

    def row(self, head: Head[Messages]) -> dict[str, Any]:
        size = sum(len(message.content.encode()) for message in head.state.messages if message)
        return {"size": size, "attributes": head.state.attributes}
