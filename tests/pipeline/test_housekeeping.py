"""What housekeeping and an append cost Postgres does not grow with the store."""

from dataclasses import replace

from events.store import tasks
from tests.harness import eventually
from tests.pipeline.rows_read import rows_read
from workers import maintenance

ROWS = 20_000
# Files with a short history, files at the edge of what is retained, memories that ended, and lately deleted files.
BALLAST = f"""
INSERT INTO streams (workspace, stream, kind, partition, subject, name, holds_name, live, withheld, seq, version,
                     base_version, hash, at)
SELECT %(workspace)s, gen_random_uuid(), (ARRAY['memory_file', 'memory_file', 'memory', 'path_file'])[n %% 4 + 1],
    '', n, n, false, n %% 4 < 2, false, 500, (ARRAY[5, 500, 1, 1])[n %% 4 + 1], (ARRAY[0, 401, 0, 0])[n %% 4 + 1], '',
    now() - (n %% 4 < 3)::integer * interval '1 year'
FROM generate_series(1, {ROWS}) n"""
TASKS = """INSERT INTO tasks (workspace, id, part, kind, partition, subject, status, created_at, finished_at)
SELECT %s, gen_random_uuid(), 0, 'memory', '', '', 'succeeded', now(), now() - %s::interval
FROM generate_series(1, %s)"""


def test_an_idle_pass_reads_next_to_no_rows(deploy, in_process):
    deployment = deploy()
    core = in_process(deployment)
    [(workspace,)] = deployment.sql("SELECT id FROM workspaces")
    deployment.sql(BALLAST, {"workspace": workspace})
    deployment.sql(TASKS, (workspace, "6 days", ROWS))
    deployment.sql(TASKS, (workspace, "8 days", tasks.EXPIRED_A_STATEMENT + 1))
    deployment.sql("ANALYZE")
    core.run(maintenance.maintain(core.log))
    assert deployment.sql("SELECT (SELECT count(*) FROM tasks), count(*) FROM streams") == [(ROWS, ROWS)]

    deployment.sql("ANALYZE")
    before = rows_read(deployment, core, "streams", "tasks")
    core.run(maintenance.maintain(core.log))
    assert before > ROWS and rows_read(deployment, core, "streams", "tasks") - before < 100


def test_a_file_is_pruned_when_it_has_grown_or_less_is_retained(deploy, in_process):
    deployment = deploy(retain_versions=5, prune_grace_seconds=0)
    serving = deployment.start_api()
    api, core = deployment.client(), in_process(deployment)

    def base_after(appends):
        for number in range(appends):
            api.patch_file("a.md", op="append", content=f"line {number}")
        core.run(maintenance.prune(core.log))
        return deployment.sql("SELECT base_version FROM streams")[0][0]

    assert [base_after(appends) for appends in (3, 2, 1, 0, 30)] == [0, 0, 2, 2, 32]
    core.run(maintenance.prune(core.log))
    core.log.retention = replace(core.log.retention, versions=2)
    assert base_after(0) == 35

    serving.stop()
    in_place = "SELECT FROM pg_stat_user_tables WHERE relname = 'streams' AND n_tup_hot_upd >= 30"
    eventually(lambda: deployment.sql(in_place), "appends to be counted as updates in place")
