"""The writes of mem0's API. What they store is open to every write of `memory_writes.py` too."""

from tests.erasure.memory_writes import learned, new_statement
from tests.erasure.world import Skip, ok, write


@write(4)
def say_in_a_run(world):
    """Each statement has a run and an app of its own, and a canary in its metadata."""
    place, name = world.place(), f"{world.rng.random()}"
    statement, (_, label), (_, answer) = new_statement(world, place), world.new_text(), world.new_text()
    messages = [{"role": "user", "content": statement.notes["text"]}]
    if infer := world.chance():
        messages.append({"role": "assistant", "content": f"That went into ledger {answer} for later."})
        world.model.add("reply", place, [answer], goes_with=[statement])
    else:
        world.model.written.remove(answer)
    world.model.add("entity", place, [label], name=name, goes_with=[statement])
    body = {"messages": messages, "infer": infer, "async_mode": True, "metadata": {"labels": [label]}}
    ok(world.key(place).post("/mem0/v3/memories/add/", json=body | dict.fromkeys(("run_id", "app_id"), name)))


@write(2)
def change_metadata(world):
    statement, [memory, *_] = learned(world)
    _, canary = world.new_text()
    ok(world.api.put(f"/mem0/v1/memories/{memory['id']}/", json={"metadata": {"note": canary}}), 404)
    world.model.add("metadata", statement.place, [canary], goes_with=[statement])


@write(1)
def delete_in_a_batch(world):
    memories = [{"memory_id": learned(world)[1][0]["id"]} for _ in range(2)]
    ok(world.api.request("DELETE", "/mem0/v1/batch/", json={"memories": memories}), 404)


@write(2)
def delete_all(world):
    ids = {"user_id": world.place().user} if world.chance() else {"run_id": world.pick("entity").name}
    ok(world.api.delete("/mem0/v1/memories/", params=ids))


@write(3, erases=True)
def erase_entity(world):
    """Of a statement that was said there alone. Only a memory leads to the replies that restate it."""
    entity = world.pick("entity")
    [statement] = entity.goes_with
    is_restated = any(statement in reply.goes_with[1:] for reply in world.model.find("reply"))
    memories = (one for one in world.records().values() if one["kind"] == "memory" and "ledger" not in one["content"])
    if "repeated" in statement.notes or (is_restated and not any(statement.canaries & m["canaries"] for m in memories)):
        raise Skip
    ok(world.api.delete(f"/mem0/v2/entities/{world.choose(('run', 'app'))}/{entity.name}/"))
    world.model.erase([statement])
