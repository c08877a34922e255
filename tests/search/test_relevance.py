"""What a person would expect to come first, with the real model."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

pytestmark = pytest.mark.anyio

both_methods = pytest.mark.parametrize("method", ["hybrid", "lexical"])

CHATS = {
    (3, 4): [
        ("Ines", "Morning Tomas! How was the weekend?"),
        ("Tomas", "Tiring. I repainted the kitchen and fixed the leaking tap."),
        ("Ines", "Did you ever pick a name for the puppy?"),
        ("Tomas", "We went with Biscuit in the end."),
        ("Ines", "Sweet. I have started cello lessons with a teacher in the old town."),
    ],
    (6, 18): [
        ("Tomas", "I am allergic to peanuts, so please check the menu."),
        ("Ines", "Will do. I am allergic to shellfish myself."),
        ("Tomas", "Have you been running much?"),
        ("Ines", "I ran my first marathon last Sunday."),
        ("Tomas", "A marathon! That is a marathon more than me."),
        ("Ines", "On the way home we visited the science museum."),
    ],
    (9, 2): [
        ("Ines", "We visited the botanical garden with my nephew."),
        ("Tomas", "Nice. I bought a second-hand kayak."),
        ("Tomas", "My passport expires soon."),
        ("Tomas", "I play the trumpet in a brass band."),
    ],
}


def on(month, day=1):
    return datetime(2025, month, day, 12, tzinfo=UTC)


async def put_chats(index):
    for date, turns in CHATS.items():
        await index.put(
            *(
                index.entry(text, speaker=speaker, said_at=on(*date), thread=str(date), position=position)
                for position, (speaker, text) in enumerate(turns)
            )
        )


@pytest.mark.parametrize(
    ("query", "expected", "within"),
    [
        ("What is Tomas allergic to?", "peanuts", 1),
        ("what is ines allergic to", "shellfish", 1),
        ("What is the name of Tomas's puppy?", "Biscuit", 2),
        ("Which instrument is Ines learning?", "cello", 1),
        ("Where did Ines visit in June 2025?", "museum", 1),
        ("Where did Ines visit on 2025-09-01?", "botanical", 1),
        ("When was the marathon?", "last Sunday", 1),
        ("What boat did Tomas buy?", "kayak", 1),
        ("travel documents", "passport", 1),
        ("decorating and plumbing", "repainted", 1),
    ],
)
async def test_conversations(index, query, expected, within):
    await put_chats(index)
    texts = await index.texts(query, limit=within)
    assert any(expected in text for text in texts), texts


async def test_a_file_is_found_by_heading_and_name_among_messages(index):
    await put_chats(index)
    text = "# Suppliers\n## Acme\nPayment is due in 30 days.\n## Globex\nPayment is due in 45 days.\n"
    await index.put(index.entry(text, corpus="files", markdown=True, name="notes/purchasing.md"))
    assert await index.texts("when do we pay Globex", limit=1) == ["Payment is due in 45 days."]
    assert (await index.search("purchasing"))[0].corpus == "files"


@both_methods
@pytest.mark.parametrize("query", ["DEC-0054", "2026.4.10", "src/a.py", "what ships with dec-0054?"])
async def test_an_exact_identifier_comes_first(index, method, query):
    wanted = "DEC-0054 ships 2026.4.10 in src/a.py"
    similar = [
        "DEC-0045 ships 2026.10.4 in src/b.py",
        "DEC 0054",
        "2026.4.1 ships 10",
        "a py src",
        "lib/a.py",
    ]
    await index.put(*map(index.entry, [*similar, wanted]))
    assert await index.texts(query, method=method, limit=1) == [wanted]


@both_methods
@pytest.mark.parametrize("query", ["成语接龙", "游戏"])
async def test_chinese_keywords(index, method, query):
    await index.put(*map(index.entry, ["今天玩成语接龙游戏", "明天去游泳", "这个成语很难"]))
    assert await index.texts(query, method=method, limit=1) == ["今天玩成语接龙游戏"]


@both_methods
@pytest.mark.parametrize("among_chats", [False, True])
async def test_the_latest_statement_comes_first(index, method, among_chats):
    if among_chats:
        await put_chats(index)
    acme, globex = await index.put(
        index.entry("I work at Acme", said_at=on(1)), index.entry("I now work at Globex", said_at=on(4))
    )
    assert await index.texts("where do I work", method=method, limit=2) == [globex.text, acme.text]
    assert await index.texts("where do I work", method=method, limit=1) == [globex.text]
    assert await index.texts("Acme", method=method, limit=1) == [acme.text]
    assert await index.texts("where did I work in January 2025", method=method, limit=1) == [acme.text]
    await index.put(replace(acme, said_at=on(6)))
    assert await index.texts("where do I work", method=method, limit=2) == [acme.text, globex.text]


@pytest.mark.parametrize(
    ("query", "older", "newer", "corrects"),
    [
        ("where do I live", "I live in Paris", "I moved to Berlin", True),
        ("which editor do I use", "I use vim", "I switched to emacs", True),
        ("favourite colour", "My favourite colour is blue", "My favourite colour is dark green", True),
        ("when is the meeting", "The meeting is on Monday", "Actually the meeting is on Friday now", True),
        ("where do I work", "I work at Acme", "I moved to Berlin", False),
        ("what food do I like", "I like pizza", "I like hiking", False),
        ("what is my dog's name", "My dog's name is Rex", "My cat's name is Tom", False),
        ("status of INV-101", "INV-101 is unpaid", "INV-102 is now paid", False),
        ("do I like tea", "I like tea", "I now like coffee too", False),
    ],
)
async def test_only_a_correction_overtakes(index, query, older, newer, corrects):
    await index.put(index.entry(older, said_at=on(1)), index.entry(newer, said_at=on(4)))
    assert await index.texts(query) == ([newer, older] if corrects else [older, newer])


async def test_a_word_of_change_does_not_lift_an_unrelated_message(index):
    await put_chats(index)
    await index.put(index.entry("Off to bed now, good night!", speaker="Tomas", said_at=on(12)))
    for query in ("What does Tomas own?", "Is Tomas musical?", "Tomas hobbies", "what can Tomas not eat"):
        assert [hit.text for hit in await index.search(query) if "newer" in hit.parts] == []
