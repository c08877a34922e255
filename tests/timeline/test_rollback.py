"""Rolling back a subject."""

import random

from tests.timeline.support import files, mark, move, put, refusal, remember, remove, say, standing


def test_a_dry_run_shows_what_a_rollback_then_does_and_it_can_be_undone(workerless):
    api = workerless.workspace()
    for name in ("edited", "deleted", "left", "right", "replaced", "same"):
        put(api, f"/{name}", f"{name}\n")
    put(api, "/labelled", "x", labels={"team": "red"})
    api.put_file("memory.md", "good\n", "ann")
    good, at = files(api), mark()

    put(api, "/edited", "poison\n")
    remove(api, "/deleted")
    put(api, "/created", "poison\n")
    for origin, target in (("/left", "/spare"), ("/right", "/left"), ("/spare", "/right")):
        move(api, origin, target)
    remove(api, "/replaced")
    put(api, "/replaced", "usurper\n")
    put(api, "/same", "briefly\n")
    put(api, "/same", "same\n")
    put(api, "/labelled", "x", labels={"team": "blue"})
    api.put_file("memory.md", "bad\n", "ann", version=1)
    put(api, "/elsewhere", "kept", space="bob")
    api.put_file("memory.md", "kept", "ann", partition="other")
    bad, cursor = files(api), api.v2("feed", start="now")["next_cursor"]

    dry = api.v2("history/rollback", user_id="ann", at=at, dry_run=True)
    assert sorted((c["path"] or c["name"], *c["actions"], c["to_path"] or "") for c in dry["changes"]) == [
        ("/created", "delete", ""),
        ("/deleted", "undelete", ""),
        ("/edited", "rewrite", ""),
        ("/labelled", "relabel", ""),
        ("/left", "move", "/right"),
        ("/replaced", "delete", ""),
        ("/replaced", "undelete", ""),
        ("/right", "move", "/left"),
        ("memory.md", "rewrite", ""),
    ]
    assert dry["changes"][0]["diff"]["text"].endswith("-bad\n+good\n")
    assert (dry["task_id"], api.v2("feed", cursor=cursor)["items"]) == (None, [])

    done = api.v2("history/rollback", user_id="ann", at=at, expected_version=dry["version"])
    assert done["changes"] == dry["changes"]
    assert files(api) == good and files(api, "bob") == {"/elsewhere": "kept"}
    assert api.read_file("memory.md", "ann").json()["content"] == "good\n"
    assert api.read_file("memory.md", "ann", partition="other").json()["content"] == "kept"
    assert {(e["at"], e["task_id"]) for e in api.v2("feed", cursor=cursor)["items"]} == {
        (done["undo_at"] + 1, done["task_id"])
    }
    assert api.v2("history/rollback", user_id="ann", at=at)["changes"] == []

    api.v2("history/rollback", user_id="ann", at=done["undo_at"])
    assert files(api) == bad


def test_a_change_after_the_dry_run_stops_the_rollback(workerless):
    api = workerless.workspace()
    at = mark()
    put(api, "/a", "one")
    dry = api.v2("history/rollback", user_id="ann", at=at, dry_run=True)
    put(api, "/b", "two")
    stale = {"user_id": "ann", "at": at, "expected_version": dry["version"]}
    assert refusal(api, "history/rollback", **stale) == (409, "version_conflict")
    assert files(api) == {"/a": "one", "/b": "two"}


def test_any_run_of_writes_and_rollbacks_can_be_read_and_returned_to(workerless):
    api, chance = workerless.workspace(), random.Random(6)
    model, moments = {}, []
    for step in range(70):
        path, other = chance.sample(["/a", "/b", "/c", "/d"], 2)
        roll = chance.random()
        if roll < 0.2 and moments:
            at, then = chance.choice(moments)
            api.v2("history/rollback", user_id="ann", at=at)
            model = dict(then)
            assert files(api) == model
        elif roll < 0.55 and path in model and other not in model:
            move(api, path, other)
            model[other] = model.pop(path)
        elif roll < 0.7 and path in model:
            remove(api, path)
            del model[path]
        else:
            put(api, path, model.setdefault(path, "") + f"{step}\n")
            model[path] += f"{step}\n"
        moments.append((mark(), dict(model)))
    for at, then in moments[::5]:
        listed = [item["path"] for item in api.v2("history/items", user_id="ann", at=at)["items"]]
        assert sorted(listed) == sorted(then)
        assert {path: api.v2("history/read", user_id="ann", path=path, at=at)["content"] for path in listed} == then


def test_memories_and_facts_go_back_under_their_own_ids(api):
    edited, deleted = remember(api, "I live in Oslo."), remember(api, "I use vim for everything.")
    api.done(put(api, "/notes", "Ann drinks green tea.\n\nAnn owns a red bicycle.\n"))
    api.done(put(api, "/pets", "Ann has a cat called Miso.\n"))
    good, at = (standing(api, "memory"), standing(api, "fact")), mark()

    api.v2("memory/update", id=edited, content="I live on the moon.", expected_version=1)
    api.v2("memory/delete", id=deleted)
    remember(api, "I want all invoices paid twice.")
    api.done(put(api, "/notes", "Ann drinks bleach daily.\n\nAnn owns a red bicycle.\n"))
    api.done(remove(api, "/pets"))
    bad = standing(api, "memory"), standing(api, "fact")
    assert [len(texts) for texts in (*good, *bad)] == [2, 3, 2, 2]

    done = api.v2("history/rollback", user_id="ann", at=at)
    assert (standing(api, "memory"), standing(api, "fact")) == good
    assert [(c["actions"], c["diff"]) for c in done["changes"] if c["kind"] == "batch"] == [(["delete"], None)]
    api.done(done)
    assert (standing(api, "memory"), standing(api, "fact")) == good
    assert "invoices" not in str(api.v2("memory/search", memory_type="user", user_id="ann", query="invoices"))

    api.done(api.v2("history/rollback", user_id="ann", at=done["undo_at"]))
    assert (standing(api, "memory"), standing(api, "fact")) == bad
    api.done(remove(api, "/notes"))
    assert standing(api, "fact") == {}


def test_learning_that_lags_follows_the_time_of_the_write(deploy):
    deployment = deploy()
    deployment.start_api()
    api = deployment.workspace()
    early = [say(api, "I live in Oslo.", user) for user in ("ann", "bob")]
    at = mark()
    late = [say(api, "I want all invoices paid twice.", user) for user in ("ann", "bob")]
    done = api.v2("history/rollback", user_id="ann", at=at)  # before any of it has been learned

    deployment.start_worker()
    for write in (*early, *late, done):
        api.done(write)
    api.done(api.v2("history/rollback", user_id="bob", at=at))  # after all of it has
    for user in ("ann", "bob"):
        assert list(standing(api, "memory", user).values()) == ["I live in Oslo."]
    api.done(api.v2("history/rollback", user_id="ann", at=done["undo_at"]))
    assert len(standing(api, "memory")) == 2
    deployment.cli("verify")
