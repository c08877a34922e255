"""A blame reads only the events since a checkpoint."""

import pytest

from events.commands.blaming import EVENTS_A_CHECKPOINT, checkpoint_seqs


@pytest.mark.parametrize("length", [127, 128, 1000, 4096, 4100, 5000, 1_000_000])
def test_checkpoints_are_few_and_near_to_any_recent_version(length):
    seqs = checkpoint_seqs(length)
    assert len(seqs) <= 2 * (length // EVENTS_A_CHECKPOINT).bit_length()
    for back in (back for back in (0, 10, 100, 900) if back < length):
        start = max(seq for seq in [0, *seqs] if seq <= length - back)
        assert length - back - start < max(EVENTS_A_CHECKPOINT, 2 * back)


def test_a_blame_is_the_same_from_a_checkpoint_and_needs_no_earlier_event(server, api):
    stream, versions = api.put_file("log.md", "line 1\n")["file_id"], EVENTS_A_CHECKPOINT + 5
    for number in range(2, versions + 1):
        write = api.patch_file("log.md", op="append", content=f"line {number}")
    api.done(write)
    assert server.sql("SELECT seq FROM snapshots WHERE stream = %s AND blamed", (stream,)) == [(EVENTS_A_CHECKPOINT,)]

    def blamed(**moment):
        return [line["version"] for line in api.v2("history/blame", id=stream, **moment)["lines"]]

    assert blamed(version=100) == list(range(1, 101))
    server.sql("UPDATE events SET payload = NULL WHERE stream = %s AND seq < %s", (stream, EVENTS_A_CHECKPOINT))
    assert blamed() == list(range(1, versions + 1))
    api.delete("/v1/memory/files/log.md?entity_id=acme&hard=true").raise_for_status()
