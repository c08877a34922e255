"""What files teach, and what rewriting, moving and deleting them takes back."""

import pytest
from geniffy import NotFoundError

from events.text.screen import MARKER
from tests import hooked
from tests.extraction.test_pastes import BLOBS, LOGS
from tests.harness import Deployment
from tests.path_files.support import SECRET, known, learned, sdk_for, texts

TEA, RENT, DOG = "I prefer green tea.", "The rent is 900 euros.", "Our dog is called Biscuit."


def note(*statements):
    return "".join(f"- {statement}\n" for statement in statements)


def test_a_rewrite_keeps_what_stayed_and_a_move_keeps_everything(api, sdk):
    source = learned(sdk, sdk.files.put("/m/a.md", note(TEA, RENT)))
    assert (source.facts, source.title, source.external_id) == (2, "/m/a.md", "file:/m/a.md")
    before = known(sdk)
    learned(sdk, sdk.files.put("/m/a.md", note(DOG, TEA)))
    after = known(sdk)
    assert (after.keys(), after[TEA]) == ({TEA, DOG}, before[TEA])
    api.done(api.post("/v1/files/move", json={"from": "/m", "to": "/n"}))
    assert known(sdk) == after
    assert sdk.search("dog")[0].source.title == "/n/a.md"
    assert sdk.sources.get(external_id="file:/n/a.md").id == source.id
    assert learned(sdk, sdk.files.put("/n/a.md", "")).facts == 0
    assert known(sdk) == {}


def test_an_image_teaches_nothing_and_a_log_one_fact(sdk):
    source = learned(sdk, sdk.memories.add(f"{TEA}\n\n{BLOBS['image']}\n\n{LOGS['application']}\n\n{DOG}"))
    [excerpt] = set(texts(sdk.search("anything"))) - {TEA, DOG}
    assert source.facts == 3 and "disk quota exceeded" in excerpt


def test_a_delete_takes_what_only_that_file_taught(api, sdk):
    learned(sdk, sdk.files.put("/b", note(TEA)))
    learned(sdk, sdk.files.put("/a", note(TEA, RENT)))
    deleted = api.delete("/v1/files", params={"path": "/a"})
    assert [(memory.text, memory.source.title) for memory in sdk.search("rent")] == [(TEA, "/b")]
    assert known(sdk).keys() == {TEA}
    api.done(deleted)


def test_a_deleted_or_corrected_memory_does_not_come_back(sdk):
    learned(sdk, sdk.files.put("/a", note(TEA, RENT)))
    ids = known(sdk)
    sdk.memories.delete(ids[TEA])
    assert sdk.memories.correct(ids[RENT], "The rent is 950 euros.")["source"]["title"] == "/a"
    learned(sdk, sdk.files.put("/a", note(DOG, RENT, TEA)))
    assert known(sdk).keys() == {DOG, "The rent is 950 euros."}
    detail = sdk.memories.get(ids[RENT])
    assert (detail.memory.quote, texts(detail.history)) == ("The rent is 950 euros.", [RENT])
    for call in (sdk.memories.get, sdk.memories.delete, lambda id_: sdk.memories.correct(id_, "x")):
        with pytest.raises(NotFoundError):
            call(ids[TEA])


def test_withheld_facts_appear_nowhere(api, sdk):
    sdk = sdk.space("ann")
    source = learned(sdk, sdk.memories.add(note(SECRET, TEA, RENT)))
    page = sdk.memories.list()
    assert (source.facts, page.total, page.counts["all"], sdk.spaces()[0]["memories"]) == (2, 2, 2, 2)
    rent = known(sdk)[RENT]
    api.done(sdk.memories.correct(rent, SECRET.replace("deploy", "backup")))
    assert sdk.context("deploy key", with_sources=False) == f"- {TEA}"
    assert "AKIA" not in str([sdk.search("deploy key"), sdk.memories.list(), sdk.sources.list()])
    for call in (sdk.memories.get, lambda id_: sdk.memories.correct(id_, RENT)):
        with pytest.raises(NotFoundError):
            call(rent)


def test_a_hard_delete_leaves_the_text_in_no_table(server, api, sdk):
    learned(sdk, sdk.files.put("/kept", note(TEA)))
    learned(sdk, sdk.files.put("/gone-okapi", note("The first code is zebra771.")))
    sdk.files.delete("/gone-okapi")
    learned(sdk, sdk.files.put("/moved-okapi", note("The second code is zebra772.", TEA)))
    learned(sdk, sdk.files.put("/moved-okapi", note("The third code is zebra773.", TEA)))
    sdk.files.move("/moved-okapi", "/gone-okapi")
    api.settle()
    assert all(server.tables_holding(f"zebra77{n}") for n in (1, 2, 3))

    api.done(api.delete("/v1/files", params={"path": "/gone-okapi", "hard": True}))
    assert server.tables_holding("zebra77") == server.tables_holding("okapi") == []
    query = "SELECT kind, count(*) FROM streams WHERE workspace = %s GROUP BY kind ORDER BY kind"
    assert server.sql(query, (api.workspace,)) == [("fact", 1), ("path_file", 1)]
    assert texts(sdk.search("tea")) == [TEA]


@pytest.mark.parametrize(
    ("route", "params"),
    [
        ("files", {"prefix": "/d/"}),
        ("sources", {"label": "k:v"}),
        ("sources", {"external_id": "file:/d/a"}),
    ],
)
def test_what_was_soft_deleted_can_still_be_erased(server, api, sdk, route, params):
    learned(sdk, sdk.files.put("/d/a", "The code is gnu551.", labels={"k": "v"}))
    api.done(api.delete(f"/v1/{route}", params=params))
    assert server.tables_holding("gnu551")
    api.done(api.delete(f"/v1/{route}", params={**params, "hard": True}))
    assert server.tables_holding("gnu551") == []


