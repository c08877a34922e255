"""How much of the machine this process may use. In a container that is less than the machine has."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

CGROUP = Path("/sys/fs/cgroup")
BYTES_A_PROCESS = 2**30  # with its model, full caches, and its share of Postgres
MOST_PROCESSES = 12


class Machine(NamedTuple):
    cores: int
    memory: int  # bytes

    @classmethod
    def here(cls, cgroup: Path = CGROUP) -> "Machine":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        memory = psutil.virtual_memory().total
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            quota, period = map(int, (cgroup / "cpu.max").read_text(encoding="ascii").split())
            cores = min(cores, math.ceil(quota / period))
        with suppress(OSError, ValueError):
            memory = min(memory, int((cgroup / "memory.max").read_text(encoding="ascii")))
        return cls(cores, memory)

    @property
    def _processes(self) -> int:
        """Three for every four cores, which leaves some to Postgres and to embedding."""
        return min(self.cores * 3 // 4, self.memory // BYTES_A_PROCESS, MOST_PROCESSES)

    @property
    def workers(self) -> int:
        return max(1, self._processes // 3)

    @property
    def api_processes(self) -> int:
        return max(1, self._processes - self.workers)

    @property
    def replay_processes(self) -> int:
        """They run beside the others."""
        return max(1, self._processes * 2 // 3)
