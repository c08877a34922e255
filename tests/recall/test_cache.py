"""Two API processes with caches answer as a third does without one, whichever of them took the write."""

import random
import time

import psycopg
import pytest

from tests.memories.support import SECRET, for_review, say, verdict
from tests.recall.support import ANN, at, recall, turn

THINGS = ["bike", "boat", "piano", "garden", "laptop", "kettle", "violin", "caravan"]
FORMS = ["My {} is in room {}.", "The {} cost {} euros.", "I moved the {} to bay {}.", "Never lend my {} for {} days."]
QUERIES = ["Where is my {}?", "How much did the {} cost?", "Where was the {} before?", "{} password"]
STEPS = [
    "add",
    "add",
    "backdate",
    "supersede",
    "update",
    "pin",
    "delete",
    "erase",
    "reject",
    "approve",
    "expire",
    "file",
]


def close_to(value):
    """Postgres and numpy add up a cosine in different orders."""
    if isinstance(value, dict):
        return {name: close_to(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(close_to, value))
    return pytest.approx(value, abs=1e-3) if isinstance(value, float) else value


def test_cached_and_uncached_answers_agree_through_writes_verdicts_erasures_and_a_replay(deploy):
    deployment, chance = deploy(), random.Random(0)
    worker = deployment.start_worker()
    urls = [deployment.start_api(**settings).url for settings in ({}, {}, {"search_cache_mb": 0})]
    owner = deployment.workspace()
    *cached, plain = (deployment.client(owner.key, url) for url in urls)
    person, numbers, said, versions = deployment.person(owner.workspace), iter(range(100, 999)), {}, {}

    def sentence():
        return chance.choice(FORMS).format(chance.choice(THINGS), next(numbers))

    def add(api, timestamp=None, **fields):
        text = sentence()
        [memory] = turn(api, say(text, timestamp=timestamp), **fields)
        said[memory] = text
        return memory

    def agree(gone=None):
        asked = [(chance.choice(QUERIES).format(chance.choice(THINGS)), {}), (gone or sentence(), {})]
        for query, fields in (*asked, ("violin lessons", {"kinds": ["memory", "memory_file"]})):
            expected = recall(plain, query, **fields)
            assert expected["hits"]
            for api in cached:
                assert recall(api, query, **fields) == close_to(expected)
            assert not gone or gone not in str(expected)

    def change(step, api):
        """Returns its task if that is open, and the text that it took away."""
        memory = chance.choice(list(said))
        match step:
            case "add":
                add(api)
            case "backdate":
                add(api, at("2024-01-01T10:00Z"), session_id=sentence()[-9:].replace(" ", ""))
            case "supersede":
                del said[memory]
                add(api, supersedes=[memory])
            case "update":
                return api.v2("memory/update", id=memory, content=sentence(), expected_version=1), said.pop(memory)
            case "pin":
                return api.v2("memory/pin", id=memory), None
            case "delete" | "erase":
                return api.v2("memory/delete", id=memory, hard=step == "erase"), said.pop(memory)
            case "reject":
                return person.v2("review/reject", id=memory, version=1), said.pop(memory)
            case "approve":
                turn(api, f"{SECRET}{next(numbers)}")
                agree(SECRET if not versions.get("approved") else None)
                versions["approved"] = verdict(person, "approve", for_review(person)[0]["id"])
            case "expire":
                api.v2("expiry/set", id=memory, expires_at=int((ends := time.time() + 2) * 1000))
                time.sleep(max(ends - time.time(), 0))
                assert all(said[memory] not in str(recall(one, said[memory])) for one in cached)
                owner.settle()
                return None, said.pop(memory)
            case "file":  # the passage that is found stays as it is, and moves down the file
                text = f"# Log\n{sentence()}\n# Music\nViolin lessons are at six.\n"
                versions["file"] = api.put_file("a.md", text, "ann", version=versions.get("file"))["version"]
                owner.settle()
        return None, None

    for _ in range(12):
        add(owner)
    for step in ["file", *chance.sample(STEPS, len(STEPS)), "replay", *chance.sample(STEPS[:-2], 6), "file"]:
        task, gone = (owner.v2("admin/replay"), None) if step == "replay" else change(step, chance.choice(cached))
        if task:
            owner.done(task)
        agree(gone)

    worker.stop()  # so that the index lags behind each change
    for step in ("update", "reject", "delete", "erase", "pin"):
        agree(change(step, chance.choice(cached))[1])

    expected = [api.v2("memory/profile", **ANN) for api in cached]
    with psycopg.connect(deployment.database_url) as conn:  # an answer that needed the passages would wait
        conn.execute("LOCK search.passages")
        assert [api.v2("memory/profile", **ANN) for api in cached] == expected
