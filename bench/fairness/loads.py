"""The heaviest things that one subject may do. Each scene sets itself up, and yields its loads in order."""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import psycopg

from tests.harness import Api, Deployment

SUBJECT = "heavy"
LINES, ITEMS, VERSIONS, BLAMES, LOCKED_FILES = 58_000, 20_000, 5000, 6, 32
REPEAT_SECONDS = 10  # for the loads that are over at once
LIST_PAUSE_SECONDS = 5
PATH = {"space": SUBJECT, "path": "/big.md"}
THINGS = ["quince", "nails", "linen", "maps", "cocoa", "wire", "soap", "tiles", "rope", "tea", "chalk", "seeds"]

Load = tuple[str, Callable[[], object]]
Scene = Callable[[Deployment, Api, float], Iterator[Load]]


def _finish(api: Api, task: str, meanwhile: Callable[[], object] = lambda: None) -> None:
    def status() -> Any:
        reply = api.get(f"/api/v2/tasks/{task}", params={"wait": LIST_PAUSE_SECONDS})
        return reply.raise_for_status().json()["data"]["status"]

    while (last := status()) not in ("succeeded", "failed"):
        meanwhile()
    assert last == "succeeded"


def _facts(api: Api) -> int:
    return int(api.get("/v1/memories", params={"space": SUBJECT}).raise_for_status().json()["total"])


def _write_and_learn(api: Api, lines: int) -> None:
    """58,000 such lines are 1.9 million characters, of the 2 million that a path file may have."""
    rng = random.Random(1)
    text = "".join(
        f"- Crate {number:05} has {rng.choice(THINGS):>6} in {rng.randrange(100):02}.\n" for number in range(lines)
    )
    written = api.put("/v1/files", json=PATH | {"text": text}).raise_for_status()
    _finish(api, written.json()["task_id"], partial(_facts, api))
    assert _facts(api) == lines


def largest_file(deployment: Deployment, api: Api, scale: float) -> Iterator[Load]:
    lines = round(LINES * scale)

    def export() -> None:
        with api.stream("POST", "/api/v2/workspace/export", json={"user_id": SUBJECT}) as reply:
            assert sum(piece.count(b"\n") for piece in reply.raise_for_status().iter_bytes()) > 2 * lines

    def delete(**how: Any) -> None:
        task = api.delete("/v1/files", params=PATH | how).raise_for_status().json()["task_id"]
        assert _facts(api) == 0
        _finish(api, task, partial(_facts, api))

    yield f"A file of {lines:,} lines is written and learned", partial(_write_and_learn, api, lines)
    yield "It is exported, with its facts", export
    yield "It is deleted", delete
    yield "It is erased", partial(delete, hard=True)


def many_items(deployment: Deployment, api: Api, scale: float) -> Iterator[Load]:
    items, before = round(ITEMS * scale), round(time.time() * 1000)
    _write_and_learn(api, items)

    def roll_back() -> None:
        _finish(api, api.v2("history/rollback", user_id=SUBJECT, at=before)["task_id"])
        assert _facts(api) == 0

    def erase() -> None:
        assert api.v2("subjects/erase", user_id=SUBJECT)["erased"]["fact"] == items

    yield f"{items:,} items are rolled back", roll_back
    yield "Their subject is erased", erase


def _repeat(work: Callable[[int], object], at_once: int) -> None:
    until = time.monotonic() + REPEAT_SECONDS

    def loop(number: int) -> None:
        while time.monotonic() < until:
            work(number)

    with ThreadPoolExecutor(at_once) as threads:
        list(threads.map(loop, range(at_once)))


def blames(deployment: Deployment, api: Api, scale: float) -> Iterator[Load]:
    versions = round(VERSIONS * scale)

    def append(number: int) -> Any:
        return api.patch_file("log.md", SUBJECT, op="append", content=f"- Entry {number}").raise_for_status().json()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(append, range(versions - 1)))
    last = append(versions)
    _finish(api, last["task_id"])

    def blame(_: int) -> None:
        api.post("/api/v2/history/blame", json={"id": last["file_id"]}).raise_for_status()

    yield f"{BLAMES} blames at a time, of {versions:,} versions", partial(_repeat, blame, BLAMES)


def locked_files(deployment: Deployment, api: Api, scale: float) -> Iterator[Load]:
    files = round(LOCKED_FILES * scale)
    streams = [api.put_file(f"{number}.md", "Locked.\n", SUBJECT)["file_id"] for number in range(files)]
    api.settle()

    def write(number: int) -> None:
        assert api.patch_file(f"{number}.md", SUBJECT, op="append", content="More.").status_code == 503

    def wait_for_locks() -> None:
        with psycopg.connect(deployment.database_url) as holder:
            holder.execute("SELECT FROM streams WHERE stream = ANY(%s::uuid[]) FOR NO KEY UPDATE", (streams,))
            _repeat(write, files)

    yield f"{files} locked files, each with a writer waiting", wait_for_locks


SCENES: dict[str, Scene] = {"file": largest_file, "items": many_items, "blames": blames, "locks": locked_files}
