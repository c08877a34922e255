"""Programs and command lines written against a release, run on its source or on today's."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

from tests.forked import PYTHON
from tests.harness import PATIENCE, environment

HERE = Path(__file__).parent

READING = [
    "log --entity acme --json -n 0",
    "log terms.md --entity acme -p --json",
    "show --entity ann --deleted --json",
    "show terms.md --entity acme --version 1 --raw",
    "show erased.md --entity acme",
    "diff terms.md --entity acme --from 1 --to 3 -U 1",
    "blame pruned.md --entity acme --json",
    "grep -i -C 1 INVOICES --entity acme",
    "grep absent",
    "tail --from-start --no-follow --json",
    "restore terms.md --entity acme --version 1 --dry-run --json",
]
ON_THE_DATABASE = ["keys list --json", "policy --json"]
COMMANDS = [
    *("serve", "api", "worker", "mcp", "status", "verify", "replay", "backup", "restore-backup", "export", "import"),
    *("log", "show", "diff", "blame", "restore", "search", "grep", "tail"),
    *("keys create", "keys list", "keys revoke", "policy", "reset-password"),
]


def environment_of(source, **settings):
    """Today's packages are installed too, but come later on the path."""
    env = environment(**settings) | {"PYTHONPATH": f"{source}{os.pathsep}{source / 'client'}", "COLUMNS": "200"}
    return {name: value for name, value in env.items() if name not in ("PYTHONDONTWRITEBYTECODE", "FORCE_COLOR")}


def _run(script, source, *arguments, input=None, **settings):
    result = subprocess.run(
        [*PYTHON, HERE / script, *arguments],
        env=environment_of(source, **settings),
        input=input,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def client_program(source, url, keys):
    return _run("client_program.py", source, keys["admin"], keys["scratch"], url=url)


def commands(source, lines, **settings):
    """By command line: its exit status, and what it printed. With --json that is parsed."""
    results = _run("command_runner.py", source, input=json.dumps(list(map(shlex.split, lines))), **settings)
    return {line: _parsed(line, result) for line, result in zip(lines, results, strict=True)}


def _parsed(line, result):
    out = result["out"]
    assert result["status"] in (0, 1), (line, result)
    if line.endswith("--help"):
        out = dict.fromkeys(re.findall(r"(?<=\s)--?[a-zA-Z][\w-]*", out), "is a flag")
    elif "--json" in line:
        assert result["status"] == 0, (line, result)
        out = list(map(json.loads, out.splitlines())) if line.startswith("tail") else json.loads(out)
    return {"status": result["status"], "out": out}


def succeed(source, lines, **settings):
    results = commands(source, lines, **settings)
    assert [line for line, result in results.items() if result["status"]] == [], results
    return [result["out"] for result in results.values()]


def printed(source, url, release):
    lines = [*READING, *(f"{command} --help" for command in COMMANDS)]
    return commands(source, lines, url=url, api_key=release.keys["admin"])
