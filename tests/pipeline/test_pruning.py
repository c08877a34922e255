from projections import progress, runner
from workers import maintenance


def test_a_prune_in_the_middle_of_projecting_loses_no_retained_version(deploy, in_process, monkeypatch):
    deployment = deploy(retain_versions=3, prune_grace_seconds=0)
    deployment.start_api()
    api, core, advance = deployment.workspace(), in_process(deployment), progress.advance
    for number in range(6):
        api.patch_file("memory.md", op="append", content=f"line {number}")

    async def prune_first(*arguments):
        await maintenance.prune(core.log)
        return await advance(*arguments)

    monkeypatch.setattr(progress, "advance", prune_first)
    for _ in range(2):  # the prune leaves the file marked
        core.run(runner.catch_up(core.log, [api.workspace]))

    assert deployment.sql("SELECT version FROM history.versions ORDER BY version") == [(4,), (5,), (6,)]
