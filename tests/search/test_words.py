import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from events.text.words import MAX_TERM_LENGTH, is_identifier, query_terms, terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("CAFE", "un café noir"),
        ("café", "cafe\u0301"),
        ("strasse", "Straße"),
        ("lodz", "Łódź"),
        ("istanbul", "İSTANBUL"),
        ("running", "she runs"),
        ("buy", "I bought it"),
        ("Anna", "Anna’s"),
        ("книга", "две книги"),
        ("ΑΘΗΝΑ", "Αθήνα"),
        ("كتاب", "الكِتَاب"),
        ("成语接龙", "今天玩成语接龙游戏"),
        ("游戏", "今天玩成语接龙游戏"),
        ("猫", "我的猫很可爱"),
        ("iphone", "我买了iPhone手机"),
        ("ラーメン", "昨日ﾗｰﾒﾝを食べた"),
        ("서울", "서울에서 만나요"),
        ("ข้าว", "ฉันกินข้าวเช้า"),
        ("किताब", "मेरी किताब"),
        ("INV-2026-0042", "(see inv-2026-0042)."),
        ("0042", "INV-2026-0042"),
        ("2026.4.10", "ships 2026.4.10."),
        ("src/a.py", "/repo/src/a.py:12"),
        ("a.py", "src/a.py"),
        ("user", "getUserName"),
        ("after", "before\0after"),
        ("tag", "<tag like>"),
        ("the who", "The Who"),
    ],
)
def test_every_term_of_the_query_is_in_the_text(query, text):
    assert query_terms(query)
    assert set(query_terms(query)) <= set(terms(text))


@pytest.mark.parametrize(("one", "other"), [("かき", "かぎ"), ("कम", "काम"), ("2026.4.10", "2026.10.4")])
def test_different_words_stay_different(one, other):
    assert set(terms(one)) != set(terms(other))


def test_stop_words_are_dropped_from_a_query_but_acronyms_are_not():
    assert query_terms("where do I work") == ["work"]
    assert query_terms("who runs IT") == ["run", "it"]


def test_identifiers():
    text = "DEC-0054 2026.4.10 src/a.py a@b.org max_size 9f3a2c e.g. and/or self-care 21st 2023 plain"
    assert [term for term in terms(text) if is_identifier(term)] == [
        *("dec-0054", "2026.4.10", "src/a.py", "a.py", "a@b.org", "b.org", "max_size", "9f3a2c")
    ]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(max_size=40), st.sampled_from([1, 200]))
def test_any_text_gives_short_plain_terms(text, repeats):
    for term in terms(text * repeats):
        assert 0 < len(term) <= MAX_TERM_LENGTH
        assert not set(term) & set("\0'\"\\ \n")


def test_ascii_text_has_the_same_terms_beside_other_scripts():
    chance = random.Random(0)
    for _ in range(500):
        text = "".join(chance.choices(string.printable + "-_./:@" * 5, k=40))
        assert terms(f"{text} 犬") == [*terms(text), "犬"]
