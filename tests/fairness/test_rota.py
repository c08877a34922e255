"""Whose work a worker takes next."""

import json
from itertools import pairwise

from redis import Redis

from events.store.pending import Lane
from tests import hooked
from tests.harness import eventually
from workers.rota import CROWD, Rota


def test_workspaces_take_turns_and_so_do_their_subjects(stepped):
    stepped.sql("DELETE FROM pending")  # of other tests
    busy, quiet, core = stepped.workspace(), stepped.workspace(), stepped.worker
    for api, entity, count in ((busy, "a", 12), (busy, "b", 1), (busy, "c", 1), (quiet, "a", 6)):
        for number in range(count):
            api.put_file(f"{number}.md", "x", entity)
    rota = Rota(Lane.INDEX, 2)

    async def turn():
        async with core.log.db.connection() as conn:
            lease = await rota.claim(conn)
        rota.end(lease)
        return lease

    leases = [core.run(turn()) for _ in range(6)]
    assert all(one.workspace != next_.workspace for one, next_ in pairwise(leases))
    assert [set(lease.subjects) for lease in leases if lease.workspace == busy.workspace] == [
        {"user:a"},
        {"user:b"},
        {"user:c"},
    ]

    for number in range(CROWD + 1):
        busy.put_file("a.md", "x", f"d{number}")
    rota = Rota(Lane.INDEX, 12)
    shared = next(lease for lease in (core.run(turn()), core.run(turn())) if lease.workspace == busy.workspace)
    assert (len(shared.subjects), len(shared.attempts)) == (CROWD + 2, CROWD + 3)


def test_a_long_step_holds_up_no_other_subject_and_its_worker_still_counts(deploy):
    deployment = deploy()
    deployment.start_api()
    api, other = deployment.workspace(), deployment.workspace()
    deployment.spawn([*hooked.COMMAND, "worker", "--queue", "index"])
    slow = api.put_file("slow.md", f"{hooked.GATE}\n")
    eventually((deployment.folder / "gate-reached").exists)
    api.done(api.put_file("quick.md", "Otters.\n", "neighbour"))
    other.done(other.put_file("quick.md", "Otters.\n"))

    [(installation,)] = deployment.sql("SELECT id FROM installation")
    with Redis.from_url(deployment.redis_url) as redis:
        [consumer] = redis.smembers(f"rq:workers:memfold-{installation.hex}-index")
        redis.persist(consumer)
        eventually(lambda: redis.ttl(consumer) > 0, "the worker to renew its registration in mid-job")
    assert json.loads(deployment.cli("status", "--json").stdout)["workers"] == 1
    (deployment.folder / "gate-open").touch()
    api.done(slow)
