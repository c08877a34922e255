from dataclasses import fields

from projections.search.ranking import Weights
from tests.harness import ROOT
from tests.memories.support import SECRET, add, say
from tests.recipes import recipes

PAGE = "docs/search.md"


def test_the_pages_example(api):
    [recipe] = recipes(PAGE)
    assert recipe.run(api) == recipe.output


def test_the_page_names_every_part_of_a_score():
    page = (ROOT / PAGE).read_text(encoding="utf-8")
    assert [part.name for part in fields(Weights) if f"| `{part.name}` |" not in page] == []


def test_withheld_items_and_other_subjects_change_no_score(api):
    def found():
        return api.v2("search", query="Which zebra password did Bob choose?", user_id="ann", explain=True)

    add(api, "I saw a zebra at the zoo.", "I changed my bank.", session_id="s")
    api.done(api.put_file("zoo.md", "# Animals\nThe zebra is called Bob.\n", "ann"))
    before = found()
    assert add(api, SECRET, session_id="s") == []
    assert add(api, say("I chose a zebra as my mascot.", name="Bob"), user_id="bob", session_id="s")
    api.done(api.put_file("zoo.md", "Zebra, zebra, zebra.\n", "bob"))
    assert len(before["hits"]) == 3
    assert found() == before | {"withheld_count": 1}
