"""Each filter chooses the same memories in a listing and in a search."""

import pytest

from tests.mem0.support import ANN, listed, put, refused, texts

JANUARY, FEBRUARY = 1_705_320_000, 1_707_998_400  # noon on the 15th, in 2024
A, B, C, D, E = "Anchor 100% done.", "I prefer big boats.", "Cleats are loose.", "Deck is wet.", "Engine is new."


@pytest.fixture(scope="module")
def stocked(server, package):
    api = server.workspace()
    mem0 = package.MemoryClient(api_key=api.key, host=api.url + "/mem0")
    first = put(mem0, A, run_id="r1", app_id="shop", timestamp=JANUARY, metadata={"n": 1, "tags": ["red", "new"]})
    put(mem0, A, run_id="r2", app_id="blog", timestamp=FEBRUARY)
    put(mem0, B, **ANN, agent_id="scout", timestamp=FEBRUARY, metadata={"n": 2, "from": "email"})
    put(mem0, C, user_id="bob", run_id="r1", expiration_date="2999-03-01", metadata={"n": "2"})
    put(mem0, D, agent_id="scout", app_id="shop", metadata={"mem0.categories": ["Sailing"]})
    put(mem0, E, user_id="o'hara%", timestamp=JANUARY)
    yield mem0, first
    mem0.client.close()


EVERYONE = {"OR": [{"user_id": "*"}, {"agent_id": "*"}]}
CASES = [
    (ANN, [A, B]),
    ({"user_id": "o'hara%"}, [E]),
    ({"user_id": "scout"}, []),
    ({"user_id": "*"}, [A, B, C, E]),
    ({"user_id": {"in": ["ann", "bob"]}}, [A, B, C]),
    ({"user_id": {"in": []}}, []),
    ({"user_id": {"ne": "ann"}}, [C, D, E]),
    ({"AND": [ANN, {"user_id": "bob"}]}, []),
    ({"agent_id": "scout"}, [B, D]),
    ({"AND": [ANN, {"agent_id": "*"}]}, [B]),
    ({"app_id": "shop"}, [A, D]),
    ({"run_id": "r1"}, [A, C]),
    ({"run_id": "r2", "app_id": "blog"}, [A]),
    ({"run_id": "r2", "app_id": "shop"}, []),
    ({**ANN, "NOT": {"run_id": "*"}}, [B]),
    ({"NOT": [ANN, {"app_id": "shop"}]}, [C, E]),
    ({"AND": [{"user_id": "*"}], "OR": [{"run_id": "r2"}, {"agent_id": "scout"}]}, [A, B]),
    (EVERYONE | {"created_at": "2024-01-15"}, [A, E]),
    (EVERYONE | {"created_at": {"gt": "2024-01-15", "lte": "2024-02-15"}}, [B]),
    (EVERYONE | {"timestamp": {"in": [FEBRUARY]}}, [B]),
    (EVERYONE | {"created_at": {"lt": "2024-01-15T13:00:00+02:00"}}, []),
    (EVERYONE | {"updated_at": {"gte": "2024-02-01", "lt": "2024-03-01"}}, [A, B]),
    (EVERYONE | {"expiration_date": "2999-03-01"}, [C]),
    (EVERYONE | {"expiration_date": {"gt": "2999-03-01"}}, []),
    (EVERYONE | {"categories": {"in": ["preference", "Sailing"]}}, [B, D]),
    (EVERYONE | {"categories": {"contains": "sail"}}, [D]),
    (EVERYONE | {"keywords": {"contains": "deck"}}, []),
    (EVERYONE | {"keywords": {"icontains": "deck"}}, [D]),
    (EVERYONE | {"keywords": {"contains": "%"}}, [A]),
    (EVERYONE | {"metadata": {"n": 2}}, [B]),
    (EVERYONE | {"metadata": {"n": {"gte": 1}}}, [A, B]),
    (EVERYONE | {"metadata": {"n": "*"}}, [A, B, C]),
    ({"run_id": "r1", "metadata": {"n": {"ne": 1}}}, [C]),
    (EVERYONE | {"metadata": {"tags": {"contains": "red"}}}, [A]),
    (EVERYONE | {"metadata": {"tags": {"contains": "re"}}}, []),
    (EVERYONE | {"metadata": {"from": {"contains": "mail"}}}, [B]),
]


@pytest.mark.parametrize(("filters", "expected"), CASES, ids=str)
def test_a_filter(stocked, filters, expected):
    mem0, _ = stocked
    assert listed(mem0, filters) == sorted(expected)
    assert sorted(texts(mem0.search("the boat", filters=filters))) == sorted(expected)


def test_parameters_beside_the_filters_restrict_too(stocked):
    mem0, first = stocked
    assert listed(mem0, {**ANN, "memory_ids": [first, "mem_1"]}) == [A]
    assert listed(mem0, start_date="2024-02-15") == [B] == listed(mem0, categories=["preference"])
    assert listed(mem0, end_date="2024-01-15") == [A] == listed(mem0, keywords="anchor")
    assert texts(mem0.search("boat", filters=ANN, metadata={"n": 1})) == [A]


def test_a_memory_that_was_said_twice_shows_the_ids_that_matched(stocked):
    mem0, _ = stocked
    for run, app in (("r1", "shop"), ("r2", "blog")):
        filters = {**ANN, "run_id": run}
        for reply in (mem0.get_all(filters=filters), mem0.search("anchor", filters=filters)):
            assert [(one["run_id"], one["app_id"]) for one in reply["results"]] == [(run, app)]


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({}, "name at least one of user_id"),
        ({"metadata": {"n": 1}}, "name at least one of user_id"),
        ({"userId": "ann"}, "userId is not supported"),
        ({"user_id": None}, "user_id: its values must be strings"),
        ({"user_id": {"like": "a%"}}, "`like` is not supported"),
        ({"user_id": {"in": "ann"}}, "takes a list"),
        ({"user_id": {}}, "needs a value"),
        ({**ANN, "OR": []}, "must be an object"),
        ({**ANN, "NOT": {}}, "not empty"),
        ({**ANN, "created_at": {"gte": "last week"}}, "created_at: it must be a date"),
        ({**ANN, "metadata": {"origin": {"page": 3}}}, "`page` is not supported"),
        ({"user_id": "a\0"}, "U\\+0000"),
        ({"OR": [ANN] * 201}, "at most 200"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_filter_that_cannot_be_honoured_is_refused(stocked, filters, words):
    with refused(400, words):
        stocked[0].get_all(filters=filters)
