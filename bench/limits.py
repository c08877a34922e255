"""What the worst requests below the limits cost, and how long they keep another caller waiting.

python -m bench.limits
"""

from collections.abc import Callable
from statistics import median

import psutil

from bench.speed.report import line
from bench.stack import stack
from tests.harness import Api
from tests.operations.support import meanwhile
from tests.operations.worst_cases import CASES

RUNS = 3
HEADINGS = ["Input", "CPU at a quarter of the limit", "At the limit", "Another caller's longest wait"]

Case = Callable[[Api, float], object]


def cpu_seconds(server: psutil.Process, work: Callable[..., object], *arguments: object) -> float:
    before = sum(server.cpu_times()[:2])
    work(*arguments)
    return sum(server.cpu_times()[:2]) - before


def longest_wait(server: psutil.Process, bystander: Api, api: Api, case: Case) -> float:
    """In the server's CPU time, which other work on the machine does not stretch."""
    waits = []

    def read(_: int) -> None:
        waits.append(cpu_seconds(server, lambda: bystander.read_file("small.md").raise_for_status()))

    with meanwhile(read):
        case(api, 1)
    return max(waits)


def main() -> None:
    print(line(HEADINGS), line(["---"] * len(HEADINGS)), sep="\n")
    with stack() as running, running.deployment() as deployment:
        server = psutil.Process(deployment.start_api().popen.pid)
        api, bystander = deployment.workspace(), deployment.workspace()
        bystander.put_file("small.md", "Hello.\n")
        bystander.search("hello")  # waits until the model has loaded
        for name, (case, _) in CASES.items():
            figures = [median(cpu_seconds(server, case, api, share) for _ in range(RUNS)) for share in (0.25, 1)]
            figures.append(median(longest_wait(server, bystander, api, case) for _ in range(RUNS)))
            print(line([name, *(f"{seconds * 1000:,.0f} ms" for seconds in figures)]), flush=True)


if __name__ == "__main__":
    main()
