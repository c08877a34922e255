"""Given these events, when this command, then those events or that refusal. No database."""

from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import UUID

from events.domain.access import Caller
from events.domain.files.rules import Put
from events.domain.memories.events import Learned
from events.domain.memories.model import Support, name_of
from events.domain.model import Actor, Kind, Place, Stamp
from events.domain.registry import RULES
from events.domain.review import Trust

NOW = datetime(2026, 3, 1, tzinfo=UTC)
A, B, C, SOURCE, WORKSPACE = (UUID(int=n) for n in range(1, 6))
ANN = Place("", "user:ann")
SECRET = "My password is hunter2-Xk91!"
KEY = Caller(account=WORKSPACE, workspaces=(WORKSPACE,), actor=Actor("key:1", "1"))
PERSON = Caller(account=WORKSPACE, workspaces=(WORKSPACE,), actor=Actor("person:1"), is_person=True)


def given(kind, *events, state=None):
    for seq, event in enumerate(events, 1):
        state = RULES[kind].aggregate.evolve(state, event, Stamp(seq, NOW + timedelta(seconds=seq), "key:1"))
    return state


def memory(*events):
    return given(Kind.MEMORY, *events)


def file(*contents, name="notes.md", then=(), **fields):
    """A file that has held these contents in turn, and `then` had those events."""
    state, place = None, Place("", ANN.subject, name)
    for content in contents:
        put = Put(place=place, max_bytes=1000, content=content.encode(), **fields)
        state = given(Kind.MEMORY_FILE, *put(state), state=state)
    return given(Kind.MEMORY_FILE, *then, state=state)


def said(part="0:a", days=0, source=SOURCE):
    return Support(source=source, parts=(part,), said_at=NOW + timedelta(days=days))


def learned(text, **fields):
    defaults = {"number": 1, "speaker": "", "category": "fact", "confidence": 0.9, "trust": Trust(), "support": said()}
    return Learned(place=Place("", ANN.subject, name_of("", text)), content=text, **defaults | fields)


def new_ids():
    return (UUID(int=n) for n in count(100))


def outline(decisions):
    return [(stream, event.type) for stream, event in decisions]
