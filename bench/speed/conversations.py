"""Storing conversations and recalling from them beside two peers, and replaying them."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import orjson
import uvloop

from bench import locomo
from bench.locomo import Conversation
from bench.speed import load
from bench.speed.report import Row
from bench.stack import Stack
from projections.search.embedding import DEFAULT_MODEL, load_embedder
from tests.harness import Api

PEERS = {"langgraph": "LangGraph", "mem0": "mem0"}
PEERS_FOLDER = Path(__file__).parent / "peers"
QUESTIONS_A_CONVERSATION = 60
TURNS_A_CONVERSATION = 40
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


def _turns(conversation: Conversation) -> list[str]:
    """What is said in the chat loop: the last questions, which differ from the first."""
    return [question.text for question in conversation.questions[-TURNS_A_CONVERSATION:]]


def _peer(stack: Stack, python: Path, peer: str, conversations: list[Conversation]) -> dict[str, Any]:
    with stack.deployment() as deployment:
        file = deployment.folder / "conversations.json"
        plain = [
            {"user": c.user, "sessions": [*c.sessions.values()], "questions": _questions(c), "turns": _turns(c)}
            for c in conversations
        ]
        file.write_text(json.dumps(plain))
        env = {**os.environ, **NO_TELEMETRY, "MEM0_DIR": str(deployment.folder), "PYTHONPATH": ""}
        command = [python, "-P", PEERS_FOLDER / "measure.py", peer, deployment.database_url, file]
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        if result.returncode:
            raise SystemExit(result.stderr)
        timings: dict[str, Any] = json.loads(result.stdout.splitlines()[-1])
        return timings


def _recall(api: Api, user: str, query: str) -> bytes:
    body = {"memory_type": "user", "user_id": user, "query": query}
    return load.request("POST", "/api/v2/memory/recall", api.key, body)


async def _chat_loop(api: Api, conversations: list[Conversation]) -> list[float]:
    """Each recall runs while its own message is being learned, and finds the one before newly indexed."""
    connection, taken = await load.Connection().open(api.url), []
    for conversation in conversations:
        for turn in _turns(conversation):
            said = {"user_id": conversation.user, "mode": "chat", "session_id": "loop"}
            add = load.request(
                "POST", "/api/v2/memory/add", api.key, said | {"messages": [{"role": "user", "content": turn}]}
            )
            added, started = await connection.send(add), time.perf_counter()
            await connection.send(_recall(api, conversation.user, turn))
            taken.append((time.perf_counter() - started) * 1000)
            api.done(orjson.loads(added)["data"])
    connection.close()
    return taken


def _embedder_alone(conversations: list[Conversation]) -> float:
    """Seconds for the messages' texts, a session at a time."""
    embedder = load_embedder(DEFAULT_MODEL)
    embedder.embed_passages(["Hello there."] * 4)
    started = time.perf_counter()
    for conversation in conversations:
        for messages in conversation.sessions.values():
            embedder.embed_passages([message["content"] for message in messages])
    return time.perf_counter() - started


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
        latencies = load.latencies(api.url, [_recall(api, c.user, q) for c in conversations for q in _questions(c)])
        # Through the route, so that a warm worker does it, as one did the first indexing.
        started = time.perf_counter()
        api.done(api.v2("admin/replay"))
        replay = time.perf_counter() - started
        loop = uvloop.run(_chat_loop(api, conversations))
    alone = _embedder_alone(conversations)
    return {"seconds": seconds, "latencies": latencies, "loop": loop, "replay": replay, "embedder": alone}


def measure(
    stack: Stack, runs: int, conversations: list[Conversation], python: Path | None, peers: Sequence[str]
) -> Iterator[Row]:
    results: dict[str, list[dict[str, Any]]] = {side: [] for side in ("memfold", *(peers if python else ()))}
    for _ in range(runs):
        for side, taken in results.items():
            taken.append(
                _peer(stack, python, side, conversations)
                if python and side in PEERS
                else _memfold(stack, conversations)
            )
    for work, timed, targets in (("Recall", "latencies", (0.5, 0.6)), ("Recall in a chat loop", "loop", (0.7, 0.7))):
        for percentile, target in zip((50, 95), targets, strict=True):
            times = {
                side: median(quantiles(run[timed], n=100, method="inclusive")[percentile - 1] for run in taken)
                for side, taken in results.items()
            }
            yield from _beside_peers(f"{work}, p{percentile}", times, "ms", at_most=target)

    def rate(side: str, timed: str) -> float:
        return median(sum(one.size for one in conversations) / run[timed] for run in results[side])

    work, stored = "Messages stored until searchable", rate("memfold", "seconds")
    yield from _beside_peers(work, {side: rate(side, "seconds") for side in results}, "/s", at_least=2.5)
    yield Row(work, stored, "/s", "the embedder alone", rate("memfold", "embedder"), at_least=0.8)
    yield Row("Messages replayed, same model", rate("memfold", "replay"), "/s", "first indexing", stored, at_least=10)


def _beside_peers(work: str, figures: dict[str, float], unit: str, **target: float) -> Iterator[Row]:
    if len(figures) == 1:
        yield Row(work, figures["memfold"], unit)
    for peer in sorted(figures.keys() & PEERS.keys()):
        yield Row(work, figures["memfold"], unit, PEERS[peer], figures[peer], **target)
