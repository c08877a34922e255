"""A chat loop: one `add` after each turn, one `recall` before the next."""

from datetime import datetime

from tests.memories.support import MARKER, say
from tests.transfer.support import export

ANN = {"memory_type": "user", "user_id": "ann"}


def at(time):
    return int(datetime.fromisoformat(time).timestamp() * 1000)


def reply(content, **fields):
    return say(content, "assistant", **fields)


def send(api, *messages, **fields):
    turns = [say(message) if isinstance(message, str) else message for message in messages]
    return api.v2("memory/add", **{"mode": "chat", "user_id": "ann", "session_id": "s", **fields}, messages=turns)


def turn(api, *messages, **fields):
    """The ids of all that the messages taught, the assistant's replies included."""
    task = api.done(send(api, *messages, **fields))
    return api.get(f"/api/v2/tasks/{task['task_id']}?include_assistant=true").json()["data"]["memory_ids"]


def recall(api, query, **fields):
    return api.v2("memory/recall", **ANN | fields, query=query)


def served(api, **fields):
    """The text of every memory that the caller is given, the replies included, in the order of the alphabet."""
    items = api.v2("memory/list", **ANN | fields, include_assistant=True)["items"]
    return sorted(item["content"].removeprefix(MARKER) for item in items)


def is_anywhere(server, person, word):
    """In a table, or in the log, which a person's export has whole."""
    return bool(server.tables_holding(word)) or word.encode() in export(person)
