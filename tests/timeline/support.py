"""Short ways to write things and to ask about their past."""

import time

from psycopg.types.json import Jsonb


def mark():
    """A time after all that has been written, and before all that will be."""
    at = time.time_ns() // 10**6
    while time.time_ns() // 10**6 <= at:
        pass
    return at


def refusal(client, route, **body):
    reply = client.post(f"/api/v2/{route}", json=body)
    assert not reply.is_success, reply.text
    return reply.status_code, reply.json()["error"]["code"]


def put(client, path, text, space="ann", **more):
    reply = client.put("/v1/files", json={"path": path, "text": text, **more}, headers={"X-Geniffy-Space": space})
    assert reply.is_success, reply.text
    return reply


def move(client, origin, target, space="ann"):
    reply = client.post("/v1/files/move", json={"from": origin, "to": target}, headers={"X-Geniffy-Space": space})
    assert reply.is_success, reply.text
    return reply


def remove(client, path, space="ann", **more):
    reply = client.delete("/v1/files", params={"path": path, **more}, headers={"X-Geniffy-Space": space})
    assert reply.is_success, reply.text
    return reply


def files(client, space="ann"):
    """The text at each path, as the path-files API serves it."""
    headers = {"X-Geniffy-Space": space}
    listed = client.get("/v1/files", params={"prefix": "/"}, headers=headers).json()["files"]
    return {
        row["path"]: client.get("/v1/files", params={"path": row["path"]}, headers=headers).json()["text"]
        for row in listed
    }


def say(client, text, user="ann"):
    return client.v2("memory/add", mode="chat", user_id=user, messages=[{"role": "user", "content": text}])


def remember(client, text, user="ann"):
    [memory] = client.done(say(client, text, user))["memory_ids"]
    return memory


def standing(client, kind, user="ann", **more):
    """The text of each memory or fact, by its id."""
    items = client.v2("history/items", user_id=user, kinds=[kind], limit=200, **more)["items"]
    return {item["id"]: item["content"].removeprefix("[unverified] ") for item in items}


def pages(client, route, **body):
    items, cursor = [], None
    while True:
        page = client.v2(route, cursor=cursor, **body)
        items += page["items"]
        if not (cursor := page["next_cursor"]):
            return items


def set_policy(deployment, client, **policy):
    deployment.sql("UPDATE workspaces SET policy = %s WHERE id = %s", (Jsonb(policy), client.workspace))
