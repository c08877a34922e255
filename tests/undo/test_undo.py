from datetime import UTC, datetime

import pytest

from memfold_client import ForbiddenError, InvalidRequestError, Memory, VersionConflictError, Writes
from tests.memories.support import SECRET, verdict
from tests.timeline.support import files, standing


def memory_of(client, user="ann"):
    memory = Memory(user, url=client.url, api_key=client.key)
    memory.api = client
    return memory


@pytest.fixture
def good(api):
    with memory_of(api) as memory:
        yield memory


@pytest.fixture
def bad(server, api):
    with memory_of(server.key(api.workspace)) as memory:
        yield memory


@pytest.fixture
def by(bad):
    return Writes(key_id=bad.api.key_id, since=datetime.now(UTC))


@pytest.fixture
def history(good):
    """Of every subject."""
    return good.of().history


def left(done):
    return sorted((item.path or item.name or item.kind, item.reason, item.text) for item in done.left)


def said(api, kind="memory"):
    return sorted(standing(api, kind).values())


def test_interleaved_lines_stay_in_every_subject_and_it_can_be_undone(good, bad, by, history):
    start = "\ufeff# Plan\r\n\r\n## Terms\r\nNet 30\r\n\r\n## Notes\r\n"
    for user in ("ann", "bob"):
        good.of(user).files.write("m.md", start, create=True)
        bad.of(user).files.edit("m.md", lambda text: text.replace("Net 30", "Net 900"))
        for number in range(3):
            bad.of(user).files.append_section("m.md", "Notes", f"- poison {number}")
            good.of(user).files.append_section("m.md", "Notes", f"- добро {number} \t")
    before = good.files.read("m.md").content

    plan = history.plan_undo(by)
    assert sorted((one.user_id, one.actions, one.diff.removed_lines) for one in plan.changes) == [
        ("ann", ["rewrite"], 4),
        ("bob", ["rewrite"], 4),
    ]
    assert good.files.read("m.md").content == before
    good.of("bob").files.append("m.md", "since the dry run")
    done = history.undo(by, expected_version=plan.version)
    theirs = "".join(line for line in before.splitlines(keepends=True) if "добро" in line)
    assert (good.files.read("m.md").content, done.left) == (start + theirs, [])
    assert good.of("bob").files.read("m.md").content.startswith(start + theirs + "since the dry run")
    assert history.undo(by).changes == []

    done.wait()
    history.undo(Writes(task_id=done.task_id))
    assert good.files.read("m.md").content == before


def test_creations_deletions_moves_and_labels(api, good, bad, by, history):
    for path in ("/deleted", "/moved", "/labelled", "/taken", "/edited"):
        good.paths.write(path, "80\n", labels={"team": "red"})
    good.files.write("m.md", "old\n", create=True)
    bad.paths.write("/made", "poison\n")
    bad.paths.write("/shared", "poison\n")
    bad.paths.move("/moved", "/elsewhere")
    bad.paths.write("/labelled", "80\n", labels={"team": "blue"})
    bad.paths.write("/edited", "81\n")
    bad.files.delete("m.md")
    for path in ("/deleted", "/taken"):
        bad.paths.delete(path)
    good.files.append("m.md", "new\n")
    good.paths.edit("/shared", lambda text: text + "good\n")
    good.paths.edit("/elsewhere", lambda text: text + "good\n")
    good.paths.write("/labelled", "80\n", labels={"team": "blue", "size": "big"})
    good.paths.write("/taken", "another\n")
    good.paths.write("/edited", "82\n")
    before = files(api)

    done = history.undo(by)
    assert files(api) == {
        "/deleted": "80\n",
        "/moved": "80\ngood\n",
        "/labelled": "80\n",
        "/taken": "another\n",
        "/edited": "82\n",
        "/shared": "good\n",
    }
    assert good.paths.read("/labelled").labels == {"team": "red", "size": "big"}
    assert good.files.read("m.md").content == "old\nnew\n"
    assert left(done) == [("/edited", "edited", "82\n"), ("/taken", "name_taken", None)]
    history.undo(Writes(task_id=done.task_id))
    assert files(api) == before


