import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from events.domain.memories.categories import PATH_KIND
from events.text.statements.splitting import LIMIT
from workers.extraction import Statement, Turn
from workers.extraction.verbatim import from_note, from_turns


def said(text, after=None):
    before = [Turn("q", "assistant", after)] if after else []
    return from_turns([*before, Turn("a", "user", text)], roles={"user"})


def texts(statements):
    return [statement.text for statement in statements]


def test_a_short_message_stays_whole_and_other_roles_are_left_out():
    text = "I always take the night train.\n\nIt goes to Berlin."
    assert said(text, after="I use vim") == [Statement(text, "preference", 0.9, ("a",), text)]


@pytest.mark.parametrize("text", ["ok", "Noted.", "thanks!", "OK, thank you so much!", " ", "...", "👍", "谢谢！"])
def test_filler_is_dropped(text):
    assert said(text) == []


@pytest.mark.parametrize("text", ["Thanks, I moved to Oslo.", "42", "No", "Nice, France", "okra", "C++", "猫"])
def test_in_doubt_it_is_kept(text):
    assert texts(said(text)) == [text]


@pytest.mark.parametrize("reply", ["Yes", "42", "ok", "I do not", "No, I gave that up years ago."])
def test_a_short_answer_keeps_its_question(reply):
    [statement] = said(reply, after="Good to know. Do you smoke?")
    assert statement.text == f"Do you smoke? — {reply}"
    assert (statement.turns, statement.quote, statement.confidence) == (("a", "q"), reply, 0.7)


def test_what_answers_nothing_or_stands_alone_takes_no_question():
    assert said("thanks!", after="Anything else?") == []
    assert texts(said("I use vim", after="Which editor?")) == ["I use vim"]


@pytest.mark.parametrize("sentence", ["Dr. Ng paid 3.50 for tea. ", "今天玩成语接龙游戏。", "मैं दिल्ली में रहता हूँ। "])
def test_a_long_message_splits_at_sentence_ends(sentence):
    pieces = texts(said(sentence * 100))
    assert all(len(piece) <= LIMIT for piece in pieces)
    assert sum(piece.count(sentence.strip()) for piece in pieces) == 100


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(["x", "字", "w ", "Ab. ", "e\u0301", "z\n\n"]), st.integers(1, 700)),
        max_size=4,
    )
)
def test_splitting_is_bounded_verbatim_and_loses_nothing(runs):
    text = "".join(run * times for run, times in runs)
    for statements in (said(text), from_note(text)):
        assert all(len(piece) <= LIMIT and piece in text for piece in texts(statements))
    assert "".join("".join(texts(said(text))).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "category", "kind", "confidence"),
    [
        ("I prefer tea.", "preference", "pref", 0.9),
        ("I might move next year.", "plan", "plan", 0.5),
        ("My sister is a vet.", "relationship", "people", 0.9),
        ("I went to Paris yesterday", "event", "detail", 0.9),
        ("Is the office open?", "fact", "detail", 0.3),
    ],
)
def test_category_and_confidence(text, category, kind, confidence):
    [statement] = said(text)
    assert (statement.category, PATH_KIND[statement.category], statement.confidence) == (
        category,
        kind,
        confidence,
    )


NOTE = """\
---
owner: Ana
---
# Profile
I live in Porto.

## Allergies ##
- peanuts
- peanuts
1. shellfish,
   mildly

People
------
- Rui
  - likes tea
- Eva
  - likes tea

Pets:
- a cat

| Name | Age |
|---|--:|
| Theo | 6 | twin |

## C#
````sh
# comment
```
  make
````
> quoted\0
## Meeting moved to Friday
"""


def test_a_note_gives_a_statement_for_each_block():
    statements = from_note(NOTE)
    assert texts(statements) == [
        "owner: Ana",
        "I live in Porto.",
        "Allergies: peanuts",
        "Allergies: shellfish,\nmildly",
        "People: Rui",
        "People: Rui: likes tea",
        "People: Eva",
        "People: Eva: likes tea",
        "People: Pets: a cat",
        "People: Name: Theo; Age: 6; twin",
        "C#: # comment\n```\n  make",
        "C#: quoted\ufffd",
        "Meeting moved to Friday",
    ]
    assert (statements[2].quote, statements[2].turns) == ("peanuts", ())


def test_crlf_and_a_byte_order_mark_change_nothing():
    assert from_note("\ufeff" + NOTE.replace("\n", "\r\n")) == from_note(NOTE)


def test_the_same_words_under_namesake_headings_are_two_facts():
    note = "# Ana\n## Allergies\n- nuts\n# Rui\n## Allergies\n- nuts\n"
    assert texts(from_note(note)) == ["Ana > Allergies: nuts", "Rui > Allergies: nuts"]


PROSE = " ".join(f"Order {n} went out{' on time' * (n % 7)}." for n in range(40))
BODIES = {
    "list": [f"- item {n}" for n in range(1200)],
    "one block": [f"entry {n} of the log{'.' * (n % 3 == 0)}" for n in range(2000)],
    "paragraphs": [line for n in range(300) for line in (f"Order {n} left. It arrived.", "")],
    "wrapped prose": textwrap.wrap(PROSE, 80),
    "table": ["| a | b |", "|-|-|", *(f"| {n} | x |" for n in range(600))],
    "long code": ["```", *(f"step({n})" for n in range(1200)), "```"],
    "short code": ["```", *(f"run_the_step_with_number({n}, retries=3)" for n in range(30)), "```"],
}


@pytest.mark.parametrize("lines", BODIES.values(), ids=BODIES)
def test_editing_one_line_changes_at_most_two_statements(lines):
    before = set(texts(from_note("# Log\n" + "\n".join(lines))))
    for at in (2, len(lines) // 4 * 2, len(lines) - 2):
        for tail in (" and more", ". Quite new. Also new. And this"):
            edited = [*lines[:at], lines[at] + tail, *lines[at + 1 :]]
            after = set(texts(from_note("# Log\n" + "\n".join(edited))))
            assert 1 <= len(after - before) <= 2
            assert len(before - after) <= 2


@pytest.mark.parametrize("separator", [". ", " "])
def test_editing_a_word_of_one_huge_line_is_local(separator):
    line = separator.join(f"word{n}" for n in range(3000))
    after = set(texts(from_note(line.replace("word700", "something else"))))
    assert 1 <= len(after - set(texts(from_note(line)))) <= 2
