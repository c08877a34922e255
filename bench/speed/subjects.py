"""Recall for a large subject against a small one, on one server."""

import random
from collections.abc import Iterator
from statistics import median

import psutil

from bench.speed import load, synthetic, text
from bench.speed.large import drain, send
from bench.speed.report import Row
from bench.stack import Stack
from tests.harness import Api, Deployment

SMALL = 500
MESSAGES_A_SESSION = 25
PASSAGES_A_FILE = 50
QUESTIONS = 100
IDLE_PERCENT = 5  # of a core


def _add_files(api: Api, subject: str, passages: int) -> None:
    def file(number: int) -> bytes:
        chance = random.Random(number)
        notes = "".join(f"# {n}\n{text.sentence(chance, 20)}\n" for n in range(PASSAGES_A_FILE))
        target = f"/v1/memory/files/{number}.md?entity_id={subject}"
        return load.request("PATCH", target, api.key, {"op": "append", "content": notes})

    send(api, passages // PASSAGES_A_FILE, file)


def _add_memories(api: Api, subject: str, memories: int) -> None:
    def session(number: int) -> bytes:
        chance = random.Random(number)
        messages = [{"role": "user", "content": f"I {text.sentence(chance, 19)}."} for _ in range(MESSAGES_A_SESSION)]
        body = {"user_id": subject, "mode": "chat", "session_id": str(number), "messages": messages}
        return load.request("POST", "/api/v2/memory/add", api.key, body)

    send(api, memories // MESSAGES_A_SESSION, session)


def fill(deployment: Deployment, memories: int, passages: int) -> Api:
    """With random vectors. Leaves an API process running."""
    deployment.start_api(max_backlog=0)
    api = deployment.client()
    _add_files(api, "few-files", SMALL)
    _add_files(api, "many-files", passages)
    # A replay builds the vector index in one go.
    if deployment.spawn([*synthetic.COMMAND, "replay", "--processes", "1"]).popen.wait():
        raise SystemExit(deployment.processes[-1].output)
    worker = deployment.spawn([*synthetic.COMMAND, "worker"])
    _add_memories(api, "few-memories", SMALL)
    _add_memories(api, "many-memories", memories)
    drain(deployment, worker)
    worker.stop()
    deployment.sql("VACUUM ANALYZE")
    return api


def recall(api: Api, subject: str, number: int) -> bytes:
    body = {"memory_type": "user", "user_id": subject, "query": text.sentence(random.Random(f"query {number}"), 8)}
    kinds = {"kinds": ["memory_file"]} if subject.endswith("files") else {}
    return load.request("POST", "/api/v2/memory/recall", api.key, body | kinds)


def measure(stack: Stack, runs: int, memories: int, passages: int, cache_mb: int | None) -> Iterator[Row]:
    with stack.deployment(**{} if cache_mb is None else {"search_cache_mb": cache_mb}) as deployment:
        api = fill(deployment, memories, passages)
        server = psutil.Process(deployment.processes[0].popen.pid)
        query = "SELECT sum(passages)::integer FROM search.sizes WHERE subject LIKE %s"
        for kind, what, target in (("memories", "memories", 1.5), ("files", "passages of files", 3)):
            pair = f"many-{kind}", f"few-{kind}"
            many, few = (deployment.sql(query, [f"%{subject}"])[0][0] for subject in pair)
            _, first, _ = load.latencies(api.url, [recall(api, subject, -1) for subject in (pair[1], *pair)])
            while server.cpu_percent(interval=1) > IDLE_PERCENT:  # it is reading the subject, which no task tells of
                pass
            taken = load.latencies(api.url, [recall(api, one, n) for n in range(runs * QUESTIONS) for one in pair])
            large, small = median(taken[::2]), median(taken[1::2])
            yield Row(
                f"Recall, p50, for a subject of {many:,} {what}", large, "ms", f"of {few:,}", small, at_most=target
            )
            yield Row("The same, as a process's first recall of it", first, "ms")
