"""A team procedure is shared. Its pending versions, writers and reviewers are not."""

import pytest

from tests.timeline.support import refusal


@pytest.mark.parametrize("reads_workspace", [True, False])
def test_another_subjects_key_is_told_nothing_of_a_team_procedures_past(workerless, reads_workspace):
    workspace = workerless.workspace().workspace
    owner, person = workerless.key(workspace, subject="agent:owner"), workerless.person(workspace)
    other = workerless.key(workspace, subject="agent:other", reads_workspace=reads_workspace)
    made = owner.v2("procedures/create", name="release", content="Ship on green.", visibility="team")
    id_ = made["procedure"]["procedure_id"]
    person.v2("review/approve", id=id_, version=1)
    assert owner.v2("procedures/update", procedure_id=id_, content="Ship always.")["procedure"]["pending_version"] == 2

    assert refusal(other, "procedures/history", procedure_id=id_) == (404, "not_found")
    assert refusal(other, "history/list", id=id_) == (404, "not_found")
    assert other.v2("history/list", agent_id="owner")["items"] == []
    assert len(owner.v2("history/list", id=id_)["items"]) == len(owner.v2("feed")["items"]) == 3

    def followed():
        return [(one["version"], one["principal"], one["key_id"], one["task_id"]) for one in other.v2("feed")["items"]]

    assert followed() == [(1, None, None, None)] * 2
    person.v2("review/approve", id=id_, version=2)
    assert followed()[-1] == (2, None, None, None)
