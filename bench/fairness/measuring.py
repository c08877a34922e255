"""One load beside an idle spell, on processes that have done nothing else."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles

import psutil

from bench.fairness import bystanders
from bench.fairness.bystanders import MEASURES, Timings
from tests.harness import MEMFOLD, Api, Deployment, eventually

P95_TARGET, WORST_TARGET = 5, 20
WARM_UP_SECONDS, IDLE_SECONDS = 1, 8
HEADINGS = ["Load", "Takes", "Memory: API, worker", "Bystander", *MEASURES]


def _p95(seconds: list[float]) -> float:
    return quantiles(seconds * 2, n=20, method="inclusive")[-1]  # doubled, as it needs two


@dataclass(frozen=True)
class Measured:
    load: str
    seconds: float
    grown_megabytes: list[float]
    idle: Timings
    loaded: Timings

    def rows(self) -> Iterator[list[str]]:
        first = [
            self.load,
            f"{self.seconds:.0f} s",
            ", ".join(f"+{grown:.0f}" for grown in self.grown_megabytes) + " MB",
        ]
        for name in dict.fromkeys(name for name, _ in sorted(self.idle)):
            yield [*first, name, *(self._ratios(name, measure) for measure in MEASURES)]
            first = [""] * len(first)

    def _ratios(self, name: str, measure: str) -> str:
        idle, loaded = _p95(self.idle[name, measure]), self.loaded[name, measure]
        ratios = ((_p95(loaded) / idle, P95_TARGET), (max(loaded) / idle, WORST_TARGET))
        shown = (f"**{ratio:.1f}×**" if ratio > target else f"{ratio:.1f}×" for ratio, target in ratios)
        return f"{', '.join(shown)} of {idle * 1000:.{idle < 0.01:d}f} ms"


class Server:
    """One API process and one worker, at an address that stays the same."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._processes = [deployment.start_api(), deployment.start_worker()]

    def restart(self) -> list[psutil.Process]:
        for process in self._processes:
            process.stop()
        deployment = self._deployment
        api = deployment.spawn([*MEMFOLD, "api", "--port", api_port(deployment)])
        self._processes = [api, deployment.start_worker()]
        eventually(lambda: api.url and deployment.stranger().get("/readyz").is_success)
        return [psutil.Process(process.popen.pid) for process in self._processes]


def api_port(deployment: Deployment) -> str:
    return str(deployment.url).rpartition(":")[2]


@contextmanager
def _growth(processes: list[psutil.Process]) -> Iterator[list[float]]:
    """By how many megabytes each one's peak of resident memory passes what it had before. Linux keeps the peak."""
    before, grown = [process.memory_info().rss for process in processes], list[float]()
    for process in processes:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    yield grown
    for process, had in zip(processes, before, strict=True):
        peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        grown.append(max(0, int(peak) * 1024 - had) / 1e6)


def measure(server: Server, clients: Mapping[str, Api], name: str, load: Callable[[], object]) -> Measured:
    processes, keys = server.restart(), {name: client.key for name, client in clients.items()}
    for client in clients.values():  # so that both processes have loaded the model
        client.done(client.patch_file("small.md", bystanders.SUBJECT, op="append", content="Hello.").json())
        client.search("hello", entity_id=bystanders.SUBJECT)
    for seconds in (WARM_UP_SECONDS, IDLE_SECONDS):
        with bystanders.watching(client.url, keys) as idle:
            time.sleep(seconds)
    with _growth(processes) as grown, bystanders.watching(client.url, keys) as loaded:
        started = time.monotonic()
        load()
        took = time.monotonic() - started
        time.sleep(2 * bystanders.WRITE_PAUSE)  # however short the load, each has done something
    return Measured(name, took, grown, idle, loaded)