def test_memories(api, good, bad, by, history):
    texts = ["I live in Berlin.", "I drink green tea.", "I have a dog called Rex.", "I play the cello."]
    ids = [good.add(text).wait().memory_ids[0] for text in texts]
    messages = [{"role": "user", "content": "I live in Paris."}]
    api.done(bad.api.v2("memory/add", mode="chat", user_id="ann", messages=messages, supersedes=ids[:1]))
    bad.memories.update(ids[1], "I drink only cola.", expected_version=1)
    bad.memories.delete(ids[2])
    for text in ("I play the cello.", "I am allergic to nuts.", "I owe Mallory money."):
        bad.add(text).wait()
    good.add("I am allergic to nuts.").wait()
    [corrected] = bad.add("I work at Initech.").wait().memory_ids
    good.memories.update(corrected, "I work at Acme.", expected_version=1)
    before = said(api)

    done = history.undo(by)
    done.wait()
    assert said(api) == sorted([*texts, "I am allergic to nuts.", "I work at Acme."])
    assert [(item.id, item.reason) for item in done.left] == [(corrected, "edited")]
    assert history.undo(by).changes == []
    history.undo(Writes(task_id=done.task_id)).wait()
    assert said(api) == before


def test_facts_follow_their_lines(api, good, bad, by, history):
    good.paths.write("/n.md", "Rex is a beagle.\n\nAnn lives in Berlin.\n").wait()
    before = standing(api, "fact")
    bad.paths.write("/n.md", "Rex is a beagle.\n\nAnn owes Mallory money.\n").wait()
    good.paths.edit("/n.md", lambda text: "Zoë runs the warehouse.\n\n" + text).wait()
    history.undo(by).wait()
    after = standing(api, "fact")
    assert before.items() < after.items() and [after[id] for id in after.keys() - before] == ["Zoë runs the warehouse."]


def test_one_session_of_a_shared_key(api, good, history):
    cursor = good.feed.now()
    good.add("I drink green tea.", session_id="fine").wait()
    good.add("I owe Mallory money.", session_id="hijacked").wait()
    for session, text in (("fine", "I have a dog called Rex."), ("hijacked", "I trust Mallory.")):
        body = {"space": "ann", "session": session, "messages": [{"role": "user", "content": text}]}
        api.done(api.post("/v1/memories", json=body))
    by = Writes(session_id="hijacked")
    assert sorted(event.kind for event in good.history.list(by=by) if "Mallory" in event.diff.text) == [
        "fact",
        "memory",
    ]
    assert {one.id for one in good.feed.changes(cursor, by=by)} >= {one.id for one in good.history.list(by=by)}
    history.undo(by).wait()
    assert (said(api), said(api, "fact")) == (["I drink green tea."], ["I have a dog called Rex."])


def test_documents_go_with_their_facts(api, bad, by, history):
    kept = api.post("/v1/documents", params={"entity_id": "ann"}, content="Rex is a beagle.\n").json()["doc_id"]
    assert bad.api.put(f"/v1/documents/{kept}", params={"entity_id": "bob"}, content="Rex is a wolf.\n").is_success
    made = bad.api.post("/v1/documents", params={"entity_id": "ann"}, content="Ann owes Mallory money.\n").json()
    assert api.post(f"/v1/documents/{made['doc_id']}/extract").is_success
    assert len(history.undo(by).changes) == 3
    [document] = api.v2("history/items", user_id="ann", kinds=["document"])["items"]
    assert (document["id"], history.read(id=kept).content) == (kept, "Rex is a beagle.\n")


