"""What one more turn costs in a long session, with a language model that answers at once."""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

from bench.speed import synthetic, text
from bench.speed.report import Row
from bench.stack import Stack
from tests.fake_llm import FakeLLM
from tests.harness import Api, eventually

LONG, SHORT = 20_000, 20  # messages
MESSAGES_A_CALL = 500
TURNS = 5

Send = Callable[[Api, str, list[dict[str, str]]], Any]

ROUTES: dict[str, Send] = {
    "memory/add": lambda api, session, messages: api.v2(
        "memory/add", mode="chat", user_id="ann", session_id=session, messages=messages
    ),
    "/v1/memories": lambda api, session, messages: api.post(
        "/v1/memories", json={"session": session, "messages": messages}
    ).raise_for_status(),
}


def _messages(chance: random.Random, count: int) -> list[dict[str, str]]:
    said = ({"role": "user", "content": text.sentence(chance, 10)} for _ in range(count // 2))
    return [message for one in said for message in (one, {"role": "assistant", "content": "Noted."})]


def _turn(api: Api, send: Send, chance: random.Random, session: str) -> float:
    started = time.perf_counter()
    api.done(send(api, session, _messages(chance, 2)))
    return 1000 * (time.perf_counter() - started)


def measure(stack: Stack, runs: int) -> Iterator[Row]:
    """Both sessions are one subject's, so that the search for known facts costs the same."""
    chance = random.Random(0)
    with FakeLLM() as llm, stack.deployment() as deployment:
        deployment.start_api()
        api, filler = deployment.client(), deployment.spawn([*synthetic.COMMAND, "worker"])
        for send in ROUTES.values():
            send(api, "short", _messages(chance, SHORT))
            for _ in range(LONG // MESSAGES_A_CALL):
                api.done(send(api, "long", _messages(chance, MESSAGES_A_CALL)))
        eventually(lambda: not deployment.sql("SELECT FROM pending LIMIT 1"), "the worker")
        filler.stop()
        deployment.spawn([*synthetic.COMMAND, "worker"], llm_url=llm.url, llm_model="mock")
        for route, send in ROUTES.items():
            turn = partial(_turn, api, send, chance)
            taken = [(turn("long"), turn("short")) for _ in range(TURNS * runs + 1)][1:]
            long, short = map(median, zip(*taken, strict=True))
            yield Row(
                f"A turn until searchable, after {LONG:,} messages: {route}",
                long,
                "ms",
                f"after {SHORT}",
                short,
                at_most=1.5,
            )
