"""Runs in the peers' own environment: stores conversations in one peer and searches them, in process.

Arguments: the peer, a database URL and a JSON file of conversations. Prints its timings as JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 384

Add = Callable[[str, list[dict[str, Any]]], Any]
Search = Callable[[str, str], list[Any]]


def langgraph(url: str) -> tuple[Add, Search]:
    from langgraph.store.base import PutOp
    from langgraph.store.postgres import PostgresStore
    from psycopg import Connection
    from psycopg.rows import dict_row
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL)
    index = {"dims": DIMENSIONS, "embed": lambda texts: model.encode(list(texts)).tolist(), "fields": ["content"]}
    store = PostgresStore(Connection.connect(url, autocommit=True, row_factory=dict_row), index=index)
    store.setup()
    return (
        lambda user, messages: store.batch([PutOp((user,), message["id"], message) for message in messages]),
        lambda user, query: store.search((user,), query=query, limit=10),
    )


def mem0(url: str) -> tuple[Add, Search]:
    from mem0 import Memory

    memory = Memory.from_config(
        {
            "vector_store": {
                "provider": "pgvector",
                "config": {"connection_string": url, "embedding_model_dims": DIMENSIONS},
            },
            "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
            # It insists on a language model, which infer=False never calls.
            "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:1"}},
        }
    )
    return (
        lambda user, messages: memory.add(messages, user_id=user, infer=False),
        lambda user, query: memory.search(query, filters={"user_id": user}, top_k=10, threshold=0)["results"],
    )


def main(peer: str, url: str, file: str) -> None:
    conversations = json.loads(Path(file).read_bytes())
    add, search = {"langgraph": langgraph, "mem0": mem0}[peer](url)
    add("warm-up", [{"id": "0", "role": "user", "content": "Hello there."}])
    started = time.perf_counter()
    for conversation in conversations:
        for messages in conversation["sessions"]:
            add(conversation["user"], messages)
    seconds, latencies, hits = time.perf_counter() - started, [], 0
    for conversation in conversations:
        for question in conversation["questions"]:
            started = time.perf_counter()
            hits += len(search(conversation["user"], question))
            latencies.append((time.perf_counter() - started) * 1000)
    if not hits:
        raise SystemExit(f"{peer} found nothing, so its timings mean nothing.")
    loop = []
    for conversation in conversations:
        for number, turn in enumerate(conversation["turns"]):
            add(conversation["user"], [{"id": f"turn {number}", "role": "user", "content": turn}])
            started = time.perf_counter()
            search(conversation["user"], turn)
            loop.append((time.perf_counter() - started) * 1000)
    print(json.dumps({"seconds": seconds, "latencies": latencies, "loop": loop}))


main(*sys.argv[1:])
