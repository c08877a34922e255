"""What spans kinds of item: going back in time, leaving, retries, and what the worker does meanwhile."""

from tests.erasure.model import Place
from tests.erasure.world import PARTITIONS, USERS, Skip, ok, write
from tests.timeline.support import mark


@write(2)
def write_procedure(world):
    place, (text, canary) = world.place(), world.new_text()
    key, [item] = world.key(place), world.model.find("procedure", place=place)[:1] or [None]
    if item:
        ok(key.post("/api/v2/procedures/update", json={"procedure_id": f"pr_{item.id}", "content": text}), 409)
        item.write([canary])
    else:
        made = key.v2("procedures/create", name="mooring", content=text, visibility="team")["procedure"]
        world.model.add("procedure", place, [canary], id=made["procedure_id"].removeprefix("pr_"))


@write(2)
def restore_file(world):
    item = world.pick("memory_file", "path_file")
    ok(
        world.api.post("/api/v2/history/restore", json={"id": item.id, "version": world.rng.randint(1, item.version)}),
        404,
        409,
        410,
    )
    world.observe()


@write(3)
def note_the_time(world):
    world.times.append(mark())


@write(3)
def roll_back(world):
    body = {"user_id": world.place().user, "at": world.choose(world.times), "all_partitions": True, "skip_pruned": True}
    done = ok(world.choose((world.api, world.person)).post("/api/v2/history/rollback", json=body), 409)
    world.times += [done["undo_at"]] if done["undo_at"] else []
    world.observe()


@write(4)
def undo(world):
    """A key's writes, a session's, or an undo."""
    since = world.choose(world.times)
    keys = ({"key_id": key.key_id, "since": since} for key in (world.api, world.key(world.place())))
    whose = world.choose([*keys, {"session_id": "one"}, *({"task_id": task} for task in world.undone[-2:])])
    world.undone.append(world.choose((world.api, world.person)).v2("history/undo", **whose)["task_id"])
    world.observe()


@write(3)
def retry(world):
    """A file's key goes with the file. A message's lasts until its subject is erased."""
    request, _ = world.choose((r, of) for r, of in world.retries if isinstance(of, Place) or of in world.model.items)
    reply = request()
    assert reply.is_success and reply.headers.get("idempotent-replayed"), reply.text


def erase_user(world, user, partition=None):
    def covers(place):
        return place.user == user and partition in (None, place.partition)

    world.api.v2("subjects/erase", user_id=user, partition=partition)
    world.model.erase_scope(covers)
    world.retries = [(request, of) for request, of in world.retries if not (isinstance(of, Place) and covers(of))]


@write(1, erases=True)
def erase_subject(world):
    erase_user(world, world.choose(USERS), world.choose(PARTITIONS))


@write(0.5)
def move_to_another_workspace(world):
    export, old = world.export(), world.api
    world.open_workspace()
    ok(world.person.post("/api/v2/workspace/import", content=export))
    for user in USERS:
        old.v2("subjects/erase", user_id=user)
    world.retries = []


@write(1)
def start_a_replay(world):
    ok(world.api.post("/api/v2/admin/replay", json={}), 409)


@write(4)
def pause_the_worker(world):
    if world.worker.paused:
        raise Skip
    if world.chance(0.7):
        world.settle()
    world.worker.pause()


@write(3)
def resume_the_worker(world):
    if not world.worker.paused:
        raise Skip
    world.worker.resume()
