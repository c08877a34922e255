"""Seeded random histories of every write, with a canary in each text. After an erasure, what it took is nowhere, and
all else is still there. Every third history has a language model.

To add a write, put one function under `@write` in a `*_writes.py` beside this file. To dig deeper, or to run one seed:
`ERASURE_SEEDS="$(seq 50)" pytest tests/erasure/test_histories.py`.
"""

import os
from importlib import import_module
from pathlib import Path

import pytest

from tests.erasure.checks import check_at_rest, check_erasure, check_replies
from tests.erasure.workspace_writes import erase_user
from tests.erasure.world import USERS, WRITES, Skip, World

for module in sorted(Path(__file__).parent.glob("*_writes.py")):
    import_module(f"tests.erasure.{module.stem}")

SEEDS = [int(seed) for seed in os.environ.get("ERASURE_SEEDS", "1 2 3").split()]
STEPS = 70
FAVOUR = 12


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_erased_is_nowhere_and_all_else_stays(request, seed):
    world = World(*request.getfixturevalue("running" if seed % 3 else "running_with_model"), seed)
    world.worker.resume()
    steps = sorted(WRITES, key=lambda step: step.__name__)
    # Each history has a taste of its own, so that rare writes meet each other.
    weights = [WRITES[step] * world.rng.choice((0.2, 1, 1, 3)) for step in steps]
    # Any three seeds in a row favour every write until it has been made, or chance would leave some out.
    favoured, done = set(steps[seed % 3 :: 3]), 0
    while done < STEPS:
        [step] = world.rng.choices(
            steps, [FAVOUR if one in favoured else w for one, w in zip(steps, weights, strict=True)]
        )
        before, written = world.records() if step.erases else None, set(world.model.written)
        try:
            step(world)
        except Skip:
            world.model.written = written
            continue
        done += 1
        favoured.discard(step)
        print(done, step.__name__, sorted(world.model.written - written))  # shown if the history fails
        world.follow_conversions()
        if step.erases:
            check_erasure(world, before)
            if world.chance(0.1):
                check_replies(world, world.place())
    check_at_rest(world)

    for user in USERS:
        before = world.records()
        erase_user(world, user)
        check_erasure(world, before)
    assert world.model.erased == world.model.written and not world.records()
