"""Chats with an assistant, stored and recalled through the HTTP API as a chatbot would."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from statistics import mean, median
from typing import Any

from bench.recall.labelled import Asked, Chat
from tests.harness import Api

_TIGHT, _ROOMY = 1000, 8000  # characters of context
_OPENING = 520  # characters of a hit: a long reply does not answer by mentioning everything
_TOP = 10
_LONGEST_BATCH = 500


def figures(api: Api, chats: Sequence[Chat]) -> dict[str, float]:
    """Questions with answers are judged by the text that is recalled, and the others by its sources."""
    scores, seconds = defaultdict(list), defaultdict(list)
    for chat in chats:
        by_text = any(asked.answer for asked in chat.questions)
        seconds["ms to store a message"].append(
            _store(api, chat, 2 if by_text else _LONGEST_BATCH) / len(chat.messages)
        )
        for asked in (asked for asked in chat.questions if asked.answer or not by_text):
            body = {"memory_type": "user", "user_id": chat.name, "max_chars": _TIGHT if by_text else _ROOMY}
            started = time.perf_counter()
            recalled = api.v2("memory/recall", **body, query=asked.question, now=chat.now and _millis(chat.now))
            seconds["ms to recall"].append(time.perf_counter() - started)
            for name, score in _by_text(chat, asked, recalled) if by_text else _by_source(asked, recalled):
                scores[name].append(score)
    timings = {name: 1000 * median(values) for name, values in seconds.items()}
    return {name: mean(values) for name, values in sorted(scores.items())} | timings


def _store(api: Api, chat: Chat, messages_a_call: int) -> float:
    """Returns the seconds until all of it was searchable."""
    started = time.perf_counter()
    for session, said in chat.sessions.items():
        messages = [{"id": m.id, "role": m.role, "content": m.content, "timestamp": _millis(m.said_at)} for m in said]
        for first in range(0, len(messages), messages_a_call):
            batch = messages[first : first + messages_a_call]
            task = api.v2("memory/add", mode="chat", user_id=chat.name, session_id=session, messages=batch)
            while task["status"] not in ("succeeded", "failed"):
                task = api.get(f"/api/v2/tasks/{task['task_id']}?wait=10").json()["data"]
            api.done(task)
    return time.perf_counter() - started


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
