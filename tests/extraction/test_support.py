import socket
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from events.errors import Unavailable
from projections.search import answers
from projections.search.answer_choice import Candidate, choose
from projections.search.answers import supports
from projections.search.cross_encoder import CrossEncoder
from projections.search.loading import Loader
from tests.extraction.support_cases import HELD_OUT, TUNING


def best_supported(question, statements):
    """Each is said a day after the one before it."""
    said = [Candidate(text, "", datetime(2025, 1, day, tzinfo=UTC)) for day, text in enumerate(statements, 1)]
    return choose(question, [], said)


@pytest.mark.parametrize("cases", [TUNING, HELD_OUT], ids=["tuning", "held out"])
def test_the_threshold_parts_answers_from_guesses(cases):
    statements, questions = cases
    outcomes = Counter()
    for question, expected in questions.items():
        index = best_supported(question, statements)
        if expected is None:
            outcomes["declined" if index is None else "guessed"] += 1
        elif index is None:
            outcomes["missed"] += 1
        else:
            outcomes["right" if expected in statements[index] else "wrong"] += 1
    print(dict(outcomes))
    assert outcomes["right"] >= 16 and outcomes["declined"] >= 11 and not outcomes["wrong"], outcomes


def test_a_speaker_in_front_lets_a_question_name_them():
    assert best_supported("Where does Rui work?", ["Ana: I work at Acme", "Rui: I work at Globex"]) == 1


def test_a_cached_model_loads_without_the_network(monkeypatch):
    best_supported("Where?", ["Here."])
    monkeypatch.setattr(answers, "JUDGES", Loader("model", CrossEncoder))
    attempts = []

    def refuse(*args, **_):
        attempts.append(args)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    assert best_supported("Where do I work?", ["I like tea.", "I work at Acme."]) == 1
    assert attempts == []


def test_a_model_that_cannot_load_is_unavailable(tmp_path):
    with pytest.raises(Unavailable, match="could not be loaded"):
        supports("Where?", ["Here."], str(tmp_path))


def test_judging_needs_no_torch():
    program = (
        "import sys; from projections.search.answers import supports;"
        "assert supports('Where do I work?', ['I work at Acme.'])[0] > 0 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def test_the_logits_are_those_of_the_publishers_own_library():
    library = pytest.importorskip("sentence_transformers")
    statements, questions = TUNING
    pairs = [*zip(questions, statements, strict=False), ("Hvor bor jeg? 住在哪里", ""), ("Why? " * 400, "So. " * 150)]
    expected = library.CrossEncoder(answers.DEFAULT_MODEL).predict(pairs, activation_fn=lambda logit: logit)
    assert CrossEncoder(answers.DEFAULT_MODEL).logits(pairs) == pytest.approx(expected, abs=0.03)
