from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest


def test_sixteen_clients_on_two_api_processes_lose_no_line(deploy):
    deployment = deploy(retain_versions=0)
    deployment.start_worker()
    urls = [deployment.start_api().url for _ in range(2)]
    clients = [deployment.client(url=urls[number % 2]) for number in range(16)]

    def write(number):
        replies = [
            clients[number].patch_file("shared.md", op="append_section", section="Log", content=f"- {number}/{line}")
            for line in range(100)
        ]
        assert {reply.status_code for reply in replies} <= {200, 201}
        return [reply.json() for reply in replies]

    with ThreadPoolExecutor(16) as pool:
        written = [reply for replies in pool.map(write, range(16)) for reply in replies]

    assert sorted(reply["version"] for reply in written) == list(range(1, 1601))
    heading, *lines = clients[0].read_file("shared.md").json()["content"].splitlines()
    assert heading == "## Log"
    assert Counter(lines) == Counter(f"- {number}/{line}" for number in range(16) for line in range(100))
    for number in range(16):
        assert [line for line in lines if line.startswith(f"- {number}/")] == [f"- {number}/{n}" for n in range(100)]
    assert len(clients[1].read_file("shared.md", version=700).json()["content"].splitlines()) == 701

    clients[0].done(max(written, key=lambda reply: reply["version"]))
    assert deployment.sql("SELECT status, count(*) FROM tasks GROUP BY 1") == [("succeeded", 1600)]
    assert deployment.sql("SELECT count(*), count(DISTINCT seq), max(position) FROM feed") == [(1600, 1600, 1600)]
    deployment.cli("verify")

    # Each process has the head cached by now, and must not trust it.
    one, other = clients[:2]
    one.put_file("shared.md", "new\n", version=1600)
    assert (
        other.get("/v1/memory/files/shared.md?entity_id=acme", headers={"If-None-Match": '"1600"'}).status_code == 200
    )
    one.put_file("shared.md", "newer\n", version=1601)
    assert other.put_file("shared.md", "new\n", version=1602)["unchanged"] is False
    assert one.put_file("shared.md", "newest\n", version=1603)["version"] == 1604
    one.delete("/v1/memory/files/shared.md?entity_id=acme&hard=true")
    assert other.patch_file("shared.md", op="append", content="x").json()["version"] == 1


def test_of_writers_that_expect_the_same_version_exactly_one_wins(api):
    api.put_file("race.md", "start\n")

    def replace(number):
        headers = {"Content-Type": "text/markdown", "If-Match": '"1"'}
        return api.put("/v1/memory/files/race.md?entity_id=acme", content=f"{number}\n", headers=headers).status_code

    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(replace, range(12)))
    assert Counter(statuses) == {200: 1, 412: 11}
    assert api.read_file("race.md").json()["content"] == f"{statuses.index(200)}\n"


def test_a_locked_file_answers_busy_and_holds_up_no_other(server, api):
    stream = api.put_file("locked.md", "start\n")["file_id"]
    api.put_file("free.md", "start\n")
    with psycopg.connect(server.database_url) as holder, ThreadPoolExecutor(1) as pool:
        holder.execute("SELECT FROM streams WHERE stream = %s FOR NO KEY UPDATE", (stream,))
        blocked = pool.submit(api.patch_file, "locked.md", op="append", content="never")
        assert api.patch_file("free.md", op="append", content="x").json()["version"] == 2
        assert not blocked.done()
        reply = blocked.result()
    assert (reply.status_code, reply.json()["code"], reply.headers["retry-after"]) == (503, "memory_file_busy", "1")
    assert api.read_file("locked.md").json()["content"] == "start\n"


@pytest.mark.parametrize("whole_file", [False, True])
def test_an_event_holds_the_change_and_not_the_file(server, api, whole_file):
    content = "".join(f"line {number * 7919 % 100003:x}{' ' * 400}\n" for number in range(1000))
    stream, line = api.put_file("big.md", content)["file_id"], "secret-of-sixty-bytes".ljust(59, "-") + "\n"
    if whole_file:
        api.put_file("big.md", content + line, version=1)
    else:
        api.patch_file("big.md", op="append", content=line)
    [(payload,)] = server.sql("SELECT payload FROM events WHERE stream = %s AND seq = 2", (stream,))
    assert len(payload) < 300
    assert b"secret" not in payload
    api.delete("/v1/memory/files/big.md?entity_id=acme&hard=true")


def test_a_file_that_two_processes_take_turns_on_is_decided_on_its_present_state(deploy):
    deployment = deploy()
    one, other = (deployment.client(url=deployment.start_api().url) for _ in range(2))

    def append(client, line, **headers):
        return client.patch_file("a.md", op="append", content=line, headers=headers)

    assert [append((one, other)[n % 2], f"{n}").json()["version"] for n in range(8)] == list(range(1, 9))
    assert append(one, "stale", **{"If-Match": '"7"'}).status_code == 412
    assert append(other, "8").is_success and append(one, "9", **{"If-Match": '"9"'}).is_success
    assert other.read_file("a.md").json()["content"].split() == list("0123456789")
    assert append(other, "10").is_success
    assert one.delete("/v1/memory/files/a.md?entity_id=acme&hard=true").is_success
    assert append(other, "anew").json()["version"] == 1
    assert one.read_file("a.md").json()["content"].split() == ["anew"]
