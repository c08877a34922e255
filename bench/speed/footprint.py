"""Start-up time, and what all of `memfold serve` uses when idle."""

import time
from collections.abc import Iterator
from statistics import median

import psutil

from bench.speed.report import Row
from bench.stack import Stack
from tests.harness import MEMFOLD, Api, Process, environment

IDLE_SECONDS = 5


def measure(stack: Stack, runs: int) -> Iterator[Row]:
    folder = stack.folder / "serve"
    starts, memory, cpu = [], [], []
    for run in range(runs + 1):
        started = time.perf_counter()
        serving = Process([*MEMFOLD, "serve", "--port", "0"], environment(data_dir=folder), stack.folder / "serve.log")
        try:
            url = serving.url
            starts.append(time.perf_counter() - started)
            with Api(url, (folder / "admin.key").read_text().strip()) as api:  # so that both have loaded the model
                api.done(api.put_file(f"{run}.md", f"Note {run}."))
                api.search("note")
            root = psutil.Process(serving.popen.pid)
            family = [root, *root.children(recursive=True)]
            before = cpu_seconds(family)
            time.sleep(IDLE_SECONDS)
            cpu.append(100 * (cpu_seconds(family) - before) / IDLE_SECONDS)
            memory.append(sum(process.memory_full_info().pss for process in family if process.is_running()) / 1e6)
        finally:
            serving.stop()
    yield Row("Start-up, new data folder", starts[0], "s")
    yield Row("Start-up", median(starts[1:]), "s")
    yield Row("Idle memory of all of `serve` (PSS)", median(memory), "MB", "the budget", 700, at_most=1)
    yield Row("Idle CPU of all of `serve`", median(cpu), "% of a core")


def cpu_seconds(processes: list[psutil.Process]) -> float:
    # With its ended children's time, as Postgres starts and ends processes by itself.
    return sum(sum(process.cpu_times()[:4]) for process in processes if process.is_running())
