"""What a long history costs."""

from collections.abc import Callable, Iterator
from statistics import median

from bench.speed import load, text
from bench.speed.appends import KIB, append
from bench.speed.report import Row
from bench.stack import Stack
from tests.harness import Deployment, eventually

REQUESTS = 100


def kib_stored(deployment: Deployment) -> dict[str, float]:
    """For each schema, every table with its indexes and TOAST, without dead rows."""
    eventually(lambda: not deployment.sql("SELECT FROM pending LIMIT 1"), "the worker")
    deployment.sql("VACUUM FULL")
    query = "SELECT schemaname, sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables GROUP BY 1"
    return {schema: int(size) / KIB for schema, size in deployment.sql(query)}


def storage(stack: Stack, runs: int) -> Iterator[Row]:
    with stack.deployment() as deployment:
        deployment.start_worker()
        deployment.start_api()
        api = deployment.client()
        api.done(api.put_file("warm-up.md", "Hello."))
        before = kib_stored(deployment)
        api.put_file("big.md", text.markdown(256 * KIB))
        load.latencies(api.url, [append(api.key, "big.md", number) for number in range(1000)])
        api.settle()
        grown = {schema: size - before[schema] for schema, size in kib_stored(deployment).items()}
    everything = sum(grown.values())
    for work, stored in (
        ("Stored after 1,000 appends to 256 KiB, search index aside", everything - grown["search"]),
        ("The same with the search index, which the copies lack", everything),
    ):
        yield Row(work, stored, "KiB", "100 full copies", 100 * 256, at_most=0.1)


def alternately(runs: int, *sides: Callable[[], list[float]]) -> list[float]:
    """Each side's median latency, taken in turns so that a noisy moment hits both."""
    taken = [[median(side()) for side in sides] for _ in range(runs + 1)][1:]
    return [median(column) for column in zip(*taken, strict=True)]


def read(key: str, name: str, entity: str = "acme") -> bytes:
    return load.request("GET", f"/v1/memory/files/{name}?entity_id={entity}", key)


def long_history(stack: Stack, runs: int) -> Iterator[Row]:
    with stack.deployment() as deployment:
        deployment.start_api()
        api = deployment.client()
        for name, events in (("long.md", 10_000), ("short.md", 10), ("warm-up.md", 100)):
            api.put_file(name, "## State\n\n## Rest\n" + text.markdown(4 * KIB))
            target = f"/v1/memory/files/{name}?entity_id=acme"

            def replace(number: int, target: str = target) -> bytes:
                edit = {"op": "replace_section", "section": "State", "content": f"{number:05}"}
                return load.request("PATCH", target, api.key, edit).replace(b"\r\n", b"\r\nIf-Match: *\r\n", 1)

            load.throughput(api.url, replace, clients=16, seconds=600, most=events - 1)
        long, short = alternately(
            runs,
            *(
                lambda name=name: load.latencies(api.url, [read(api.key, name)] * REQUESTS)
                for name in ("long.md", "short.md")
            ),
        )
        yield Row("Read with 10,000 events behind it", long, "ms", "with 10", short, at_most=1.5)

        firsts = []
        for _ in range(3 * runs):
            process = deployment.start_api()
            deployment.client().search("hello")  # so that the model has finished loading
            reads = [read(api.key, name) for name in ["warm-up.md"] * 5 + ["long.md", "short.md"]]
            firsts.append(load.latencies(process.url, reads)[-2:])
            process.stop()
        long, short = map(median, zip(*firsts, strict=True))
        yield Row("The same, as a process's first read of it", long, "ms", "with 10", short, at_most=1.5)
