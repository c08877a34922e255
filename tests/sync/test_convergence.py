"""Two folders and an appending agent, through random edits, renames, deletions and kills."""

import os
import random
import signal
import sys
import traceback
from collections import Counter
from itertools import count

import httpx
import pytest

from memfold_client import Memory
from memfold_client.sync import folder, record, steps
from tests.sync.support import stored

WRITING = {module.__file__ for module in (folder, record, steps)}
NAMES = [f"{where}{name}.md" for where in ("", "deep/er/") for name in ("a", "b", "Ж ж", "d")]


def sync_and_die(side, api, lines):
    """Sync in a child that is killed after so many lines of the code that acts. Returns whether it was."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    left = count(lines, -1)

    def step(frame, event, argument):
        if event == "line" and not next(left):
            os.kill(os.getpid(), signal.SIGKILL)
        return step

    def call(frame, event, argument):
        acting = frame.f_code.co_filename == steps.__file__ or frame.f_back.f_trace
        return step if acting and frame.f_code.co_filename in WRITING and frame.f_code.co_name != "place" else None

    try:
        side.memory = Memory(
            "ann", url=api.url, api_key=api.key, http_client=httpx.Client(verify=False, trust_env=False)
        )
        sys.settrace(call)
        side.sync(missing="delete")
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


class Story:
    def __init__(self, seed, memory):
        self.rng, self.memory = random.Random(seed), memory
        self.written, self.removed = set(), set()  # a line is removed only by someone who has it before them

    def line(self):
        self.written.add(line := f"line {len(self.written)}\n")
        return line

    def work_in(self, side):
        rng, texts = self.rng, side.texts
        path = rng.choice(sorted(texts)) if texts else None
        free = [name for name in NAMES if name not in texts]
        action = rng.choice(["edit"] * 6 + ["create", "create", "rename", "rename", "delete"]) if path else "create"
        if action == "edit":
            lines = texts[path].splitlines(keepends=True)
            at = rng.randint(0, len(lines))
            end = at + rng.choice([0, 1])
            self.removed.update(lines[at:end])
            lines[at:end] = [self.line()]
            side.write(f"{path}.tmp", "".join(lines))
            side.rename(f"{path}.tmp", path)
        elif action == "delete":
            self.removed.update(texts[path].splitlines(keepends=True))
            side.remove(path)
        elif action == "rename" and free:
            side.rename(path, rng.choice(free))
        elif free:
            side.write(rng.choice(free), self.line() + self.line() + self.line())

    def agent_appends(self):
        paths = [file.path for file in self.memory.paths.list()]
        line = self.line()
        self.memory.paths.edit(self.rng.choice([*paths, "/log.md"]), lambda text: text + line, create=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYNC_SEEDS", 2))))
def test_they_converge_with_no_line_lost(api, memory, one, two, seed):
    story, kills = Story(seed, memory), 0
    for _ in range(40):
        side = story.rng.choice([one, two])
        for _ in range(story.rng.randint(1, 3)):
            story.work_in(side)
        if story.rng.random() < 0.5:
            story.agent_appends()
        if story.rng.random() < 0.5:
            kills += sync_and_die(side, api, story.rng.randint(5, 200))
        elif story.rng.random() < 0.7:
            side.sync(missing="delete")
    for side in (one, two, one):
        side.sync(missing="delete")

    assert one.texts == two.texts == stored(memory)
    assert not one.sync().counts and not two.sync().counts
    assert story.written - story.removed <= set("".join(one.texts.values()).splitlines(keepends=True))
    assert kills >= 5


def test_a_kill_at_any_point_neither_loses_nor_doubles_an_edit(api, memory, one):
    one.write("a.md", "top\n")
    one.sync()
    for lines in count(0, 4):
        memory.paths.edit("/a.md", lambda text, lines=lines: f"{text}agent {lines}\n")
        one.write("a.md", f"{one.texts['a.md']}before {lines}\n")
        was_killed = sync_and_die(one, api, lines)
        one.write("a.md", f"{one.texts['a.md']}after {lines}\n")
        assert one.sync().is_clean
        assert one.texts == stored(memory)
        assert list(Counter(one.texts["a.md"].splitlines()).values()) == [1] * (4 + 3 * lines // 4)
        if not was_killed:
            break
    assert lines > 60
