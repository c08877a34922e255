"""What comes first, and what the context says of the rest."""

import pytest

from tests.memories.support import say, texts
from tests.recall.support import ANN, at, recall, reply, turn


def tell(api, *said):
    """Each a month after the last, in a session of its own."""
    for month, text in enumerate(said, 1):
        turn(api, say(text, timestamp=at(f"2025-{month:02}-10T10:00Z")), session_id=str(month))


@pytest.mark.parametrize(
    ("query", "older", "newer"),
    [
        (
            "Which Postgres version does the payments service use?",
            "The payments service uses Postgres 15",
            "We upgraded the payments service to Postgres 17",
        ),
        ("Where do I live?", "I live in London", "I live in Tromsø"),
    ],
)
def test_a_later_value_goes_above_the_one_that_it_replaces(api, query, older, newer):
    tell(api, older, newer, "The hedge needs cutting.")
    recalled = recall(api, query)
    assert texts(recalled)[:2] == [newer, older]
    assert [hit["followed_by"] for hit in recalled["hits"][:2]] == [None, recalled["hits"][0]["record"]["id"]]


def test_a_figure_that_is_revised_in_passing_goes_above_the_former_one(api):
    older = "We agreed on a catering budget of $2,400 for the wedding. How many canapés does that buy for each guest?"
    newer = "My aunt is chipping in, so the catering budget has gone up to $3,100. Should we add a cheese course?"
    flowers = "The florist wants $600 for the wedding, which seems a lot. What could we grow ourselves?"
    tell(api, older, "What should a wedding caterer's contract cover?", newer, flowers)
    recalled = recall(api, "What is the catering budget for my wedding?")
    assert texts(recalled)[:2] == [newer, older]
    followed = [hit["followed_by"] for hit in recalled["hits"]]
    assert followed == [None, recalled["hits"][0]["record"]["id"], None, None]


def test_the_words_that_ask_for_a_summary_are_not_its_subject(api):
    tiles, order = "The kitchen floor is being tiled in slate.", "I put in an order for a summary of the conversations."
    tell(api, tiles, order, "The plumber has moved the kitchen sink.")
    found = texts(recall(api, "Summarize in order how the kitchen developed across our conversations."))
    assert order not in found[:2] and tiles in found[:2]


def test_news_of_something_else_replaces_nothing(api):
    lena = "I'm out next week, my daughter Lena is starting school"
    tell(api, lena, "Anke has left the company. Send them to Murat instead")
    recalled = recall(api, "What is his daughter's name?")
    assert (texts(recalled)[0], recalled["hits"][0]["followed_by"]) == (lena, None)


def test_a_second_allergy_leaves_the_first_standing(api):
    tell(api, "I am allergic to nuts.", "I am allergic to shellfish.")
    assert [hit["followed_by"] for hit in recall(api, "What am I allergic to?")["hits"]] == [None, None]
    assert [item["reason"] for item in api.v2("memory/profile", **ANN)["items"]] == ["constraint"] * 2


def test_a_question_about_the_past_gets_the_former_value(api):
    tell(api, "I work at Acme.", "I now work at Globex.")
    assert texts(recall(api, "Where did I work before?"))[0] == "I work at Acme."


def test_yesterday_is_counted_from_when_it_was_said_and_from_now(api):
    launch = "We decided to postpone the launch"
    turn(api, say("Yesterday we decided to drop the Android app", timestamp=at("2026-03-03T10:00Z")), session_id="a")
    turn(api, say(launch, timestamp=at("2026-05-31T10:00Z")), session_id="b")
    assert texts(recall(api, "What did we decide yesterday?", now=at("2026-06-01T10:00Z")))[0] == launch
    assert "Android" in texts(recall(api, "What did we decide on 2 March 2026?", now=at("2026-06-01T10:00Z")))[0]


def test_chatter_and_jokes_sink(api):
    home, chatter = "Our flat in Porto has no lift.", "hmm ok let me think about it"
    turn(api, home, reply("Then a folding pram will help."), "haha I basically live at the office lol", chatter)
    found = texts(recall(api, "Where do I live?"))
    assert found[0] == home and chatter not in found


def test_what_the_assistant_did_is_found_by_what_was_asked_of_it(api):
    done = "That is arranged, under WK-5521."
    turn(api, "We have a piano in the front room.", reply("Keep it away from the radiator."))
    turn(api, "Can you get the chimney swept?", reply(done), "thanks", reply("You are welcome."))
    assert texts(recall(api, "What is the reference for the chimney sweep?"))[0] == done


def test_a_withheld_reply_lends_nothing_to_its_neighbour(api, person):
    def scores():
        return [
            hit["explain"]["parts"] for hit in api.v2("search", query="beagle", user_id="ann", explain=True)["hits"]
        ]

    turn(api, "We went with Biscuit in the end.")
    alone = scores()
    [answer] = turn(api, reply("Biscuit is a fine name for a beagle."))
    assert scores() != alone
    person.done(person.v2("review/reject", id=answer, version=1))
    assert scores() == alone
