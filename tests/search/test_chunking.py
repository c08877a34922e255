import random
from dataclasses import replace
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from projections.search.chunking import passages
from projections.search.embedding import DEFAULT_MODEL, load_embedder
from projections.search.entries import Entry

WORDS = "the team ships a release when tests pass and every invoice is paid before friday in Zürich".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def model():
    return load_embedder(DEFAULT_MODEL)


def file(text):
    return Entry(uuid4(), uuid4(), "files", "default", "", text, markdown=True, name="notes.md")


def digests(text, model):
    return {passage.digest for passage in passages(file(text), model)}


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(5, 14)))


def test_passages_follow_sections_and_carry_their_heading_path(model):
    text = "Intro é.\n\n# Billing\n## Terms\n\nNet 30.\n\nNo cheques.\n## Refunds\n# Travel\nBy train.\n"
    assert [(passage.context, passage.text) for passage in passages(file(text), model)] == [
        ("", "Intro é."),
        ("Billing > Terms", "Net 30.\n\nNo cheques."),
        ("Billing > Refunds", "## Refunds"),
        ("Travel", "By train."),
    ]
    assert passages(file(text), model)[-1].embedded_text == "Travel: By train."


def test_a_message_is_one_passage(model):
    text = "I moved in May.\n\nThe flat is small.\n\n# 1 problem\n\nNo lift. " * 6
    assert [passage.text for passage in passages(replace(file(text), markdown=False), model)] == [text.strip()]


def test_name_line_endings_and_byte_order_mark_change_no_digest(model):
    rng = random.Random(0)
    text = "# Log\n" + "".join(f"- {sentence(rng)}\n" for _ in range(100))
    renamed = passages(replace(file(text), name="other.md"), model)
    assert {passage.digest for passage in renamed} == digests(text, model)
    assert digests("\ufeff" + text.replace("\n", "\r\n"), model) == digests(text, model)


@pytest.mark.parametrize("line", ["- {}\n", "{}.\n\n", "{}.\n", "{}\n", "| {} | x |\n"])
def test_changing_one_line_of_a_large_file_makes_at_most_two_new_passages(model, line):
    rng = random.Random(1)
    lines = [line.format(sentence(rng)) for _ in range(150)]
    before = digests("# Log\n" + "".join(lines), model)
    assert 10 < len(before) < 75
    for _ in range(8):
        at, new = rng.randrange(len(lines)), line.format(sentence(rng))
        for edited in ([*lines, new], [*lines[:at], new, *lines[at:]], [*lines[:at], new, *lines[at + 1 :]]):
            assert 1 <= len(digests("# Log\n" + "".join(edited), model) - before) <= 2


PIECES = ["word ", "。", "成语接龙", "\n", "\r\n", "\n\n", "- ", "x", "\0", "😀", ". ", " ", "9", "ﷺ", "!"]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 3, 400])), max_size=8), st.booleans())
def test_passages_fit_and_cover_any_text(model, pieces, with_model):
    body = "Start\n\n" + "".join(piece * count for piece, count in pieces)
    entry = replace(file(body), markdown=False)
    found = passages(entry, model if with_model else None)
    assert "".join("".join(passage.text for passage in found).split()) == "".join(body.split())
    for passage in found:
        assert body.encode()[passage.start :].startswith(passage.text.encode())
        if with_model or "ﷺ" not in body:  # it stands for four words, which no estimate expects
            assert model.count_tokens([passage.embedded_text])[0] <= model.max_tokens


def test_a_huge_heading_leaves_room_for_the_text(model):
    found = passages(file("# " + "long title " * 500 + "\n" + "Some words here. " * 200), model)
    assert len(found) < 40
    assert max(model.count_tokens([passage.embedded_text for passage in found])) <= model.max_tokens


@pytest.mark.parametrize("opening", ["---\nindex: body\n", "\ufeff---\r\nindex: body\r\n"])
def test_front_matter_can_ask_to_be_left_out(opening):
    text = f"{opening}städte: 3\n---\nIntro.\n# A\nBody.\n"
    found = passages(file(text), None)
    assert [passage.text for passage in found] == ["Intro.", "Body."]
    assert all(text.encode().startswith(passage.text.encode(), passage.start) for passage in found)
    assert passages(file(f"{opening}a: 1\n---\n"), None) == []
    assert "städte" in passages(file(text.replace("index", "title")), None)[0].text
