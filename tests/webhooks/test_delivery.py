"""What a receiver on loopback is sent, checked with the Standard Webhooks library."""

import base64
import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from memfold_client import InvalidRequestError, Memory
from tests.dashboard.support import Pages, pending_procedure, words
from tests.harness import eventually
from tests.memories.support import add, verdict
from tests.receiver import HANG, Receiver
from tests.webhooks.support import Hook, append


def test_changes_arrive_signed_in_the_feeds_order_and_without_text(api, server, receiver):
    api.put_file("earlier.md", "From before the webhook.\n")
    start, hook = api.v2("feed", start="now")["next_cursor"], Hook(api, receiver.url + "?to=me")
    made = api.put_file("otters.md", "Otters hold hands.\n", "ann", partition="eu")
    add(api, "I own a kayak.")
    hook("pause")
    for _ in range(101):
        append(api)
    hook("resume")
    hook.caught_up()

    fields = ("position", "id", "kind", "type", "version", "user_id", "partition", "key_id", "task_id")
    told, feed = receiver.changes(hook.secret), api.v2("feed", cursor=start, limit=1000)["items"]
    assert [[one[name] for name in fields] for one in told] == [[one[name] for name in fields] for one in feed]
    assert (told[0]["id"], told[0]["user_id"], told[0]["partition"]) == (made["file_id"], "ann", "eu")
    messages = receiver.messages(hook.secret)
    assert [one["data"]["sequence"] for one in messages] == list(range(1, len(messages) + 1))
    assert max(len(one["data"]["changes"]) for one in messages) == 100
    assert [one.id for one in receiver.received] == [one["delivery_id"] for one in hook.deliveries]
    assert {one.path for one in receiver.received} == {"/hook?to=me"}
    assert not any(word in repr(receiver.received).lower() for word in ("otters", "kayak", "more."))

    first = receiver.received[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(first.body.replace(b"ann", b"bob"), first.headers)
    encoded = hook.secret.removeprefix("whsec_")
    assert server.tables_holding(encoded) == server.tables_holding(base64.b64decode(encoded).hex()) == []
    assert encoded not in json.dumps(hook.shown) + "".join(process.output for process in server.processes)


def test_of_a_withheld_item_only_a_count_is_told(api, server, receiver):
    person, hook = server.person(api.workspace), Hook(api, receiver.url)

    def counts():
        hook.caught_up()
        return [message["data"]["count"] for message in receiver.messages(hook.secret, "review.waiting")]

    add(api, "The boat password is hunter2-zebra!7")
    [case] = person.v2("review/list")["items"]
    assert counts() == [1]
    assert sum(one["data"]["withheld_count"] for one in receiver.messages(hook.secret, "items.changed")) == 1
    verdict(person, "reject", case["id"])
    assert counts() == [1]
    assert not any(word in repr(receiver.received) for word in (case["id"], "hunter2"))
    pending_procedure(api, person, "Ship.")
    assert counts()[:2] == [1, 1]


def test_what_is_withheld_or_erased_while_a_delivery_waits_is_left_out_of_it(api, server, receiver):
    person, hook = server.person(api.workspace), Hook(api, receiver.url, types=["items.changed"])
    receiver.answer = (503, {"Retry-After": "600"})
    hook("pause")
    [memory] = add(api, "I own a kayak.")
    api.done(api.put_file("a.md", "Tea.\n", "zebulon"))
    hook("resume")
    hook.once(state="failing")
    assert memory in repr(receiver.received) and "zebulon" in repr(receiver.received)

    verdict(person, "reject", memory)
    api.v2("subjects/erase", user_id="zebulon")
    assert server.tables_holding("zebulon") == []
    receiver.answer = 204
    hook("resume")
    hook.caught_up()
    refused, *accepted = receiver.received
    assert accepted[0].id == refused.id
    assert memory not in repr(accepted) and "zebulon" not in repr(accepted)
    assert receiver.changes(hook.secret)[-1]["type"] == "erased"


def test_a_failed_task_is_told_once_and_after_its_write(api, receiver):
    hook = Hook(api, receiver.url)
    hook("pause")
    with Receiver() as other:
        only_failures = Hook(api, other.url, types=["task.failed"])
        headers = {"Content-Type": "application/pdf"}
        task = api.task(api.post("/v1/documents/async", content=b"%PDF-1.7 and no more", headers=headers).json())
        assert task["status"] == "failed"
        later = api.done(append(api))
        hook("resume")
        receiver.await_task(hook.secret, later)
        only_failures.caught_up()
        assert [one["data"]["task_id"] for one in other.messages(only_failures.secret)] == [task["task_id"]]
    assert [one["type"] for one in receiver.messages(hook.secret)] == ["items.changed", "task.failed", "items.changed"]


def test_a_failure_is_tried_again_before_anything_later_and_no_redirect_is_followed(api, receiver):
    hook = Hook(api, receiver.url)
    receiver.script += [500, (307, {"Location": "/elsewhere", "Retry-After": "600"})]
    append(api)
    failing = hook.once(failures=2)
    assert (failing["state"], failing["error"]) == ("failing", "It answered 307, and redirects are not followed.")
    assert failing["next_attempt_at"] - hook.deliveries[0]["attempted_at"] == 600_000
    later = api.done(append(api))
    assert hook.shown["events_behind"] == 2

    hook("resume")
    receiver.await_task(hook.secret, later)
    assert [(one.path, one.data["sequence"]) for one in receiver.received] == [("/hook", n) for n in (1, 1, 1, 2)]
    assert len({one.id for one in receiver.received}) == 2
    assert hook.once(events_behind=0)["state"] == "active"
    assert [(one["state"], one["attempts"], one["status"]) for one in hook.deliveries] == [
        ("delivered", 3, 204),
        ("delivered", 1, 204),
    ]


def test_an_endpoint_that_hangs_delays_no_other(api, receiver):
    with Receiver() as dead:
        dead.answer = HANG
        stuck, hook = [Hook(api, f"{dead.url}/{number}") for number in range(19)], Hook(api, receiver.url)
        append(api)
        # One after another, their timeouts would outlast the test's patience.
        eventually(lambda: len({one.path for one in dead.received}) == len(stuck), "every endpoint to be called")
        receiver.await_task(hook.secret, api.done(append(api)))
        refused = api.post("/api/v2/webhooks/create", json={"url": f"{dead.url}/more"})
        assert refused.status_code == 409 and "at most 20" in refused.text
        for one in stuck:
            one("delete")


def test_it_is_paused_when_it_is_gone_or_long_dead_or_its_key_has_ended(api, server, receiver):
    maker = server.key(api.workspace, verbs=["read", "admin"])
    hook = Hook(maker, receiver.url)
    hook.api, receiver.answer = api, (500, {"Retry-After": "600"})
    api.v2("keys/revoke", key_id=maker.key_id)
    write = api.done(append(api))
    assert "revoked" in hook.once(state="paused")["paused_reason"] and not receiver.received

    receiver.script.append(410)
    assert hook("resume")["key_id"] == api.key_id
    assert "410" in hook.once(state="paused")["paused_reason"]

    hook("resume")
    hook.once(state="failing")
    server.sql("UPDATE webhooks SET failing_since = now() - interval '73h', due_at = now() WHERE id = %s", (hook.id,))
    assert hook.once(state="paused")["paused_reason"] == "It failed for 3 days."

    pages = Pages(server.person(api.workspace), api.workspace)
    shown = words(pages.get(f"webhooks/{hook.id}"))
    assert all(part in shown for part in ("It failed for 3 days.", "It answered 500.", "1 event behind"))
    receiver.answer = 204
    pages.post(f"webhooks/{hook.id}/resume", seen=True)
    receiver.await_task(hook.secret, write)


def test_another_workspace_neither_reaches_it_nor_is_told_of(api, server, receiver):
    hook, neighbour = Hook(api, receiver.url), server.workspace()
    neighbour.done(append(neighbour))
    assert neighbour.v2("webhooks/list")["items"] == []
    for action in ("deliveries", "pause", "resume", "delete"):
        assert neighbour.post(f"/api/v2/webhooks/{action}", json={"webhook_id": hook.id}).status_code == 404
    receiver.await_task(hook.secret, api.done(append(api)))
    assert len(receiver.changes(hook.secret)) == 1


def test_the_client_and_the_command(api, server, receiver):
    def command(*arguments):
        return server.cli("webhooks", *arguments, url=api.url, api_key=api.key).stdout

    secret = command("create", receiver.url, "--type", "items.changed").strip()
    with Memory(url=api.url, api_key=api.key) as memory:
        [hook] = memory.webhooks.list()
        receiver.await_task(secret, api.done(append(api)))
        eventually(lambda: memory.webhooks.deliveries(hook.webhook_id)[0].state == "delivered")
        assert "items.changed  delivered" in command("deliveries", hook.webhook_id)
        command("pause", hook.webhook_id)
        assert "Paused, 0 events behind: items.changed\n  It was paused on request." in command("list")
        assert memory.webhooks.resume(hook.webhook_id) == hook
        with pytest.raises(InvalidRequestError, match="whole workspace"):
            memory.of("ann").webhooks.create(receiver.url)
        assert "is deleted" in command("delete", hook.webhook_id)
        assert memory.webhooks.list() == []
