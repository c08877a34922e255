import pytest

from tests.release.comparing import differences

RELEASED = {"items": [{"id": 1, "name": None}], "more": False, "request_id": "a"}


def test_a_field_may_be_added():
    now = {"items": [{"id": 1, "name": None, "role": "user"}], "more": False, "request_id": "b", "total": 1}
    assert list(differences(RELEASED, now)) == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"items": [{"id": 1}]}, ".items[0].name is missing"),
        ({"items": [{"id": 2, "name": None}]}, ".items[0].id was 1"),
        ({"items": [{"id": 1, "name": "a"}]}, ".items[0].name was None"),
        ({"items": []}, ".items had 1"),
        ({"more": 0}, ".more was False"),
        ({"request_id": 7}, ".request_id was 'a'"),
    ],
)
def test_any_other_change_is_named(change, named):
    [found] = differences(RELEASED, RELEASED | change)
    assert found.startswith(named)
