"""While one subject does the heaviest legal things, time another subject and another workspace."""

import argparse
import os
import platform


def main() -> None:
    # Imported here, as the bystanders' process imports this module too.
    from bench.fairness import measuring
    from bench.fairness.loads import SCENES
    from bench.speed.report import line
    from bench.stack import stack

    parser = argparse.ArgumentParser(prog="python -m bench.fairness", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENES, default=list(SCENES))
    parser.add_argument("--scale", type=float, default=1, help="the share of each load's full size (default 1)")
    options = parser.parse_args()

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print("Each cell has the 95th percentile and the worst, as multiples of the idle 95th percentile.")
    print(f"Bold is past the target of {measuring.P95_TARGET}× or {measuring.WORST_TARGET}×.\n")
    print(line(measuring.HEADINGS), line(["---"] * len(measuring.HEADINGS)), sep="\n", flush=True)
    with stack() as servers:
        for scene in options.only:
            with servers.deployment() as deployment:
                server, heavy = measuring.Server(deployment), deployment.workspace()
                heavy.timeout = None
                clients = {"Subject": deployment.key(heavy.workspace), "Workspace": deployment.workspace()}
                for name, load in SCENES[scene](deployment, heavy, options.scale):
                    for row in measuring.measure(server, clients, name, load).rows():
                        print(line(row), flush=True)


if __name__ == "__main__":
    main()
