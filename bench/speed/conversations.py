"""Storing and searching conversations beside two peers, and replaying them."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from bench import locomo
from bench.locomo import Conversation
from bench.speed import load
from bench.speed.report import Row
from bench.stack import Stack

PEERS = {"langgraph": "LangGraph", "mem0": "mem0"}
PEERS_FOLDER = Path(__file__).parent / "peers"
QUESTIONS_A_CONVERSATION = 60
NO_TELEMETRY = {
    "MEM0_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


def peers_python(folder: Path) -> Path:
    """The interpreter of the peers' environment, which is made or brought up to date first."""
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", PEERS_FOLDER / "requirements.txt"], check=True)
    return python


def _questions(conversation: Conversation) -> list[str]:
    return [question.text for question in conversation.questions[:QUESTIONS_A_CONVERSATION]]


def _peer(stack: Stack, python: Path, peer: str, conversations: list[Conversation]) -> dict[str, Any]:
    with stack.deployment() as deployment:
        file = deployment.folder / "conversations.json"
        plain = [
            {"user": c.user, "sessions": [*c.sessions.values()], "questions": _questions(c)} for c in conversations
        ]
        file.write_text(json.dumps(plain))
        env = {**os.environ, **NO_TELEMETRY, "MEM0_DIR": str(deployment.folder), "PYTHONPATH": ""}
        command = [python, "-P", PEERS_FOLDER / "measure.py", peer, deployment.database_url, file]
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        if result.returncode:
            raise SystemExit(result.stderr)
        timings: dict[str, Any] = json.loads(result.stdout.splitlines()[-1])
        return timings


def _memfold(stack: Stack, conversations: list[Conversation]) -> dict[str, Any]:
    with stack.deployment() as deployment:
        deployment.start_worker()
        deployment.start_api()
        api = deployment.client()
        api.done(api.put_file("warm-up.md", "Hello there."))
        api.search("hello")
        started = time.perf_counter()
        locomo.store(api, conversations)
        seconds = time.perf_counter() - started
        searches = [
            load.request(
                "POST", "/api/v2/memory/search", api.key, {"memory_type": "user", "user_id": c.user, "query": q}
            )
            for c in conversations
            for q in _questions(c)
        ]
        latencies = load.latencies(api.url, searches)
        # Through the route, so that a warm worker does it, as one did the first indexing.
        started = time.perf_counter()
        api.done(api.v2("admin/replay"))
        return {"seconds": seconds, "latencies": latencies, "replay": time.perf_counter() - started}


def measure(stack: Stack, runs: int, conversations: list[Conversation], python: Path | None) -> Iterator[Row]:
    results: dict[str, list[dict[str, Any]]] = {side: [] for side in ("memfold", *(PEERS if python else ()))}
    for _ in range(runs):
        for side, taken in results.items():
            taken.append(
                _peer(stack, python, side, conversations)
                if python and side in PEERS
                else _memfold(stack, conversations)
            )
    messages = sum(conversation.size for conversation in conversations)
    rates = {side: median(messages / run["seconds"] for run in taken) for side, taken in results.items()}
    yield from _beside_peers("Messages stored until searchable", rates, "/s", at_least=2.5)
    for percentile in (50, 95):
        times = {
            side: median(quantiles(run["latencies"], n=100)[percentile - 1] for run in taken)
            for side, taken in results.items()
        }
        yield from _beside_peers(f"Search, p{percentile}", times, "ms", at_most=1)
    replayed = median(messages / run["replay"] for run in results["memfold"])
    yield Row("Messages replayed, same model", replayed, "/s", "first indexing", rates["memfold"], at_least=10)


def _beside_peers(work: str, figures: dict[str, float], unit: str, **target: float) -> Iterator[Row]:
    if len(figures) == 1:
        yield Row(work, figures["memfold"], unit)
    for peer in sorted(figures.keys() & PEERS.keys()):
        yield Row(work, figures["memfold"], unit, PEERS[peer], figures[peer], **target)
