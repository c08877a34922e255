"""Which file, and which of its sections, comes first."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from projections.search.files import title_of
from projections.search.query import Asking
from projections.search.ranking import FileWeights, Weights

pytestmark = pytest.mark.anyio

both_methods = pytest.mark.parametrize("method", ["hybrid", "lexical"])
any_size = pytest.mark.parametrize("exact", [True, False])

DAILY_NOTE = "Walked the dog, then sanded the garden bench."
VAULT = {
    "daily/2023-09-12.md": DAILY_NOTE,
    "daily/2023-09-13.md": "Oiled the bench. See [[2023-09-12]] and daily/2023-09-12.md.",
    "daily/2023-12-09.md": "Snow.",
    "2023-09-12 standup.md": "Nothing is blocked.",
    "budget.md": "---\ndate: 2023-09-12\n---\nOn 2023-09-12 we set the marketing budget to 4,000.",
    "Garden bench.md": "Oak, bought second-hand.",
    "chores.md": "# Garden bench\nThe garden bench needs oil. Put the garden bench away in winter.",
}


async def put_files(index, files):
    await index.put(*(index.entry(text, corpus="files", markdown=True, name=name) for name, text in files.items()))


@pytest.mark.parametrize(
    ("name", "title"),
    [("a/b c.md", "b c"), ("2023-09-12.md", "2023-09-12"), ("Release 1.2", "Release 1.2"), (".env", ".env"), ("", "")],
)
def test_a_title_is_the_name_without_folders_and_extension(name, title):
    assert title_of(name) == title


@both_methods
@any_size
async def test_a_file_is_first_for_its_own_name_or_date(index, method, exact):
    await put_files(index, VAULT)

    async def first(query):
        return (await index.texts(query, method=method, exact=exact))[0]

    for query in ("2023-09-12", "2023-09-12.md", "daily/2023-09-12.md", "12 September 2023"):
        assert await first(query) == DAILY_NOTE, query
    assert await first("garden bench") == VAULT["Garden bench.md"]
    assert "marketing" in await first("which budget did we set on 2023-09-12?")


@any_size
async def test_yesterday_is_the_daily_note_of_the_askers_zone(index, exact):
    await put_files(index, VAULT)
    now = datetime(2023, 9, 14, 3, tzinfo=UTC)
    for zone, name in (("America/Denver", "daily/2023-09-12.md"), ("UTC", "daily/2023-09-13.md")):
        assert await index.texts("yesterday", limit=1, exact=exact, asking=Asking(now, ZoneInfo(zone))) == [VAULT[name]]


@both_methods
@any_size
async def test_the_file_about_a_thing_goes_before_one_that_mentions_it(index, method, exact):
    steps = "## Cleaning\nUnplug the boiler and rinse the filter monthly.\n"
    manual = f"# Manual\n{steps}## Pressure\nThe boiler runs at 1.5 bar.\n## Noise\nBleed the boiler.\n"
    aside = f"# Manual\n{steps}## Pressure\nThe tyres take 2.5 bar.\n## Noise\nOil the chain.\n"
    await put_files(index, {"a.md": manual, "b.md": aside})
    about, mentioning = await index.search("rinse boiler filter", method=method, exact=exact)
    assert about.parts["file_topic"] > mentioning.parts["file_topic"]
    assert about.score > mentioning.score
    assert about.score == pytest.approx(sum(about.parts.values()))


@any_size
async def test_a_files_name_in_the_query_chooses_the_file_and_the_rest_its_section(index, exact):
    dog = (
        "# Biscuit\nBiscuit is our beagle, born in 2019.\n"
        "## Food\nTwo meals of 120 g kibble. No chicken: it gives him a rash.\n"
        "## Health\nThe vet is Dr Lund at Parkside. Boosters are due each May.\n"
        "## Walks\nAn hour a day. Keep him on the lead near the sheep field, as his recall is poor.\n"
    )
    await put_files(index, VAULT | {"pets/Biscuit.md": dog})
    query = "Can Biscuit run loose?"
    named, *others = await index.search(query, exact=exact)
    assert "on the lead" in named.text
    assert named.parts["named_file"] > 0
    assert not any("named_file" in hit.parts for hit in others)
    without = Weights(files=FileWeights(beyond_name=0))
    assert "on the lead" not in (await index.texts(query, exact=exact, weights=without))[0]
    assert "beagle" in (await index.texts("Who is Biscuit?", exact=exact))[0]


async def test_a_long_text_without_headings_is_not_held_back_by_its_other_passages(index):
    days = (f"On day {day} we weeded bed {day}, watered the beans and turned the compost." for day in range(60))
    key = "The spare key is under the blue pot."
    await put_files(index, {"log.md": "\n\n".join([*days, key]), "car.md": "The car key needs a new battery."})
    long, short = await index.search("where is the spare key hidden?")
    assert key in long.text
    assert long.parts["section_meaning"] / long.parts["meaning"] == pytest.approx(
        short.parts["section_meaning"] / short.parts["meaning"]
    )


@both_methods
async def test_a_line_stands_as_high_in_a_file_as_in_a_memory(index, method):
    line = "The spare key is under the blue pot"
    await index.put(
        index.entry(line, corpus="files", markdown=True),
        index.entry(line, said_at=datetime(2025, 1, 1, tzinfo=UTC)),
        index.entry("The bins go out on Tuesday", corpus="files", markdown=True),
    )
    one, other = await index.search("spare key", method=method, limit=2)
    assert {one.corpus, other.corpus} == {"files", "memories"}
    assert one.score == pytest.approx(other.score, abs=0.5)
