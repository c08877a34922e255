"""Labelled chats between a person and an assistant. `data/README.md` has the format."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

DATA = Path(__file__).with_name("data")
LABELS = ("junk", "unserious", "constraints", "identity")


@dataclass(frozen=True)
class Message:
    id: str
    role: str
    content: str
    session: str
    position: int
    said_at: datetime


@dataclass(frozen=True)
class Asked:
    question: str
    kind: str
    evidence: list[str]
    outdated: list[str]
    answer: str = ""
    """A regular expression."""

    def is_answered_by(self, text: str) -> bool:
        return re.search(self.answer, text, re.IGNORECASE) is not None


@dataclass(frozen=True)
class Chat:
    name: str
    messages: list[Message]
    questions: list[Asked]
    now: datetime | None = None
    labels: dict[str, set[str]] = field(default_factory=dict)
    replaces: list[tuple[str, str]] = field(default_factory=list)
    """The newer message, and the older."""
    adds: list[tuple[str, str]] = field(default_factory=list)
    composed: bool = False
    """It was put together from topics. Chats with one name share their words."""

    @cached_property
    def by_id(self) -> dict[str, Message]:
        return {message.id: message for message in self.messages}

    @cached_property
    def sessions(self) -> dict[str, list[Message]]:
        sessions: dict[str, list[Message]] = {}
        for message in self.messages:
            sessions.setdefault(message.session, []).append(message)
        return sessions

    @cached_property
    def outdates(self) -> set[tuple[str, str]]:
        """`replaces`, and what follows from it."""
        pairs = set(self.replaces)
        while more := {(new, old) for new, middle in pairs for other, old in pairs if middle == other} - pairs:
            pairs |= more
        return pairs


def read(folder: Path) -> list[Chat]:
    """From files of one chat (*.json), or of one a line (*.jsonl)."""
    chats = [chat_of(file.stem, json.loads(file.read_bytes())) for file in sorted(folder.glob("*.json"))]
    for file in sorted(folder.glob("*.jsonl")):
        lines = file.read_bytes().splitlines()
        chats += [chat_of(f"{file.stem}-{number}", json.loads(line)) for number, line in enumerate(lines, 1)]
    if not chats:
        raise SystemExit(f"{folder} holds no chat (*.json or *.jsonl).")
    return chats


def chat_of(name: str, data: dict[str, Any]) -> Chat:
    fields = Asked.__dataclass_fields__
    return Chat(
        name,
        list(_messages(data["sessions"])),
        [Asked(**{key: value for key, value in asked.items() if key in fields}) for asked in data["questions"]],
        _at(data["today"], 20) if "today" in data else None,
        {label: set(data.get(label, ())) for label in LABELS},
        [(new, old) for new, old in data.get("replaces", ())],
        [(new, old) for new, old in data.get("adds", ())],
    )


def _messages(sessions: list[dict[str, Any]]) -> Iterator[Message]:
    for session in sessions:
        for position, message in enumerate(session["messages"]):
            said_at = _at(session["date"], 9) + timedelta(seconds=30 * position)
            yield Message(message["id"], message["role"], message["content"], session["id"], position, said_at)


def _at(day: str, hour: int) -> datetime:
    return datetime.fromisoformat(day).replace(hour=hour, tzinfo=UTC)
