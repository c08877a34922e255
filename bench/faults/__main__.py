"""Write through all three APIs while processes are killed, then account for every write."""

import argparse
import os
import platform
import shutil
import signal
import sys
from pathlib import Path

import uvloop

from bench.faults.client import GRACE_SECONDS
from bench.faults.cluster import Cluster
from bench.faults.history import Rule
from bench.faults.run import Result, run
from bench.faults.sabotage import SABOTAGES
from bench.stack import stack

RETAINED_VERSIONS = 5
EXAMPLES = 3


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.faults", description=__doc__)
    parser.add_argument("--writes", type=positive, default=2000, help="acknowledged ones, at least (default 2000)")
    parser.add_argument("--faults", type=int, default=8, help="the first 8 are one of each kind (default 8)")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and each client's dice (default 1)")
    parser.add_argument("--sabotage", nargs="+", choices=SABOTAGES, default=[], help="break memfold on purpose")
    parser.add_argument("--logs", type=Path, help="a folder to keep the processes' logs in")
    options = parser.parse_args()
    if options.faults < 0:
        parser.error("argument --faults: it must not be negative")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave no process behind

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, seed {options.seed}\n")
    with (
        stack() as private,
        private.deployment(retain_versions=RETAINED_VERSIONS, prune_grace_seconds=GRACE_SECONDS) as deployment,
    ):
        cluster = Cluster(private.servers, deployment, options.sabotage)
        try:
            result = uvloop.run(run(cluster, writes=options.writes, faults=options.faults, seed=options.seed))
        finally:
            if options.logs:
                options.logs.mkdir(parents=True, exist_ok=True)
                for log in private.folder.rglob("*.log"):
                    shutil.copy(log, options.logs)
    report(result)
    return 1 if result.violations else 0


def report(result: Result) -> None:
    print("| Figure | Value |\n|---|---|")
    for name, value in result.figures.items():
        print(f"| {name} | {'none' if value is None else format(round(value, 1), ',')} |")
    print(f"| violations | {len(result.violations):,} |")
    for rule in Rule:
        if details := [detail for broken, detail in result.violations if broken is rule]:
            print(f"\nVIOLATED: {rule} ({len(details):,})", *details[:EXAMPLES], sep="\n  ")


sys.exit(main())
