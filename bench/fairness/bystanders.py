"""Callers who do small things all the time, and time them. They have a process of their own, and a light client."""

import json
import multiprocessing
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count
from multiprocessing.connection import Connection
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

SUBJECT = "bystander"
READ_PAUSE, WRITE_PAUSE = 0.02, 0.15  # seconds
MEASURES = ("Read", "Write", "Searchable")

Timings = dict[tuple[str, str], list[float]]  # seconds, by bystander and measure


def _caller(url: str, key: str) -> Callable[..., Any]:
    connection = HTTPConnection(urlsplit(url).netloc)
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def call(path: str, body: Any = None) -> Any:
        connection.request("POST" if body else "GET", path, body and json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        answer = json.load(reply)
        if reply.status != 200:
            raise RuntimeError(f"A bystander was refused: {answer}")
        return answer

    return call


def _watch(url: str, keys: Mapping[str, str], parent: Connection) -> None:
    timings: Timings = defaultdict(list)

    def read(name: str) -> None:
        call = _caller(url, keys[name])
        while not parent.poll(READ_PAUSE):
            started = time.perf_counter()
            call(f"/v1/memory/files/small.md?entity_id={SUBJECT}")
            timings[name, "Read"].append(time.perf_counter() - started)

    def write(name: str) -> None:
        call, run = _caller(url, keys[name]), uuid4().hex[:6]
        for number in count():
            if parent.poll(WRITE_PAUSE):
                return
            said = {"role": "user", "content": f"I parked the van in bay {number} of garage {run}."}
            started = time.perf_counter()
            task = call("/api/v2/memory/add", {"mode": "chat", "user_id": SUBJECT, "messages": [said]})["data"]
            timings[name, "Write"].append(time.perf_counter() - started)
            while (status := call(f"/api/v2/tasks/{task['task_id']}?wait=30")["data"]["status"]) != "succeeded":
                if status == "failed":
                    raise RuntimeError("A bystander's task failed.")
            timings[name, "Searchable"].append(time.perf_counter() - started)

    with ThreadPoolExecutor(2 * len(keys)) as threads:
        runs = [threads.submit(work, name) for name in keys for work in (read, write)]
        parent.send("started")
    for one in runs:
        one.result()
    parent.send(dict(timings))


@contextmanager
def watching(url: str, keys: Mapping[str, str]) -> Iterator[Timings]:
    """What each bystander, given by its name and its key, met during the block. It is filled in afterwards."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_watch, args=(url, keys, theirs), daemon=True)
    process.start()
    theirs.close()
    timings: Timings = {}
    ours.recv()
    try:
        yield timings
    finally:
        ours.send("stop")
        timings |= ours.recv()
        process.join()
