"""Messages as each API takes them."""

from events.domain.aggregate import Aggregate, History, KindRules, by_type
from events.domain.messages.model import Messages, MessagesEvent, evolve
from events.domain.messages.portability import MessagesPortability
from events.domain.model import Kind

AGGREGATE = Aggregate(state=Messages, events=by_type(MessagesEvent), evolve=evolve, portability=MessagesPortability())

KINDS = (
    KindRules(kind=Kind.BATCH, aggregate=AGGREGATE, history=History.NONE, teaches=Kind.MEMORY, raw=True),
    KindRules(
        kind=Kind.CONVERSATION, aggregate=AGGREGATE, history=History.NONE, teaches=Kind.FACT, raw=True, purged=True
    ),
)