def test_forgetting_a_space_erases_only_this_apis_part_of_that_user(server, api, sdk):
    ann, bob = sdk.space("ann"), sdk.space("bob")
    ann.files.put("/a", "The code is ibex441.")
    ann.memories.add(messages=[{"role": "user", "content": "My locker is ibex442."}])
    ann.sources.delete(learned(ann, ann.memories.add("The door is ibex443.")).id)
    bob.memories.add(TEA)
    sdk.memories.add(RENT)
    api.put_file("profile.md", "# Ann\n", "ann")
    api.settle()
    assert [(s["space"], s["sources"], s["memories"]) for s in sdk.spaces()] == [("ann", 2, 2), ("bob", 1, 1)]

    reply = sdk.forget_space("ann")
    assert (reply["erased"], reply["sources_removed"]) == (True, 2)
    api.done(reply)
    assert server.tables_holding("ibex44") == []
    assert ([s["space"] for s in sdk.spaces()], known(sdk).keys()) == (["bob"], {RENT})
    assert api.read_file("profile.md", "ann").status_code == 200


@pytest.fixture(scope="module")
def counted(servers, tmp_path_factory):
    """A server whose worker records every text that reaches the embedder."""
    deployment = Deployment(servers, tmp_path_factory.mktemp("counted"))
    deployment.worker = deployment.spawn([*hooked.COMMAND, "worker"])
    deployment.start_api()
    yield deployment
    deployment.close()


def test_an_edited_line_embeds_at_most_five_texts_and_a_move_none(counted):
    api = counted.workspace()
    sdk = sdk_for(api)
    lines = []
    for section in range(12):
        lines += [f"## Region {section}", ""]
        lines += [f"- Depot {section}-{n} ships {n + 3} pallets of cargo every week." for n in range(15)]
        lines += ["", *(f"Audit {section}-{n} of the region found nothing out of the ordinary." for n in range(12)), ""]

    def embedded_by(write):
        before = len(hooked.embedded(counted.folder))
        api.done(write())
        return hooked.embedded(counted.folder)[before:]

    def put():
        return sdk.files.put("/big/depots.md", "\n".join(lines)).raw

    first = embedded_by(put)
    assert len(first) > sdk.memories.list().total > 300
    for old in ("- Depot 0-0 ", "- Depot 6-7 ", "Audit 9-5 "):
        index = next(index for index, line in enumerate(lines) if line.startswith(old))
        lines[index] = f"{old}was flooded and has been closed until further notice, by order of the harbour master."
        again = embedded_by(put)
        print(f"{len(first)} texts at first, {len(again)} after editing {old!r}")
        assert 2 <= len(again) <= 5 and sum("flooded" in text for text in again) >= 2  # the passage and the memory
    assert embedded_by(lambda: api.post("/v1/files/move", json={"from": "/big", "to": "/archive"})) == []
    assert embedded_by(lambda: sdk.files.put("/archive/depots.md", "\n".join(lines), labels={"a": "b"}).raw) == []


def test_with_workers_stopped_no_outdated_fact_is_served(counted):
    api = counted.workspace()
    sdk = sdk_for(api)
    terms, owner = "Payment terms are Net 30.", "Alice: owns the billing service"
    said = [{"role": "user", "content": "The billing server is in Oslo."}]
    sdk.files.put("/b", note(DOG), labels={"file": "b"})
    sdk.files.put("/a", note(terms, TEA, DOG) + "# Alice\n- owns the billing service\n", labels={"file": "a"})
    sdk.memories.add(messages=said, external_id="chat")
    api.settle()
    ids = known(sdk)
    assert ids.keys() == {terms, owner, TEA, DOG, said[0]["content"]}
    counted.worker.kill()

    written = sdk.files.put("/a", note("Payment terms are Net 45.", TEA) + "# Bob\n- owns the billing service\n")
    sdk.memories.add(messages=[{"role": "user", "content": "The billing server is in Rome."}], external_id="chat")
    sdk.files.move("/a", "/c")
    page = sdk.memories.list()
    assert (set(texts(page.memories)), page.total, page.counts["all"]) == ({TEA, DOG}, 2, 2)
    assert {(m.text, m.source.title) for m in sdk.search("payment terms")} == {(TEA, "/c"), (DOG, "/b")}
    assert texts(sdk.search("dog", labels={"file": "a"})) == [TEA]
    assert "Net 30" not in sdk.context("payment terms")
    assert {hit["text"] for hit in api.v2("search", query="payment terms", kinds=["fact"])["hits"]} == {
        MARKER + TEA,
        MARKER + DOG,
    }
    assert sdk.ask("What are the payment terms?").answer is None
    with pytest.raises(NotFoundError):
        sdk.memories.get(ids[terms])
    waited = api.get(f"/v1/sources/{written.source.id}", params={"wait": 0.1}).json()["source"]
    assert (waited["status"], waited["facts"]) == ("reading", None)

    counted.worker = counted.spawn([*hooked.COMMAND, "worker"])
    learned(sdk, written)
    assert sdk.ask("What are the payment terms?").answer == "Payment terms are Net 45."


def test_a_source_that_cannot_be_learned_says_why(counted):
    sdk = sdk_for(counted.workspace())
    source = sdk.sources.wait(sdk.memories.add(f"This is a {hooked.POISON}.", external_id="n").id)
    assert source.status == "failed" and "embedding model failed" in source.error
    assert learned(sdk, sdk.memories.add(TEA, external_id="n")).error is None
