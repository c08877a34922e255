import base64
import json
import random
import textwrap
from unittest.mock import Mock
from uuid import uuid4

import pytest

from events.domain.files.model import File
from events.domain.memories.parts import parts_of, parts_read, statement_part
from events.text import blobs
from events.text.blobs import blob_spans, without_blobs
from events.text.logs import is_log
from events.text.statements.notes import statements_of, statements_with_pastes
from events.text.statements.splitting import LIMIT, message_pieces
from projections.search.chunking import passages
from projections.search.entries import Entry

DATA = random.Random(0).randbytes(34_000)
BASE64 = base64.b64encode(DATA).decode()
ROWS = [(at, DATA[at : at + 16]) for at in range(0, 1600, 16)]
BLOBS = {
    "image": f"![screenshot.png](data:image/png;base64,{BASE64})",
    "data URI": f"data:application/pdf;base64,{'A' * 900}",
    "wrapped data URI": "data:image/png;base64," + "\n".join(textwrap.wrap(BASE64[:3000] + "==", 76)),
    "escaped data URI": "data:image/svg+xml;charset=utf-8," + "%3Cpath%20d%3D%22M0%22%2F%3E" * 30,
    "base64": BASE64,
    "URL-safe base64": base64.urlsafe_b64encode(DATA[:400]).decode(),
    "wrapped base64": base64.encodebytes(DATA).decode().strip(),
    "hex": DATA.hex(),
    "wrapped hex": "\n".join(textwrap.wrap(DATA[:900].hex(), 60)),
    "xxd": "\n".join(f"{at:08x}: {row.hex(' ', 2)}  ..a.b..." for at, row in ROWS),
    "hexdump": "\n".join(f"{at:08x}  {row[:8].hex(' ')}  {row[8:].hex(' ')}  |..a.b|" for at, row in ROWS),
    "bytes": ", ".join(f"0x{byte:02x}" for byte in DATA[:300]),
    "vector": ", ".join(f"{byte / 128 - 1:.6f}" for byte in DATA[:384]),
}
NO_BLOBS = {
    "a digest": f"The SHA-512 is {DATA[:64].hex()}. " * 3,
    "a list of commits": "\n".join(DATA[at : at + 20].hex() for at in range(20)),
    "a list of paths": "\n".join(f"src/main/java/com/example/billing/Invoice{name}" for name in "ABCDEFGH" * 9),
    "a long path": "/".join(["projects", "billing-service", "Reports2026"] * 12),
    "a signed link": f"https://files.example/report.pdf?token={BASE64[:600]}",
    "scores": " ".join(str(10 + byte % 90) for byte in DATA[:100]),
    "unspaced writing": "今天玩成语接龙游戏" * 200,
    "a rule": "-" * 300,
}


