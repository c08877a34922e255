"""What each operation costs in CPU, memory and disk, with all the work that follows from it."""

import argparse
import os
import platform
from collections.abc import Callable

import psutil

from bench.speed import large, load, text
from bench.speed.appends import KIB, append
from bench.speed.footprint import cpu_seconds
from bench.speed.growth import kib_stored, read
from bench.speed.report import figure, line
from bench.stack import stack
from projections.search.store import OUTSIDE_GRAPH

CLIENTS = 4
HEADINGS = ["Operation", "API, ms", "Worker, ms", "Postgres, ms", "Disk, KiB", "API, MB", "Worker, MB"]


def operations(key: str, files: int) -> list[tuple[str, int, Callable[[int], bytes]]]:
    """Each with how often it is sent."""

    def create(number: int) -> bytes:
        target = f"/v1/memory/files/{number}.md?entity_id=owner-{number // 10}"
        return load.request("PATCH", target, key, {"op": "append", "content": text.markdown(4 * KIB, number)})

    def turn(number: int) -> bytes:
        return large.add(key, f"chatter-{number % (files // 10)}", number, ("user", "assistant"))

    return [
        ("Create a file of 4 KiB", files, create),
        ("Read it", 20 * files, lambda n: read(key, f"{n % files}.md", f"owner-{n % files // 10}")),
        ("Append a line to it", 4 * files, lambda n: append(key, f"{n % files}.md", n, f"owner-{n % files // 10}")),
        ("Add a message and its reply, of 20 words each", 5 * files, turn),
        ("Recall among 500 memories", 3 * files, lambda n: large.recall(key, n)),
        ("Search 490 passages of files", 3 * files, lambda n: large.search(key, n)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sizing", description=__doc__)
    parser.add_argument("--files", type=int, default=50, help="the other counts follow from it (default 50)")
    files = max(10, parser.parse_args().files)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print(line(HEADINGS), line(["---"] * len(HEADINGS)), sep="\n")
    with stack() as servers, servers.deployment() as deployment:
        api, _ = large.fill(deployment, OUTSIDE_GRAPH + 2 * large.PASSAGES_A_SUBJECT)  # new vectors go into the graph
        worker = deployment.start_worker()
        api.done(api.put_file("warm-up.md", "Hello."))
        large.send(api, 5, lambda number: large.recall(api.key, -number))
        ours = [psutil.Process(process.popen.pid) for process in (deployment.processes[0], worker)]
        postgres = psutil.Process(deployment.sql("SELECT pg_backend_pid()")[0][0]).parent()

        def spent() -> list[float]:
            groups = [ours[0]], [ours[1]], [postgres, *postgres.children()]
            return [1000 * cpu_seconds(group) for group in groups]

        stored = sum(kib_stored(deployment).values())
        for name, count, nth in operations(api.key, files):
            deployment.sql("ANALYZE")
            deployment.sql("CHECKPOINT")
            before = spent()
            large.send(api, count, nth, CLIENTS)
            large.drain(deployment, worker)
            cpu = [(end - start) / count for start, end in zip(before, spent(), strict=True)]
            memory = [process.memory_full_info().pss / 1e6 for process in ours]
            grown = sum(kib_stored(deployment).values()) - stored
            stored += grown
            figures = (*cpu, grown / count, *memory)
            print(line([name, *(figure(round(value, 1)) for value in figures)]), flush=True)


if __name__ == "__main__":
    main()
