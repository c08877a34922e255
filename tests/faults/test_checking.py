"""The checker, on histories that each break one rule."""

import pytest

from bench.faults.checking import check
from bench.faults.history import Envelope, History, Not, Outcome, Read, Rule, Write
from bench.faults.items import becomes, sets

ACKNOWLEDGED, REFUSED, UNKNOWN = Outcome


def append(text, outcome=ACKNOWLEDGED, during=(0, 1), **details):
    """A write that is known by the text it appends."""
    fields = {"task": text if outcome == ACKNOWLEDGED else None, "attempts": 1, **details}
    effect, (sent, ended) = becomes(lambda old: old + text), during
    return Write(action="append", principal=text, effect=effect, outcome=outcome, sent=sent, ended=ended, **fields)


def erase(outcome):
    return Write(action="erase", principal="x", effect=sets(), erases=True, outcome=outcome, sent=2, ended=3)


def read(text, during, final=False):
    return Read("get", "", {"live": True, "text": text} if text else {"live": False}, *during, final)


def log(order, stream="s"):
    return [Envelope(stream, seq, seq, text, text, "item") for seq, text in enumerate(order, 1)]


def broken(writes, envelopes, reads=()):
    return {rule for rule, _ in check([History("item", writes=writes, reads=list(reads))], envelopes)}


@pytest.mark.parametrize(
    ("outcome", "times", "rules"),
    [
        (ACKNOWLEDGED, 0, {Rule.LOST}),
        (ACKNOWLEDGED, 1, set()),
        (ACKNOWLEDGED, 2, {Rule.DOUBLED}),
        (REFUSED, 0, set()),
        (REFUSED, 1, {Rule.REFUSED}),
        (UNKNOWN, 0, set()),
        (UNKNOWN, 1, set()),
        (UNKNOWN, 2, {Rule.DOUBLED}),
    ],
)
def test_a_write_is_there_as_often_as_its_outcome_allows(outcome, times, rules):
    assert broken([append("a", outcome, attempts=2)], log("a" * times)) == rules


def test_a_write_in_doubt_cannot_cover_for_another():
    assert broken([append("a", UNKNOWN), append("b", REFUSED)], log("b")) == {Rule.REFUSED}


def test_a_creation_that_made_two_streams_is_doubled():
    second = Envelope("t", 1, 1, "another task", "a", "item")
    assert broken([append("a", attempts=2)], [*log("a"), second]) == {Rule.DOUBLED}


def test_a_repeat_that_outlived_its_key_may_land_once_for_each_attempt():
    assert broken([append("a", attempts=2, outlived_key=True)], log("aa")) == set()
    assert broken([append("a", attempts=2, outlived_key=True)], log("aaa")) == {Rule.DOUBLED}


def test_a_write_that_nobody_sent():
    assert broken([append("a")], log("ab")) == {Rule.STRAY}
    assert broken([], [Envelope("s", 1, 1, "a", "a", "nobody's")]) == {Rule.STRAY}


@pytest.mark.parametrize("details", [{"requires": {"version": 0}}, {"version": 1}, {"task": "other"}, {"streams": 2}])
def test_a_write_lands_whole_on_its_precondition_and_as_acknowledged(details):
    assert broken([append("a"), append("b", **details)], log("ab")) == {Rule.MISAPPLIED}


@pytest.mark.parametrize("skip", [{"seq": 3}, {"version": 3}, {"version": 0}])
def test_a_gap(skip):
    first, second = log("ab")
    assert broken([append("a"), append("b")], [first, second._replace(**skip)]) == {Rule.GAP}


@pytest.mark.parametrize(
    ("reads", "rules"),
    [
        ([read("", (0, 0.5)), read("a", (4, 11)), read("ab", (4, 11)), read("ab", (21, 22))], set()),
        ([read("ab", (11, 13)), read("a", (12, 14))], set()),
        ([read("ab", (11, 12)), read("a", (13, 14))], {Rule.STALE}),
        ([read("a", (21, 22))], {Rule.STALE}),
        ([read("", (2, 3))], {Rule.STALE}),
        ([read("ab", (2, 3))], {Rule.WRONG}),
        ([read("b", (21, 22))], {Rule.WRONG}),
        ([Read("get", "", {"text": Not("a")}, 2, 3)], {Rule.STALE}),
        ([Read("get", "", {"text": Not("a")}, 21, 22)], set()),
    ],
)
def test_a_read_sees_every_write_and_read_that_ended_before_it(reads, rules):
    assert broken([append("a", during=(0, 1)), append("b", during=(10, 20))], log("ab"), reads) == rules


def test_the_last_read_sees_a_write_in_doubt_that_landed():
    writes = [append("a"), append("b", UNKNOWN)]
    assert broken(writes, log("ab"), [read("a", (5, 6))]) == set()
    assert broken(writes, log("ab"), [read("a", (5, 6), final=True)]) == {Rule.STALE}


@pytest.mark.parametrize(
    ("outcome", "order", "shown", "rules"),
    [
        (ACKNOWLEDGED, "", "", set()),
        (ACKNOWLEDGED, "", "a", {Rule.UNERASED}),
        (ACKNOWLEDGED, "a", "a", {Rule.UNERASED}),
        (UNKNOWN, "", "", set()),
        (UNKNOWN, "a", "a", set()),
        (UNKNOWN, "", "a", {Rule.UNERASED}),
        (REFUSED, "", "", {Rule.LOST}),
    ],
)
def test_an_erasure(outcome, order, shown, rules):
    assert broken([append("a"), erase(outcome)], log(order), [read(shown, (5, 6), final=True)]) == rules
