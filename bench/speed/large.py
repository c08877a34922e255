"""A large store against a tenth of it, and against an empty one while both are idle."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import psutil

from bench.speed import load, synthetic, text
from bench.speed.appends import append
from bench.speed.footprint import cpu_seconds
from bench.speed.growth import REQUESTS, alternately, read
from bench.speed.report import Row
from bench.stack import Stack
from tests.harness import Api, Deployment, Process

FILES, PASSAGES_A_FILE, MEMORIES = 10, 49, 10  # of each subject
PASSAGES_A_SUBJECT = FILES * PASSAGES_A_FILE + MEMORIES
TALKER, HER_MEMORIES = "talker", 500  # the subject who is recalled
IDLE_SECONDS = 60  # one pass of housekeeping
COUNTING_SECONDS = 11  # an idle connection hands in its counts within 10 s


def add(key: str, subject: str, number: int, roles: tuple[str, ...] = ("user",)) -> bytes:
    chance = random.Random(f"{subject} {number}")
    messages = [{"role": role, "content": f"I {text.sentence(chance, 19)}."} for role in roles]
    return load.request("POST", "/api/v2/memory/add", key, {"user_id": subject, "mode": "chat", "messages": messages})


def recall(key: str, number: int) -> bytes:
    question = {"user_id": TALKER, "memory_type": "user", "query": text.sentence(random.Random(number), 6)}
    return load.request("POST", "/api/v2/memory/recall", key, question)


def search(key: str, number: int) -> bytes:
    words = text.sentence(random.Random(number), 5).replace(" ", "+")
    return load.request("GET", f"/v1/search?entity_id=user-0&q={words}", key)


def send(api: Api, count: int, nth: Callable[[int], bytes], clients: int = 8) -> None:
    load.throughput(api.url, nth, clients=clients, seconds=float("inf"), most=count)


def drain(deployment: Deployment, worker: Process) -> None:
    while deployment.sql("SELECT FROM pending LIMIT 1"):
        if worker.popen.poll() is not None:
            raise SystemExit(worker.output)
        time.sleep(0.25)


def fill(deployment: Deployment, passages: int) -> tuple[Api, int]:
    """Through the API, with random vectors. Leaves an API process running, and says how many passages there are."""
    deployment.start_api(max_backlog=10**9)
    api, subjects = deployment.client(), max(1, (passages - HER_MEMORIES) // PASSAGES_A_SUBJECT)

    def file(number: int) -> bytes:
        chance = random.Random(number)
        notes = "".join(f"# {n}\n{text.sentence(chance, 12)}\n" for n in range(PASSAGES_A_FILE))
        target = f"/v1/memory/files/{number % FILES}.md?entity_id=user-{number // FILES}"
        return load.request("PATCH", target, api.key, {"op": "append", "content": notes})

    send(api, subjects * FILES, file)
    # A replay builds the vector index in one go. The processes that it would start have the real model.
    if deployment.spawn([*synthetic.COMMAND, "replay", "--processes", "1"]).popen.wait():
        raise SystemExit(deployment.processes[-1].output)
    worker = deployment.spawn([*synthetic.COMMAND, "worker"])
    send(api, subjects, lambda number: add(api.key, f"user-{number}", 0, ("user",) * MEMORIES))
    send(api, HER_MEMORIES // MEMORIES, lambda number: add(api.key, TALKER, number, ("user",) * MEMORIES))
    drain(deployment, worker)
    worker.stop()
    deployment.sql("VACUUM ANALYZE")
    return api, deployment.sql("SELECT count(*) FROM search.passages")[0][0]


def _costs(deployment: Deployment) -> list[float]:
    """So far: CPU seconds of its processes and their connections, transactions, and rows read."""
    backends = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"
    pids = [process.popen.pid for process in deployment.processes if process.popen.poll() is None]
    pids += [pid for (pid,) in deployment.sql(backends)]
    counts = "SELECT xact_commit + xact_rollback, tup_returned FROM pg_stat_database WHERE datname = current_database()"
    return [cpu_seconds(list(map(psutil.Process, pids))), *deployment.sql(counts)[0]]


def _idle(large: Deployment, empty: Deployment, size: str) -> Iterator[Row]:
    both = large, empty
    workers = [deployment.start_worker() for deployment in both]
    for deployment in both:  # so that every process has loaded the model
        api = deployment.client()
        api.done(api.put_file("warm-up.md", "Hello."))
        api.search("hello", entity_id="acme")
    time.sleep(COUNTING_SECONDS)
    before = list(map(_costs, both))
    time.sleep(IDLE_SECONDS)
    spent = [
        [(end - start) / IDLE_SECONDS for start, end in zip(starts, _costs(deployment), strict=True)]
        for starts, deployment in zip(before, both, strict=True)
    ]
    for worker in workers:
        worker.stop()
    measures = ("CPU", 100, "% of a core"), ("transactions", 1, "/s"), ("rows read", 1, "/s")
    for (what, scale, unit), ours, theirs in zip(measures, *spent, strict=True):
        yield Row(f"Idle {what} at {size} passages", ours * scale, unit, "empty", theirs * scale, at_most=1.2)


def measure(stack: Stack, runs: int, passages: int) -> Iterator[Row]:
    with ExitStack() as deployments:
        whole, tenth, empty = (deployments.enter_context(stack.deployment()) for _ in range(3))
        small, few = fill(tenth, passages // 10)
        started = time.perf_counter()
        large, many = fill(whole, passages)
        yield Row(f"Loading {many:,} passages, with random vectors", time.perf_counter() - started, "s")
        whole.sql("CHECKPOINT")
        empty.start_api()
        yield from _idle(whole, empty, f"{many:,}")

        works: dict[str, Callable[[str, int], bytes]] = {
            "Read": lambda key, number: read(key, f"{number % FILES}.md", "user-0"),
            "One subject's recall": recall,
            "One subject's search of files": search,
            "Append": lambda key, number: append(key, f"{number % FILES}.md", number, "user-0"),
            "Add": lambda key, number: add(key, "newcomer", number),
        }
        for work, nth in works.items():
            big, little = alternately(
                runs,
                *(
                    lambda api=api, nth=nth: load.latencies(api.url, [nth(api.key, n) for n in range(REQUESTS)])
                    for api in (large, small)
                ),
            )
            yield Row(f"{work} at {many:,} passages", big, "ms", f"at {few:,}", little, at_most=1.2)
