import pytest

from projections.search.cues import asking_share, asks_when, name_terms, named_speakers, without_names


def test_speakers():
    speakers = ["Zoë Adams", "Will", "bob", "J", ""]
    assert named_speakers("Did Bob see zoe's show?", speakers) == ["bob", "Zoë Adams"]
    assert named_speakers("who will win", speakers) == []
    assert without_names("What is Will's job?", name_terms("Will")) == "What is job?"
    assert without_names("Who is Will?", name_terms("Will")) == "Who is Will?"


def test_questions():
    assert asking_share("Fine. And you?") == pytest.approx(9 / 14)
    assert asking_share("See example.org/?page=2") == 0
    assert asks_when("When did it start?")
    assert not asks_when("What do you eat when you travel?")
