"""`serve` on a larger machine: how many processes, their pools, and one scrape for all."""

import asyncio
import signal
from pathlib import Path

import psutil
import pytest

from events.store.server import Server
from memfold import sizing
from memfold.settings import Settings
from tests.harness import MEMFOLD, eventually
from tests.operations.support import metrics
from workers.machine import Machine

GIB = 2**30


@pytest.mark.parametrize(
    ("cores", "gib", "free", "asked", "expected"),
    [
        (1, 0.5, 197, {}, (1, 1, 16)),
        (2, 24, 197, {}, (1, 1, 16)),
        (4, 16, 197, {}, (2, 1, 16)),
        (8, 16, 197, {}, (4, 2, 16)),
        (64, 256, 197, {}, (8, 4, 13)),
        (64, 256, None, {}, (8, 4, 16)),
        (64, 2, 197, {}, (1, 1, 16)),
        (64, 256, 97, {}, (5, 3, 8)),
        (8, 16, 22, {}, (1, 1, 5)),
        (64, 256, 97, {"pool_size": 20}, (2, 1, 20)),
        (2, 24, 97, {"apis": 6, "workers": 6}, (6, 6, 5)),
        (4, 16, 197, {"workers": 0}, (2, 0, 16)),
    ],
)
def test_processes_and_pools_fit_the_machine_and_postgres(cores, gib, free, asked, expected):
    settings = Settings(pool_size=asked["pool_size"]) if "pool_size" in asked else Settings()
    plan = sizing.plan(Machine(cores, int(gib * GIB)), free, settings, asked.get("apis"), asked.get("workers"))
    assert plan == (*expected, None)


def test_a_containers_limits_count(tmp_path):
    whole = Machine.here(tmp_path)
    for cpu, memory, expected in (("max 100000", "max", whole), ("50000 100000", GIB, (1, GIB))):
        (tmp_path / "cpu.max").write_text(f"{cpu}\n")
        (tmp_path / "memory.max").write_text(f"{memory}\n")
        assert Machine.here(tmp_path) == expected


def test_what_was_asked_for_stands_with_a_warning_if_it_does_not_fit(deploy):
    deployment = deploy()
    [(name,)] = deployment.sql("SELECT current_database()")
    deployment.sql(f"ALTER DATABASE {name} CONNECTION LIMIT 21")  # of which that query holds one
    plan = asyncio.run(sizing.plan_here(Server(deployment.database_url), Settings(), 3, 2))
    assert plan[:3] == (3, 2, 4) and "has 20 connections free" in plan.warning


def test_one_scrape_counts_every_api_process_even_one_that_was_killed(deploy):
    deployment = deploy()
    serving = deployment.spawn([*MEMFOLD, "serve", "--port", "0", "--api-processes", "2", "--workers", "0"])
    deployment.url = serving.url
    both = psutil.Process(serving.popen.pid).children()
    folder = Path(both[0].environ()["PROMETHEUS_MULTIPROC_DIR"])
    assert [process.environ()["MEMFOLD_POOL_SIZE"].isdigit() for process in both] == [True, True]

    for number, paused in enumerate(both):  # so that the other one answers
        paused.suspend()
        with deployment.client() as api:
            api.put_file(f"{number}.md", "one\n")
            scraped = metrics(api)
        paused.resume()
    written = "memfold_request_seconds_count", "PUT", "/v1/memory/files/{name}", "201"
    assert (scraped[written], scraped["memfold_queue_depth", "index"], scraped["memfold_postgres_up",]) == (2, 2, 1)
    assert all(scraped["process_resident_memory_bytes", str(process.pid)] for process in both)

    both[0].kill()
    eventually(lambda: "api" in serving.output and "restarting" in serving.output, "the restart")
    assert metrics(deployment.client())[written] == 2
    assert serving.stop(signal.SIGTERM) == 0 and not folder.exists()