def entries(form, failure):
    lines = [form.format(m=n // 60, s=n % 60, n=n) for n in range(300)]
    return "\n".join([*lines[:200], failure, *lines[200:]])


LOGS = {
    "application": entries(
        "2026-03-01 10:{m:02}:{s:02},120 INFO worker finished job {n}",
        "2026-03-01 10:03:20,500 ERROR disk quota exceeded",
    ),
    "syslog": entries(
        "Mar  1 10:{m:02}:{s:02} web1 sshd[{n}]: session opened", "Mar  1 10:03:20 web1 kernel: disk quota error"
    ),
    "no levels": entries("10:{m:02}:{s:02} copied chunk {n}", "10:03:20 failed: disk quota"),
    "access": entries(
        '10.0.0.{s} - - [01/Mar/2026:10:{m:02}:{s:02} +0000] "GET /a/{n} HTTP/1.1" 200 5',
        '10.0.0.1 - - [01/Mar/2026:10:03:20 +0000] "GET /quota HTTP/1.1" 500 5',
    ),
    "JSON": entries('{{"level": "info", "job": {n}}}', json.dumps({"level": "error", "msg": "disk quota"})),
    "Python": "Traceback (most recent call last):\n"
    + "".join(f'  File "/app/step{n}.py", line {n}, in run\n    return step(and_then)\n' for n in range(50))
    + "OSError: the disk quota is used up",
    "Java": "java.io.IOException: disk quota\n" + "\n".join(f"\tat a.b.Step{n}.run(Step.java:{n})" for n in range(80)),
}
BEFORE, AFTER = "The café's logo is teal.", "Marta approved it."


@pytest.mark.parametrize("blob", BLOBS.values(), ids=BLOBS)
def test_a_blob_is_neither_learned_nor_indexed(blob):
    text = f"{BEFORE}\n\n{blob}\n\n{AFTER}\n"
    assert list(statements_of(text)) == [BEFORE, AFTER]
    assert message_pieces(text) == [f"{BEFORE}\n\n[...]\n\n{AFTER}"]
    assert message_pieces(blob) == []
    found = passages(Entry(uuid4(), uuid4(), "files", "default", "", text, markdown=True), None)
    assert [passage.text for passage in found] == [BEFORE, AFTER]
    assert all(text.encode().startswith(passage.text.encode(), passage.start) for passage in found)


def test_the_words_on_a_blobs_line_stay():
    assert without_blobs(f"Use {BASE64}. Or ![the old logo](data:image/png;base64,{BASE64})") == (
        "Use [...]. Or ![the old logo]([...])"
    )


def test_no_part_of_a_long_token_is_left_for_the_screen_to_miss():
    assert without_blobs(f"Send eyJhbGciOiJIUzI1NiJ9.eyJ{BASE64[:300]}.{BASE64[300:343]} too") == "Send [...] too"


@pytest.mark.parametrize("text", NO_BLOBS.values(), ids=NO_BLOBS)
def test_what_may_be_looked_for_is_no_blob(text):
    assert blob_spans(text) == []


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
@pytest.mark.parametrize("form", ["{}", "```\n{}\n```"])
def test_a_pasted_log_is_one_statement_with_its_error(log, form):
    text = f"The nightly job broke again:\n{form.format(log)}\nI think we should move it to Sunday."
    before, excerpt, after = statements_of(text)
    assert (before, after) == ("The nightly job broke again:", "I think we should move it to Sunday.")
    assert "quota" in excerpt and len(excerpt) <= LIMIT
    [piece] = message_pieces(text)
    assert before in piece and excerpt in piece and after in piece


def test_a_log_is_told_from_words_about_one():
    assert all(is_log(message_pieces(log)[0]) for name, log in LOGS.items() if name != "no levels")
    assert not is_log("ERROR 42 means that the disk is full.\nAsk Marta for more.")


def test_a_diary_with_times_is_no_log():
    things = ["tea", "jazz", "trains", "chess", "rain", "Lisbon", "olives", "cycling", "poetry", "cats"]
    diary = "\n".join(f"2026-03-01T10:00:{n:02}Z The user said that they like {it}." for n, it in enumerate(things))
    assert statements_of(diary) == statements_with_pastes(diary)
    assert "".join("".join(message_pieces(diary)).split()) == "".join(diary.split())


def test_words_between_two_logs_are_kept():
    between = "Then I doubled the quota and got"
    assert between in statements_of(f"{LOGS['Java']}\n{between}\n{LOGS['syslog']}")


def test_words_that_were_learned_with_a_blob_count_as_unread():
    """The next edit retracts the facts that hold the blob, so the words beside it must be learned again."""
    text = f"{BEFORE} {BASE64[:300]}\n\n{AFTER}"
    note = Mock(File, live=True, content=text.encode())
    with_blob = set(map(statement_part, statements_with_pastes(text)))
    assert parts_of(note) - parts_read(note, with_blob) == {statement_part(f"{BEFORE} [...]")}
    assert parts_read(note, {statement_part(AFTER)}) == parts_of(note)


@pytest.mark.parametrize("stride", [1, 7, 500])
def test_blobs_are_found_alike_however_little_is_searched_at_a_time(monkeypatch, stride):
    chance = random.Random(stride)
    text = "".join(f"{'word ' * chance.randrange(200)}\n{blob}\n" for blob in BLOBS.values())
    monkeypatch.setattr(blobs, "_STRIDE", stride)
    monkeypatch.setattr(blobs, "_within_a_stride", blobs._within_a_stride.__wrapped__)
    for pattern, _ in blobs._KINDS:
        assert list(blobs._spans(pattern, text)) == [match.span() for match in pattern.finditer(text)] != []
