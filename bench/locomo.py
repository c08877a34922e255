"""Reading LoCoMo conversations (Maharana et al., ACL 2024) from a folder, and storing them through the API."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tests.harness import Api

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
TOP_K = 10


@dataclass(frozen=True)
class Question:
    text: str
    category: int
    evidence: frozenset[str]  # message ids


@dataclass(frozen=True)
class Conversation:
    user: str
    sessions: dict[str, list[dict[str, Any]]]  # messages as `memory/add` takes them
    questions: list[Question]

    @property
    def size(self) -> int:
        return sum(map(len, self.sessions.values()))


def read(folder: Path) -> list[Conversation]:
    conversations = [_conversation(file.stem, json.loads(file.read_bytes())) for file in sorted(folder.glob("*.json"))]
    if not conversations:
        raise SystemExit(f"{folder} holds no LoCoMo conversation (*.json).")
    return conversations


def _conversation(name: str, data: dict[str, Any]) -> Conversation:
    sessions = {
        session: [_message(turn, data[f"{session}_date_time"]) for turn in turns]
        for session, turns in data.items()
        if re.fullmatch(r"session_\d+", session)
    }
    ids = {message["id"] for messages in sessions.values() for message in messages}
    questions = [
        Question(item["question"], item["category"], evidence)
        for item in data["qa"]
        if item["category"] in CATEGORIES
        and (evidence := frozenset(re.findall(r"D\d+:\d+", " ".join(item["evidence"]))) & ids)
    ]
    return Conversation(f"locomo-{name}", sessions, questions)


def _message(turn: dict[str, Any], date: str) -> dict[str, Any]:
    said_at = datetime.strptime(date, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
    photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    return {
        "role": "user",
        "name": turn["speaker"],
        "id": turn["dia_id"],
        "timestamp": int(said_at.timestamp()) * 1000,
        "content": turn["text"] + photo,
    }


def store(api: Api, conversations: Iterable[Conversation]) -> None:
    """Add every session, and return once all of it is searchable."""
    tasks = [
        api.v2("memory/add", mode="chat", user_id=conversation.user, session_id=session, messages=messages)
        for conversation in conversations
        for session, messages in conversation.sessions.items()
    ]
    for task in tasks:
        api.done(task)