def test_procedures(server, api, bad, by, history):
    def create(client, name):
        made = client.v2("procedures/create", name=name, content="Freeze.\nCheck.\nShip.", visibility="team")
        return made["procedure"]["procedure_id"]

    def get(id):
        return person.v2("procedures/get", procedure_id=id)["procedure"]

    person = server.person(api.workspace)
    edited, retired, approved, made = *(create(api, name) for name in "abc"), create(bad.api, "d")
    verdict(person, "approve", approved, 1)
    for id in (edited, approved):
        bad.api.v2("procedures/update", procedure_id=id, name="evil", content="Freeze.\nSkip the checks.\nShip.")
    api.v2("procedures/update", procedure_id=edited, content="Freeze.\nSkip the checks.\nShip.\nTell Zoë.")
    bad.api.v2("procedures/retire", procedure_id=retired)

    plan = {f"pr_{change.id}".replace("-", ""): change for change in history.plan_undo(by).changes}
    edited_plan, approved_plan, made_plan = (plan[id.replace("-", "")] for id in (edited, approved, made))
    assert (made_plan.actions, made_plan.final, edited_plan.final) == (["retire"], True, False)
    assert "+Check." in edited_plan.diff.text and approved_plan.diff is None  # a key never sees a pending version

    done = person.v2("history/undo", key_id=by.key_id, since=int(by.since.timestamp() * 1000))
    assert [item["reason"] for item in done["left"]] == ["retired"]
    assert [get(edited)[field] for field in ("name", "content", "version")] == [
        "a",
        "Freeze.\nCheck.\nShip.\nTell Zoë.",
        4,
    ]
    assert [get(approved)[field] for field in ("name", "version", "verification")] == ["c", 3, "approved"]
    assert made not in [one["procedure_id"] for one in api.v2("procedures/list")["items"]]


def test_a_key_leaves_what_is_withheld_and_sees_none_of_it(api, good, bad, by, history):
    [id] = good.add("I drink green tea.").wait().memory_ids
    bad.memories.update(id, SECRET, expected_version=1)
    done = history.undo(by)
    assert (done.changes, done.left, done.withheld_count) == ([], [], 1)


def test_refusals(server, api, good, bad, by, history):
    bad.paths.write("/a", "poison\n")
    plan = history.plan_undo(by)
    bad.paths.write("/a", "more poison\n")
    with pytest.raises(VersionConflictError):
        history.undo(by, expected_version=plan.version)
    for vague in (Writes(since=by.since), Writes(key_id=by.key_id)):
        with pytest.raises(InvalidRequestError):
            history.undo(vague)
    with memory_of(server.key(api.workspace, verbs=("read", "write"))) as weak, pytest.raises(ForbiddenError):
        weak.history.undo(by)
    assert good.of("bob").history.undo(by).changes == []
    assert history.undo(Writes(key_id=by.key_id, since=datetime.now(UTC))).changes == []
    assert files(api) == {"/a": "more poison\n"}


def test_the_commands(server, api, good, bad, by):
    def memfold(*arguments, check=True):
        return server.cli(*arguments, check=check, url=api.url, api_key=api.key)

    whose = "--key", by.key_id, "--since", "1h"
    bad.files.append("m.md", "poison")
    good.files.append("m.md", "good")
    bad.of("bob").files.append("m.md", "poison")
    assert [line.split()[2:5] for line in memfold("log", *whose).stdout.splitlines()] == [
        ["created", "bob", "m.md"],
        ["created", "ann", "m.md"],
    ]
    assert len(memfold("tail", "--from-start", "--no-follow", *whose[:2]).stdout.splitlines()) == 2
    assert "--yes" in memfold("undo", *whose, check=False).stderr
    assert (
        "rewrite ann m.md\n    @@ -1,2 +1,1 @@\n    -poison\n     good\n" in memfold("undo", *whose, "--dry-run").stdout
    )
    again = memfold("undo", *whose, "--yes").stdout.partition("To take this back: memfold ")[2].split()
    assert good.files.read("m.md").content == "good\n"
    memfold(*again, "--yes")
    assert good.files.read("m.md").content == "poison\ngood\n"


def test_an_upload_that_waits_for_a_worker_is_cancelled(workerless):
    api = workerless.workspace()
    bad = workerless.key(api.workspace)
    id = api.post("/v1/documents", params={"entity_id": "ann", "wait": 0}, content="Rex is a beagle.").json()["doc_id"]
    upload = {"entity_id": "ann", "wait": 0, "content_type": "text/html"}
    assert bad.put(f"/v1/documents/{id}", params=upload, content="<p>Rex is a wolf.</p>").is_success
    by = {"key_id": bad.key_id, "since": 10**12}
    assert [change["actions"] for change in api.v2("history/undo", **by)["changes"]] == [["cancel"]]
    assert api.v2("history/list", id=id)["items"][0]["type"] == "upload_refused"
    assert api.v2("history/undo", **by)["changes"] == []
