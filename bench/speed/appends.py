"""Section appends a second, beside the conventional server."""

import random
import time
from collections.abc import Iterator, Sequence
from statistics import median

from bench.speed import conventional, load, text
from bench.speed.report import Row
from bench.stack import Stack
from tests.harness import Api, Deployment, eventually

CLIENTS = 16
SECONDS = 2
TURNS_A_RUN = 3  # many short turns, so that a noisy moment hits both sides
ROUND_APPENDS = 128  # to one file: it is then put back, so that it stays near its stated size
KIB = 1024
# Files, their size, and the ratio to reach.
CASES = ((200, 4 * KIB, 1.5), (1, 4 * KIB, 3), (200, 256 * KIB, 3), (1, 256 * KIB, 8))


def append(key: str, name: str, number: int, entity: str = "acme") -> bytes:
    edit = {"op": "append_section", "section": "Log", "content": f"- {text.sentence(random.Random(number), 4)}"}
    return load.request("PATCH", f"/v1/memory/files/{name}?entity_id={entity}", key, edit)


class Memfold:
    def __init__(self, deployment: Deployment, files: int, size: int) -> None:
        self.deployment, self.api, self.url = deployment, deployment.workspace(), deployment.url
        self.contents = {f"{number}.md": text.markdown(size, number) for number in range(files)}

    def reset(self) -> None:
        """Put every file back as it was at first."""
        for name, content in self.contents.items():
            self.api.put_file(name, content, version=self.api.read_file(name, outline=True).json().get("version"))

    def rate(self, clients: int = CLIENTS, also: Sequence[str] = ()) -> float:
        names, count, spent = list(self.contents), 0, 0.0
        messages = [append(self.api.key, names[n % len(names)], n) for n in range(max(ROUND_APPENDS, len(names) * 10))]
        most = ROUND_APPENDS * len(names)
        deadline = time.monotonic() + 3 * SECONDS
        while spent < SECONDS and time.monotonic() < deadline:
            self.reset()
            done, taken = load.throughput(
                self.url,
                lambda n: messages[n % len(messages)],
                clients=clients,
                seconds=SECONDS - spent,
                most=most,
                also=also,
            )
            count, spent = count + done, spent + taken
        return count / spent


class Conventional(Memfold):
    def __init__(self, deployment: Deployment, url: str, files: int, size: int) -> None:
        super().__init__(deployment, files, size)
        self.url = url

    def reset(self) -> None:
        self.deployment.sql(
            """INSERT INTO plain_files (workspace, entity, name, version, content)
            SELECT %s, 'acme', name, 1, content FROM unnest(%s::text[], %b::bytea[]) AS f (name, content)
            ON CONFLICT (workspace, entity, name) DO UPDATE SET content = excluded.content""",
            (self.api.workspace, list(self.contents), [content.encode() for content in self.contents.values()]),
        )


def _quiet(deployment: Deployment) -> None:
    """Neither side pays for what the other left to do."""
    eventually(lambda: not deployment.sql("SELECT FROM pending WHERE lane = 'project' LIMIT 1"), "the worker")
    deployment.sql("TRUNCATE plain_history")
    deployment.sql("VACUUM ANALYZE")
    deployment.sql("CHECKPOINT")


def without_indexing(stack: Stack, runs: int) -> Iterator[Row]:
    """A worker keeps memfold's current-version and history tables meanwhile, as the baseline keeps its own."""
    for files, size, target in CASES:
        with stack.deployment() as deployment:
            deployment.start_api()
            deployment.start_worker("--queue", "project")
            deployment.sql(conventional.TABLES)
            ours = Memfold(deployment, files, size)
            theirs = Conventional(deployment, deployment.spawn(conventional.COMMAND).url, files, size)
            rates: dict[Memfold, list[float]] = {ours: [], theirs: []}
            for _ in range(runs * TURNS_A_RUN):
                for side, taken in rates.items():
                    _quiet(deployment)
                    taken.append(side.rate())
        work = f"Section appends, {_files(files, size)}"
        yield Row(work, median(rates[ours]), "/s", "conventional", median(rates[theirs]), at_least=target)


def two_processes(stack: Stack, runs: int) -> Iterator[Row]:
    """Each process finds that the other has moved the file on. With one client, that is so at every append."""
    with stack.deployment() as deployment:
        other = deployment.start_api().url
        deployment.start_api()
        deployment.start_worker("--queue", "project")
        side = Memfold(deployment, 1, 4 * KIB)
        for clients in (CLIENTS, 1):
            turns = [(side.rate(clients, [other]), side.rate(clients)) for _ in range(runs * TURNS_A_RUN)]
            two, one = map(median, zip(*turns, strict=True))
            work = f"Section appends to 1 file through two API processes, {clients} client{'s' * (clients > 1)}"
            yield Row(work, two, "/s", "through one", one, at_least=0.7)


def with_indexing(stack: Stack, runs: int) -> Iterator[Row]:
    with stack.deployment() as deployment:
        deployment.start_api()
        deployment.start_worker()
        api: Api = deployment.workspace()
        api.done(api.put_file("notes.md", text.markdown(4 * KIB)))
        delays = []
        for number in range(10 * runs):
            started = time.perf_counter()
            api.done(api.patch_file("notes.md", op="append_section", section="Log", content=f"- entry {number}"))
            delays.append((time.perf_counter() - started) * 1000)
        yield Row("From an append to its being searchable", median(delays), "ms")

        for files in (1, 200):
            side, rates = Memfold(deployment, files, 4 * KIB), []
            for _ in range(runs):
                side.reset()
                side.api.settle()
                rates.append(side.rate())
            yield Row(f"Section appends with indexing on, {_files(files, 4 * KIB)}", median(rates), "/s")


def _files(count: int, size: int) -> str:
    return f"{count} file{'s' * (count > 1)} of {size // KIB} KiB"
