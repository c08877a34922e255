"""What storing and recalling chats cost, against the first release. The two servers take turns, so load hits both."""

import argparse
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from bench.recall import chats, labelled
from bench.recall.labelled import Chat
from tests.harness import MEMFOLD, ROOT, Api, Process
from tests.release.programs import environment_of
from tests.release.releases import RELEASES, check_out


@contextmanager
def serving(source: Path, folder: Path) -> Iterator[Api]:
    """Once its API and its worker have both loaded the model."""
    folder.mkdir()
    env = environment_of(source, data_dir=folder / "data")
    with ExitStack() as running:
        running.callback((server := Process([*MEMFOLD, "serve", "--port", "0"], env, folder / "serve.log")).stop)
        url = server.expect(r"serving at (http://\S+)")[1]
        api = running.enter_context(Api(url, (folder / "data" / "admin.key").read_text().strip()))
        api.done(api.put_file("first.md", "The first text.\n"))
        api.search("text")
        yield api


def report(apis: Sequence[Api], some: Sequence[Chat]) -> None:
    storing, recalling = ([list[float]() for _ in apis] for _ in range(2))
    for chat in some:
        for session in chat.sessions:
            for api, seconds in zip(apis, storing, strict=True):
                seconds.append(chats.store(api, chat, session))
        for asked in chat.questions:
            for api, seconds in zip(apis, recalling, strict=True):
                started = time.perf_counter()
                api.v2("memory/recall", memory_type="user", user_id=chat.name, query=asked.question)
                seconds.append(time.perf_counter() - started)
    messages = sum(len(chat.messages) for chat in some)
    figures = {
        "Storing, until searchable, a message": [sum(seconds) / messages for seconds in storing],
        "Recall, median": list(map(median, recalling)),
    }
    print("| Work | Release | Now | Ratio |\n|---|---|---|---|")
    for name, (before, now) in figures.items():
        print(f"| {name} | {1000 * before:.1f} ms | {1000 * now:.1f} ms | {now / before:.2f}× |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.recall.cost", description=__doc__)
    parser.add_argument("folder", type=Path, help="chats with an assistant")
    parser.add_argument("--chats", type=int, help="use only the first so many")
    options = parser.parse_args()
    some = labelled.read(options.folder)[: options.chats]
    with tempfile.TemporaryDirectory(prefix="memfold-bench-") as name:
        folder = Path(name)
        released = check_out(next(iter(RELEASES)), folder / "source")
        with serving(released, folder / "release") as before, serving(ROOT, folder / "now") as now:
            report([before, now], some)


if __name__ == "__main__":
    main()
