"""Chats with an assistant, stored and recalled through the HTTP API as a chatbot would."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from statistics import mean
from typing import Any

from bench.recall.labelled import Asked, Chat
from tests.harness import Api

_TIGHT, _ROOMY = 1000, 8000  # characters of context
_OPENING = 520  # characters of a hit: a long reply does not answer by mentioning everything
_TOP = 10
_LONGEST_BATCH = 500


def figures(api: Api, chats: Sequence[Chat]) -> dict[str, float]:
    """Questions with answers are judged by the text that is recalled, and the others by its sources."""
    scores = defaultdict(list)
    for chat in chats:
        for session in chat.sessions:
            store(api, chat, session)
        by_text = _has_answers(chat)
        for asked in (asked for asked in chat.questions if asked.answer or not by_text):
            body = {"memory_type": "user", "user_id": chat.name, "max_chars": _TIGHT if by_text else _ROOMY}
            recalled = api.v2("memory/recall", **body, query=asked.question, now=chat.now and _millis(chat.now))
            for name, score in _by_text(chat, asked, recalled) if by_text else _by_source(asked, recalled):
                scores[name].append(score)
    return {name: mean(values) for name, values in sorted(scores.items())}


def store(api: Api, chat: Chat, session: str) -> float:
    """An exchange a call, or the whole session if it is judged by sources. Returns the seconds until searchable."""
    started, said = time.perf_counter(), chat.sessions[session]
    messages = [{"id": m.id, "role": m.role, "content": m.content, "timestamp": _millis(m.said_at)} for m in said]
    messages_a_call = 2 if _has_answers(chat) else _LONGEST_BATCH
    for first in range(0, len(messages), messages_a_call):
        batch = messages[first : first + messages_a_call]
        task = api.v2("memory/add", mode="chat", user_id=chat.name, session_id=session, messages=batch)
        while task["status"] not in ("succeeded", "failed"):
            task = api.get(f"/api/v2/tasks/{task['task_id']}?wait=10").json()["data"]
        api.done(task)
    return time.perf_counter() - started


def _has_answers(chat: Chat) -> bool:
    return any(asked.answer for asked in chat.questions)


def _by_text(chat: Chat, asked: Asked, recalled: dict[str, Any]) -> Iterator[tuple[str, float]]:
    hits, sources = recalled["hits"], _sources(recalled)
    first = bool(hits) and asked.is_answered_by(hits[0]["record"]["content"][:_OPENING])
    for kind in ("", f": {asked.kind}"):
        yield f"in context{kind}", asked.is_answered_by(recalled["context"])
        if asked.kind != "request":
            yield f"first{kind}", first
    if asked.kind == "changed":
        yield "outdated first", not first and bool(hits) and sources[0] in asked.outdated
    yield from (("junk hits", source in chat.labels["junk"]) for source in sources)


def _by_source(asked: Asked, recalled: dict[str, Any]) -> Iterator[tuple[str, float]]:
    found = [source for source in _sources(recalled)[:_TOP] if source in asked.evidence]
    for kind in ("", f": {asked.kind}"):
        yield f"recall@{_TOP}{kind}", len(set(found)) / len(set(asked.evidence))
    if asked.outdated:
        yield "update first", bool(found) and found[0] not in asked.outdated


def _sources(recalled: dict[str, Any]) -> list[str]:
    """A hit counts for one message."""
    return [next(iter(hit["record"]["source_message_ids"]), "") for hit in recalled["hits"]]


def _millis(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
