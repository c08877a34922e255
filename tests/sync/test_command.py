import signal

import pytest

from tests.harness import MEMFOLD, eventually
from tests.sync.support import stored


@pytest.fixture
def memfold(workerless, api, one):
    command = "sync", str(one.root), "--entity", "ann"
    return lambda *options, check=True: workerless.cli(*command, *options, check=check, url=api.url, api_key=api.key)


def test_a_dry_run_a_run_and_a_second_run(memory, one, memfold):
    for number in range(25):
        one.write(f"notes/{number}.md", f"note {number}\n")
    one.write("both.md", "mine\n")
    memory.paths.write("/both.md", "theirs\n")
    memory.paths.write("/theirs.md", "theirs\n")

    plan = memfold("--dry-run").stdout.splitlines()
    assert plan[:3] == ["would keep both texts: both.md", "would download: theirs.md", "would upload: notes/0.md"]
    assert len(stored(memory)) == 2 and not (one.root / ".memfold-sync").exists()

    first = memfold(check=False)
    assert (first.returncode, first.stdout.splitlines()[-1]) == (1, "1 in conflict, 1 downloaded, 26 uploaded.")
    assert "27/27" in first.stderr
    cursor = memory.feed.now()
    assert memfold().stdout == "Nothing to send or fetch.\n"
    assert memory.feed.now() == cursor


def test_watching(workerless, api, memory, one):
    command = [*MEMFOLD, "sync", one.root, "--entity", "ann", "--watch"]
    process = workerless.spawn(command, url=api.url, api_key=api.key)
    process.expect("Watching")
    one.write("CLAUDE.md", "mine\n")
    eventually(lambda: stored(memory) == {"CLAUDE.md": "mine\n"})
    memory.paths.edit("/CLAUDE.md", lambda text: text + "theirs\n")
    eventually(lambda: one.texts == {"CLAUDE.md": "mine\ntheirs\n"})
    assert process.stop(signal.SIGINT) == 0
