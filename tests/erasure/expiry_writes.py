"""Expiry, which is a soft deletion that nobody sends."""

import time

from tests.erasure.memory_writes import SESSIONS, learned
from tests.erasure.world import ok, write

SECONDS = 0.5


def expiring(client, route, body):
    """Send it, and wait until it has expired. One that arrives too late is refused, and its step is skipped."""
    moment = time.time() + SECONDS
    body = body | {"expires_at": int(moment * 1000)}

    def request():
        return client.post(f"/api/v2/{route}", json=body)

    reply = request()
    ok(reply, *[400] * ("must be in the future" in reply.text), 404)
    time.sleep(max(0, moment - time.time()))
    return request


@write(1)
def expire_file(world):
    item = world.pick("memory_file", "path_file", live=True)
    expiring(world.api, "expiry/set", {"id": item.id})
    item.live = False


@write(1)
def expire_memory(world):
    _, [memory, *_] = learned(world)
    expiring(world.api, "expiry/set", {"id": memory["id"]})


@write(2)
def say_what_expires(world):
    """Before or after it is learned."""
    place, (text, canary), key = world.place(), world.new_text(), f"{world.rng.random()}"
    session = world.choose(SESSIONS) and key  # of its own, or the next reply there would answer it and go with it
    body = {"mode": "chat", "user_id": place.user, "session_id": session, "idempotency_key": key}
    request = expiring(world.key(place), "memory/add", body | {"messages": [{"role": "user", "content": text}]})
    world.unlearned.add(world.model.add("statement", place, [canary], notes={"text": text}))
    world.retries.append((request, place))
