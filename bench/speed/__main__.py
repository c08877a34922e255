"""Measure memfold over HTTP, with authentication and durable commits on, beside its baselines on one Postgres."""

import argparse
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path

from platformdirs import user_cache_path

from bench import locomo
from bench.speed import appends, conversations, footprint, growth, large, subjects, turns
from bench.speed.report import HEADINGS, Row, line
from bench.stack import Stack, stack


def main() -> None:
    def chats(servers: Stack, runs: int) -> Iterator[Row]:
        python = None if options.no_peers else conversations.peers_python(options.peers)
        return conversations.measure(
            servers, runs, locomo.read(options.locomo)[: options.conversations], python, options.peer
        )

    parts: dict[str, Callable[[Stack, int], Iterator[Row]]] = {
        "appends": appends.without_indexing,
        "processes": appends.two_processes,
        "storage": growth.storage,
        "conversations": chats,
        "subjects": lambda servers, runs: subjects.measure(servers, runs, *options.subject, options.cache_mb),
        "store": lambda servers, runs: large.measure(servers, runs, options.passages),
        "history": growth.long_history,
        "turns": turns.measure,
        "indexing": appends.with_indexing,
        "footprint": footprint.measure,
    }
    parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
    parser.add_argument("--locomo", type=Path, help="a folder of LoCoMo conversations, for the part `conversations`")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many (default 3)")
    parser.add_argument("--passages", type=int, default=200_000, help="in the part `store` (default 200000)")
    parser.add_argument("--conversations", type=int, help="use only the first so many")
    parser.add_argument(
        "--subject",
        type=int,
        nargs=2,
        default=[5000, 100_000],
        metavar=("MEMORIES", "PASSAGES"),
        help="the large ones in the part `subjects` (default 5000 100000)",
    )
    parser.add_argument("--cache-mb", type=int, help="the search cache in the part `subjects`, if not the default")
    parser.add_argument("--peer", nargs="+", choices=conversations.PEERS, default=list(conversations.PEERS))
    parser.add_argument("--peers", type=Path, default=user_cache_path("memfold-peers"), help="the peers' environment")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if "conversations" in options.only and not options.locomo:
        parser.error("--locomo is needed, unless --only leaves out `conversations`")

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {options.runs} runs\n")
    print(line(HEADINGS), line(["---"] * len(HEADINGS)), sep="\n")
    with stack() as servers:
        for part in options.only:
            for row in parts[part](servers, options.runs):
                print(line(row.cells()), flush=True)


main()
