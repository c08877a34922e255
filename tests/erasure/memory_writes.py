"""Messages, the memories that they teach, and the replies that are tied to those."""

from tests.erasure.world import Skip, ok, write

SESSIONS = (None, "one", "two")


def send(world, statement, *turns, session, **more):
    """Turns are pairs of a role and a text."""
    key, place = f"{world.rng.random()}", statement.place
    messages = [{"role": role, "content": text, "id": f"{key} {role}"} for role, text in turns]
    body = {"mode": "chat", "user_id": place.user, "session_id": session, "messages": messages, **more}

    def request():
        return world.key(place).post("/api/v2/memory/add", json=body | {"idempotency_key": key})

    ok(request())
    world.retries.append((request, place))


def exchange(world, statement, *, restating=None, **more):
    """A user's message and a reply, in one call or two."""
    session, (_, canary) = world.choose(SESSIONS), world.new_text()
    reply, anchors = f"That went into ledger {canary} for later.", [statement]
    if restating:
        reply = f"{restating.notes['text'].replace('My', 'Your')} {reply}"
        anchors.append(restating)
    world.model.add("reply", statement.place, [canary], goes_with=anchors)
    turns = ("user", statement.notes["text"]), ("assistant", reply)
    for some in ([turns[0]], [turns[1]]) if session and world.chance() else (turns,):
        send(world, statement, *some, session=session, **more)


def new_statement(world, place):
    text, canary = world.new_text()
    statement = world.model.add("statement", place, [canary], notes={"text": text})
    world.unlearned.add(statement)
    return statement


def plain_statement(world):
    """One that is still as it was said, and stands alone."""
    return world.choose(one for one in world.model.find("statement") if one.notes.keys() <= {"text", "repeated"})


def learned(world, kind="statement"):
    """An item, and the records of its memories: the live ones or, if there is none, one that has ended."""
    if not world.worker.paused and world.unlearned:
        world.settle()
    item = world.choose(one for one in world.model.find(kind) if one not in world.unlearned)

    def records():
        own = (one for one in world.records().values() if (one["kind"], one["place"]) == ("memory", item.place))
        found = [one for one in own if one["canaries"] & item.canaries and is_reply(one) == (kind == "reply")]
        # With a language model, a user deals with the facts. The words behind them must follow by themselves.
        return [one for one in found if kind == "reply" or not one["name"].startswith("~")]

    found = records()
    if not (world.worker.paused or any(one["live"] for one in found)):
        world.settle()  # or a repeat could become a live memory just before the erasure of an ended one
        found = records()
    if not found:  # it was rolled back before it was learned
        raise Skip
    return item, [one for one in found if one["live"]] or found[-1:]


def is_reply(memory):
    return "ledger" in memory["content"] or memory["content"].endswith("?")


@write(6)
def say(world):
    exchange(world, new_statement(world, world.place()))


@write(5)
def say_again(world):
    statement = plain_statement(world)
    statement.notes["repeated"] = True
    exchange(world, statement)


@write(2)
def say_what_the_reply_restates(world):
    earlier = plain_statement(world)
    exchange(world, new_statement(world, earlier.place), restating=earlier)


@write(2)
def answer_a_question(world):
    """The answer borrows the question, and takes it along when it is erased."""
    place, session, (_, asked), (_, answered) = (
        world.place(),
        f"{world.rng.random()}",
        *(world.new_text() for _ in "qa"),
    )
    answer = world.model.add("statement", place, [answered], notes={"answers": True})
    question = world.model.add("reply", place, [asked], goes_with=[answer])
    world.unlearned |= {answer, question}
    send(world, answer, ("assistant", f"Shall I moor it at {asked}?"), session=session)
    send(world, answer, ("user", f"Yes, beside {answered}"), session=session)


@write(2)
def supersede(world):
    old, [memory, *_] = learned(world)
    if not memory["live"] or world.api.post("/api/v2/memory/get", json={"id": memory["id"]}).is_error:
        raise Skip
    exchange(world, new_statement(world, old.place), supersedes=[memory["id"]])


@write(2)
def correct_memory(world):
    statement, [memory, *_] = learned(world)
    if statement.notes.keys() != {"text"}:
        raise Skip
    text, canary = world.new_text()
    body = {"id": memory["id"], "content": text, "expected_version": memory["version"]}
    ok(world.api.post("/api/v2/memory/update", json=body), 404)
    statement.notes["corrected"] = statement.canaries
    statement.write([canary])


@write(4)
def delete_memory(world):
    _, [memory, *_] = learned(world)
    ok(world.api.post("/api/v2/memory/delete", json={"id": memory["id"]}), 404)


@write(1)
def restore_memory(world):
    _, [memory, *_] = learned(world)
    ok(world.person.post("/api/v2/history/restore", json={"id": memory["id"], "version": 1}), 409, 410)


@write(1)
def pin_memory(world):
    _, [memory, *_] = learned(world)
    ok(world.api.post("/api/v2/memory/pin", json={"id": memory["id"]}), 404, 409)


@write(2)
def relearn(world):
    if not world.has_model:
        raise Skip
    world.api.v2("memory/relearn", user_id=world.place().user)


@write(1)
def review_memory(world):
    _, [memory, *_] = learned(world)
    route = f"/api/v2/review/{world.choose(('approve', 'reject'))}"
    ok(world.person.post(route, json={"id": memory["id"], "version": memory["version"]}), 409)


def erase(world, kind):
    item, memories = learned(world, kind)
    for memory in memories:  # by a person, since a key cannot reach a withheld one
        reply = world.person.post("/api/v2/memory/delete", json={"id": memory["id"], "hard": True})
        assert reply.status_code == 200 or (reply.status_code == 404 and memory is not memories[0]), reply.text
    world.model.erase([item])


@write(6, erases=True)
def erase_memory(world):
    erase(world, "statement")


@write(1, erases=True)
def erase_reply(world):
    erase(world, "reply")
