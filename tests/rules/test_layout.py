"""What keeps the domain safe to extend."""

import re
import subprocess
import sys
from inspect import getmodule, getsource

from events.domain.model import Kind
from events.domain.registry import RULES
from tests.harness import ROOT

FORGOTTEN = """
@dataclass(frozen=True, kw_only=True)
class Unhandled(Event):
    type: ClassVar[str] = "unhandled"

\\1Unhandled | """


def test_an_event_that_evolve_has_no_case_for_fails_mypy(tmp_path):
    modules = {getmodule(RULES[kind].aggregate.evolve) for kind in Kind}
    for number, module in enumerate(modules):
        source, added = re.subn(r"\n(\w+Event = \(?)", FORGOTTEN, getsource(module))
        assert added == 1
        (tmp_path / f"fold{number}.py").write_text(source)
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent", "--ignore-missing-imports"]
    command += ["--no-site-packages", f"--cache-dir={tmp_path / 'cache'}", *map(str, tmp_path.glob("*.py"))]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert found.count('Argument 1 to "assert_never" has incompatible type "Unhandled"') == len(modules), found


def test_the_domain_reads_no_clock_and_draws_no_lot():
    impure = re.compile(r"\b(?:datetime\.(?:now|today)|uuid[147]|urandom|open)\(")
    files = [*(ROOT / "events/domain").rglob("*.py"), *(ROOT / "events/text").rglob("*.py")]
    assert files and [file.name for file in files if impure.search(file.read_text())] == []
