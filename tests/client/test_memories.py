from datetime import UTC, datetime

import pytest

from memfold_client import ConflictError, InvalidRequestError, Memory, NotFoundError, VersionConflictError

MAY = datetime(2023, 5, 8, 13, 56, tzinfo=UTC)


def test_a_memory_from_add_to_delete(memory):
    added = memory.add([{"role": "user", "content": "I always take the night train to Berlin.", "timestamp": MAY}])
    [learned] = added.wait().memory_ids
    record = memory.memories.get(learned)
    assert (record.said_at, record.subject_id, record.verification) == (MAY, "company:acme", "unverified")
    assert [hit.record for hit in memory.memories.search("how do they travel?").hits] == [record]
    assert "night train" in memory.recall("how do they travel?").context
    assert memory.of("someone else").recall("how do they travel?").hits == []

    assert memory.memories.update(learned, "I fly to Berlin.", expected_version=1).version == 2
    with pytest.raises(VersionConflictError) as conflict:
        memory.memories.update(learned, "I walk.", expected_version=1)
    assert conflict.value.current_version == 2 and conflict.value.request_id
    assert [version.version for version in memory.memories.versions(learned)] == [2, 1]
    memory.memories.delete(learned, hard=True).wait()
    assert list(memory.memories.list()) == []
    with pytest.raises(NotFoundError):
        memory.memories.get(learned)


def test_an_agent_learns_from_its_own_words(memory):
    agent = memory.of(agent="release-bot")
    agent.add("The staging database runs on port 5433.").wait()
    assert [(record.memory_type, record.subject_id) for record in agent.memories.list()] == [("agent", "release-bot")]
    assert list(memory.of("release-bot").memories.list()) == []


def test_a_time_without_a_zone_is_refused(memory):
    with pytest.raises(InvalidRequestError, match="time zone"):
        memory.add([{"role": "user", "content": "I live in Oslo.", "timestamp": MAY.replace(tzinfo=None)}])


def test_one_search_covers_every_kind(memory):
    alice = memory.of("alice")
    writes = [
        alice.files.append("travel.md", "Book sleeper cabins early."),
        alice.paths.write("/trips.md", "The sleeper leaves at nine."),
        alice.add("I always take the sleeper to Berlin."),
        memory.add("I hate the sleeper."),
    ]
    for write in writes:
        write.wait()
    hits = alice.search("sleeper", kinds=["memory_file", "path_file", "memory"]).hits
    assert {(hit.kind, hit.name or hit.path, hit.subject_id) for hit in hits} == {
        ("memory_file", "travel.md", "alice"),
        ("path_file", "/trips.md", "alice"),
        ("memory", None, "alice"),
    }


def test_a_procedure_from_creation_to_retirement(api, server):
    key = server.key(api.workspace, subject="agent:release-bot").key
    with Memory(agent="release-bot", url=api.url, api_key=key) as memory:
        procedures = memory.procedures
        created = procedures.create("nightly-release", "Freeze at six.", description="how we ship")
        assert (created.visibility, created.owner_agent_id) == ("private", "release-bot")
        procedures.update(created.procedure_id, content="Freeze at seven.", expected_version=1, reason="moved").wait()
        assert procedures.get(created.procedure_id).content == "[unverified] Freeze at seven."
        assert [hit.procedure for hit in procedures.search("freeze").hits] == list(procedures.list()) != []
        assert [version.reason for version in procedures.versions(created.procedure_id)] == ["moved", None]
        assert procedures.retire(created.procedure_id).status == "retired"
        with pytest.raises(ConflictError):
            procedures.update(created.procedure_id, content="Never freeze.", expected_version=2)
