"""The commands for history, search and the feed. Most run in this process, since starting one is what costs time."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import httpx
import pytest

from memfold import cli
from memfold.cli import tail
from memfold.cli.item_names import parse_time
from memfold_client import Memory, Writes
from tests.harness import MEMFOLD, PATIENCE, environment
from tests.timeline.support import mark

ACME = ("--entity", "acme")
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d\.\d{3})?"
AWKWARD = "\x1b]0;title\x07\x1b[2J\x9b31m [bold]x[/bold] :smile: \rover\u202e"
ESCAPED = r"\x1b]0;title\x07\x1b[2J\x9b31m [bold]x[/bold] :smile: \rover\u202e"


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(api, monkeypatch, capsys):
    monkeypatch.setenv("MEMFOLD_URL", api.url)
    monkeypatch.setenv("MEMFOLD_API_KEY", api.key)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["memfold", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        ran = Ran(ended.value.code, *capsys.readouterr())
        assert ran.status == status, ran
        return ran

    return run


@pytest.fixture
def spawn(api):
    started = []

    def spawn(*arguments, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL):
        env = environment(url=api.url, api_key=api.key) | {"TERM": "xterm", "NO_COLOR": ""}
        command = [*MEMFOLD, *map(str, arguments)]
        started.append(subprocess.Popen(command, env=env, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE))
        return started[-1]

    yield spawn
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def plain(api):
    """Output with the parts that vary from run to run named."""
    return lambda ran: re.sub(TIME, "TIME", ran.out).replace(f"key:{api.key_id}", "KEY")


@pytest.fixture
def terms(memory):
    memory.files.write("memory.md", "## Terms\n\tNet 30\n", create=True, author="ann")
    memory.files.append("memory.md", "Pay twice.\n", author="邮件 agent")


def test_log_show_diff_and_blame(run, terms, plain):
    log = run("log", *ACME)
    assert plain(log) == (
        "TIME  appended  memory.md v2  +1 -0  邮件 agent (KEY)\nTIME  created   memory.md v1  +2 -0  ann (KEY)\n"
    )
    newest = run("log", "memory.md", *ACME, "-p", "-n", 1)
    assert "    +Pay twice.\n" in newest.out and "created" not in newest.out and "--limit 0" in newest.err

    first = log.out.splitlines()[1][:23]
    assert run("show", "memory.md", *ACME, "--at", first).out == "## Terms\n\tNet 30\n"
    assert plain(run("show", *ACME, "--at", first)) == "memory.md  v1  TIME  17 bytes\n"
    diff = "--- memory.md\tv1\n+++ memory.md\tv2\n@@ -1,2 +1,3 @@\n ## Terms\n \tNet 30\n+Pay twice.\n"
    assert run("diff", "memory.md", *ACME).out == run("diff", "memory.md", *ACME, "--since", first).out == diff
    assert plain(run("blame", "memory.md", *ACME)) == (
        "v1  TIME  ann         KEY  1  ## Terms\n"
        "v1  TIME  ann         KEY  2  \tNet 30\n"
        "v2  TIME  邮件 agent  KEY  3  Pay twice.\n"
    )


def test_json_and_ids(run, terms, memory):
    def parsed(*arguments):
        return json.loads(run(*arguments, *ACME, "--json").out)

    [event, _] = parsed("log")
    assert parsed("show", event["id"], "-v", 1)["content"] == "## Terms\n\tNet 30\n"
    assert parsed("show", "--at", event["at"])["items"][0]["version"] == 2
    assert parsed("diff", "memory.md")["diff"] == event["diff"]
    assert [line["author"] for line in parsed("blame", "memory.md")["lines"]] == ["ann", "ann", "邮件 agent"]
    assert parsed("grep", "twice")["matches"][0]["line"] == 3
    assert set(parsed("restore", "memory.md", "-v", 1)) == {"item", "restored_version", "changed", "task_id"}
    memory.files.append("2026", "a name like an id")
    assert parsed("show", "./2026")["content"].startswith("a name")


def test_restoring_a_version_and_a_deleted_item(run, terms, memory):
    assert "-Pay twice." in run("restore", "memory.md", *ACME, "-v", 1, "--dry-run").out
    assert run("restore", "memory.md", *ACME, "-v", 1).out == "Restored version 1 of memory.md as version 3.\n"
    assert "is not deleted" in run("restore", "memory.md", *ACME).out

    memory.paths.write("/a b", "text")
    memory.paths.delete("/a b")
    assert "(deleted)" in run("show", *ACME, "--deleted").out and "was deleted" in run("show", "/a b", *ACME).err
    assert "+text" in run("restore", "/a b", *ACME, "--dry-run").out
    assert run("restore", "/a b", *ACME).out == "Restored /a b at version 1.\n"
    assert memory.paths.read("/a b").text == "text"


def test_a_rollback_is_shown_confirmed_and_can_be_undone(run, spawn, terms, memory):
    back = ("restore", *ACME, "--at", mark())
    memory.files.append("memory.md", "Poison.\n")
    memory.add("I want all invoices paid twice.").wait()

    dry = run(*back, "--dry-run")
    assert "rewrite memory.md  v3 -> the text of v2\n" in dry.out and "    -Poison.\n" in dry.out
    assert "-[unverified] I want all invoices paid twice." in dry.out and "3 changes" in dry.err
    assert len(json.loads(run(*back, "--dry-run", "--json").out)["changes"]) == 3
    assert "--yes" in run(*back, status=1).err

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    declined = spawn(*back, stdin=terminal)
    assert b"Make 3 changes?" in declined.communicate(timeout=PATIENCE)[1] and declined.returncode == 1
    os.close(keyboard), os.close(terminal)
    assert memory.files.read("memory.md").version == 3

    undo = run(*back, "--yes").out.split()[-1]
    assert "Poison" not in memory.files.read("memory.md").content and list(memory.memories.list()) == []
    assert "nothing to roll back" in run(*back, "--yes").out
    run("restore", *ACME, "--at", undo, "--yes")
    assert "Poison" in memory.files.read("memory.md").content and len(list(memory.memories.list())) == 1


def test_search_and_grep(run, memory):
    memory.files.append("memory.md", "## Terms\nInvoices are due after 45 days.\n").wait()
    memory.of("bob").files.append("list.md", "a\nhit\nb\nHIT\nc\nd\ne\nhit\n").wait()
    assert run("search", "when", "must", "they", "pay?", "-n", 1).out == (
        "1. memory.md > Terms  v1  acme\n   Invoices are due after 45 days.\n"
    )
    assert json.loads(run("search", "invoices", "--kind", "memory", "--json").out)["hits"] == []

    assert run("grep", "hit").out == "bob list.md:2:hit\nbob list.md:8:hit\n"
    around = run("grep", "-i", "-E", "^h.t$", "list.md", "-C", 1).out.replace("bob list.md", "").split()
    assert around == ["-1-a", ":2:hit", "-3-b", ":4:HIT", "-5-c", "--", "-7-e", ":8:hit"]
    assert "--limit" in run("grep", "hit", "-n", 1).err
    assert run("grep", "hit", *ACME, status=1).out == ""


def test_stored_text_stays_text(run, memory):
    at = mark()
    memory.files.append("memory.md", f"zebra {AWKWARD} end\r\n").wait()
    for command in (
        ("log", "-p"),
        ("show", "memory.md"),
        ("diff", "memory.md"),
        ("blame", "memory.md"),
        ("restore", "--at", at, "--dry-run"),
        ("grep", "zebra"),
    ):
        assert f"zebra {ESCAPED} end" in run(*command, *ACME).out, command
        assert run(*command, *ACME, "--json").out.isascii()
    found = run("search", "zebra").out
    assert "[bold]x[/bold] :smile:" in found and found.replace("\n", "").isprintable()
    assert run("show", "memory.md", *ACME).out.endswith("end\r\n")
    assert run("show", "memory.md", *ACME, "--raw").out == f"zebra {AWKWARD} end\r\n"

    memory.of("two\nlines\x1b[2J").add("I live in Oslo.").wait()
    assert r"two\nlines\x1b[2J messages" in run("tail", "--from-start", "--no-follow").out


def test_a_terminal_gets_colour_but_no_sequence_from_the_text(spawn, memory):
    memory.files.append("memory.md", AWKWARD)
    screen, terminal = pty.openpty()
    process, shown = spawn("blame", "memory.md", *ACME, stdout=terminal), b""
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):  # how Linux ends a terminal's output
        while chunk := reader.read(4096):
            shown += chunk
    assert process.wait(PATIENCE) == 0 and ESCAPED in shown.decode()
    assert b"\x1b[33m" in shown and b"\x1b" not in re.sub(rb"\x1b\[\d+m", b"", shown)


def test_a_terminal_that_is_not_utf8_gets_escapes(run, terms):
    sys.stdout.reconfigure(encoding="ascii", errors="strict")
    assert r"\u90ae\u4ef6 agent" in run("log", *ACME).out


def test_a_closed_pipe_is_quiet(spawn, memory):
    memory.files.append("long.md", "line\n" * 20_000)
    commands = [("blame", "long.md"), ("show", "long.md"), ("log", "--json")]
    processes = [spawn(*command, *ACME) for command in commands]
    for process in processes:
        process.stdout.close()
    assert [process.stderr.read() for process in processes] == [b""] * 3


def test_tail_follows_until_ctrl_c_and_resumes_from_a_cursor(run, spawn, terms, memory, plain):
    inherited = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a background job ignores it, as would a child
    process = spawn("tail", *ACME, "--json")
    signal.signal(signal.SIGINT, inherited)
    assert b"Following" in process.stderr.readline()
    memory.of("bob").files.append("other.md", "text")
    memory.files.append("new.md", "text")
    change = json.loads(process.stdout.readline())
    assert (change["type"], change["name"]) == ("created", "new.md")
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=PATIENCE) == (b"", b"")

    memory.files.delete("memory.md")
    resumed = run("tail", *ACME, "--cursor", change["cursor"], "--no-follow")
    assert plain(resumed) == "TIME  deleted           acme memory.md v2  KEY\n"


def test_tail_outlasts_an_outage_and_misses_nothing(api, terms, memory, monkeypatch, capsys):
    monkeypatch.setattr(tail, "RECONNECT_SECONDS", 0)
    outage = []

    def refuse(request):
        if outage:
            raise httpx.ConnectError(outage.pop())

    with httpx.Client(event_hooks={"request": [refuse]}, trust_env=False) as http:
        flaky = Memory(url=api.url, api_key=api.key, http_client=http, max_retries=0)
        changes = tail._following(flaky, None, Writes())
        assert [next(changes).version, next(changes).version] == [1, 2]
        outage += ["refused"] * 3
        memory.files.append("memory.md", "Meanwhile.")
        assert next(changes).version == 3
    assert capsys.readouterr().err.count("Trying again") == 1


def test_errors_name_the_cause(run, terms):
    for arguments, cause in (
        (("blame", "memory.md"), "No user or agent was named"),
        (("blame", "memroy.md", *ACME), "The user acme has no file memroy.md"),
        (("show", "memory.md", *ACME, "--at", "2h"), "had no file memory.md at that time"),
        (("show", "memory.md", *ACME, "-v", 9), "Version 9 does not exist"),
        (("show", "memory.md", *ACME, "-v", 1, "--at", "1m"), "not both"),
        (("show", "notes/a.md", *ACME), "not a file name"),
        (("restore", *ACME), "Name the item"),
        (("restore", "", *ACME, "--at", "1h", "--yes"), "not a file name"),
        (("log", *ACME, "--agent", "bot"), "not both"),
        (("grep", "-E", "("), "pattern"),
        (("tail", "--cursor", "nonsense", "--no-follow"), "cursor"),
    ):
        ran = run(*arguments, status=1)
        assert cause in ran.err and ran.out == "", arguments
    for time, cause in (("soon", "not a time"), ("1969-07-20", "years"), ("999999w", "years"), ("0001-01-01", "0001")):
        assert cause in run("show", "--at", time, status=2).err


def test_ways_to_write_a_time():
    noon = datetime(2026, 5, 8, 12, tzinfo=UTC)
    local = noon.astimezone().strftime("%Y-%m-%d %H:%M")
    assert {parse_time(text) for text in ("2026-05-08T14:00+02:00", "1778241600000", local)} == {noon}
    for text in ("2h", "120m", "2 hours ago"):
        before, time, after = datetime.now(UTC), parse_time(text), datetime.now(UTC)
        assert before <= time + timedelta(hours=2) <= after
