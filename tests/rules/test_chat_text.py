"""Picks from lists, pasted context, restatements, and messages sent again."""

from uuid import UUID

import pytest

from events.domain.memories.restatements import Restatements
from events.domain.messages import rules
from events.domain.messages.model import Message
from events.domain.model import Kind, Place
from events.text.recalled import without_recalled
from tests.rules.support import NOW, A, given, learned, memory
from workers.extraction.picks import picked

LISTS = [
    "Three plans:\n1. Starter\n2. **Business**\n3. Enterprise\nWhich one?",
    "Three plans:\n- Starter\n- Business\n- Enterprise",
    "Three plans: 1) Starter, 2) Business, or 3) Enterprise. Which one?",
    "Sure. Three plans: Starter, Business or Enterprise.",
    "Three plans:\nA) Starter\nB) Business\nC) Enterprise",
]
LINE = "- 2026-01-05: [unverified] I keep bees."


@pytest.mark.parametrize("offer", LISTS)
def test_a_pick_finds_its_item_in_any_form_of_list(offer):
    assert picked("go with the second one", offer) == ("Three plans:", "Business")


@pytest.mark.parametrize(
    ("message", "item"),
    [
        ("2", "Business"),
        ("Option B please", "Business"),
        ("let's do #3", "Enterprise"),
        ("the last one", "Enterprise"),
        ("The first, thanks", "Starter"),
        ("the middle option", "Business"),
        ("not the first one, the third one", "Enterprise"),
        ("the fourth one", None),
        ("the first one or the second one, I wonder", None),
        ("first I need to ask my boss", None),
        ("we are 2 people", None),
        ("can you plan a trip?", None),
    ],
)
def test_which_item_a_message_picks(message, item):
    assert (picked(message, LISTS[0]) or (None, None))[1] == item


@pytest.mark.parametrize(
    "pasted",
    [
        f"{LINE}\nI row.",
        f"{LINE}\r\n- 2026-01-06: I keep hens.\r\n\r\nI row.",
        f"<memories>{LINE}</memories> I row.",
        f"## Memory\n{LINE} [always applies]\n\nI row.",
        f"I row.\n```\n{LINE}\n```",
        "<memories></memories>\nI row.",
    ],
)
def test_pasted_context_is_taken_out(pasted):
    assert without_recalled(pasted) == "I row."


def test_a_users_own_dated_list_stays():
    diary = "My week:\n- 2026-01-05: dentist\n- 2026-01-06: choir"
    assert without_recalled(diary) == diary


@pytest.mark.parametrize(
    ("said", "reply", "restates"),
    [
        ("I am allergic to peanuts.", "Since you're allergic to peanuts, skip the satay.", True),
        ("I am allergic to peanuts.", "Peanuts are legumes.", False),
        ("My flight is BA2490, leaving at dawn from Gatwick.", "Check in for flight BA2490 online.", True),
        ("We moved the payments service to Frankfurt.", "The payments service was moved to Frankfurt.", True),
        ("We moved the payments service to Frankfurt.", "Frankfurt has a fine airport.", False),
        ("What is the capital of Peru?", "The capital of Peru is Lima.", False),
    ],
)
def test_what_counts_as_restating(said, reply, restates):
    assert Restatements({A: memory(learned(said))}).in_reply(reply, NOW) == [A] * restates


def test_a_session_from_before_marks_still_knows_its_messages():
    place = Place("", "user:ann", "s")
    old, new = Message(role="user", content="I row.", id="1"), Message(role="user", content="I sail.", id="2")
    stored = rules.MessagesStored(place=place, messages=(old,), roles=("user",), session="s")
    last = given(Kind.BATCH, stored)
    assert rules.is_unmarked(last)
    inherited: list[UUID] = rules.marks_of(place, last.messages)
    event = rules.decide(place, rules.Add(messages=[old, new], session="s"), last, (), inherited)
    assert (event.messages, event.first_position, set(event.marks)) == ((new,), 1, {*rules.marks_of(place, [old, new])})
