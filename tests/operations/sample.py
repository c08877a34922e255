"""A small workspace with every kind of item, and the reads that show all of it."""

from events.domain.model import Kind
from tests.harness import eventually

SETTINGS = {"retain_versions": 3, "prune_grace_seconds": 0}
ERASED = "zebra-771"


def fill(deployment):
    """Fill the default workspace of a deployment that has SETTINGS, and return requests that read it back."""
    api = deployment.client()

    def send(method, path, **request):
        reply = api.request(method, path, **request)
        assert reply.is_success, reply.text
        return reply.json()

    terms = api.put_file("terms.md", "# Terms\r\n\r\nNet 30. See INV-2026-0042.\0\r\n今天玩成语接龙\t\\N\r\n")
    for number in range(6):
        pruned = api.patch_file("pruned.md", op="append_section", section="Log", content=f"- entry {number}").json()
    api.put_file("hidden.md", "Soft-deleted.\n")
    send("DELETE", "/v1/memory/files/hidden.md?entity_id=acme")
    api.put_file("erased.md", f"{ERASED}\n")
    send("DELETE", "/v1/memory/files/erased.md?entity_id=acme&hard=true")
    document = send("POST", "/v1/documents?filename=menu.txt&tags=food&partition=eu", content="Soup on Mondays.")

    send("PUT", "/v1/files", json={"space": "ann", "path": "/draft.md", "text": "Ann keeps two bee hives.\n"})
    send("POST", "/v1/files/move", json={"space": "ann", "from": "/draft.md", "to": "/hobbies/bees.md"})
    send("POST", "/v1/memories", json={"space": "ann", "text": "Ann is allergic to peanuts."})
    send("POST", "/v1/memories", json={"space": "ann", "messages": [{"role": "user", "content": "I live in Oslo."}]})

    said = [{"role": "user", "content": "I always take the night train to Berlin."}]
    [memory] = api.done(api.v2("memory/add", mode="chat", user_id="ann", messages=said))["memory_ids"]
    api.v2("memory/update", id=memory, content="I take the night train to Vienna.", expected_version=1)
    deployment.person(deployment.sql("SELECT id FROM workspaces")[0][0]).v2("review/approve", id=memory, version=2)
    created = api.v2("procedures/create", name="release", content="Freeze at six.", visibility="team")
    procedure = {"procedure_id": created["procedure"]["procedure_id"]}
    api.v2("procedures/update", **procedure, content="Freeze at five, then ship.")

    api.settle()
    eventually(lambda: deployment.sql("SELECT FROM streams WHERE name = 'pruned.md' AND base_version = 4"), "pruning")
    eventually(lambda: not deployment.sql("SELECT FROM pending"), "workers")
    assert {kind for (kind,) in deployment.sql("SELECT kind FROM streams")} == set(Kind)

    gets = [
        "/v1/memory/files?entity_id=acme",
        *(f"/v1/memory/files/{name}.md?entity_id=acme" for name in ("terms", "pruned", "hidden", "erased")),
        *(f"/v1/memory/files/pruned.md?entity_id=acme&version={version}" for version in (3, 4)),
        *(f"/v1/memory/files/pruned.md/{view}?entity_id=acme" for view in ("versions", "diff")),
        f"/v1/documents/{document['doc_id']}/text",
        f"/v1/documents/{terms['doc_id']}/text",
        "/v1/files?space=ann&path=/hobbies/bees.md",
        "/v1/sources?space=ann",
        "/v1/memories?space=ann",
    ]
    posts = [
        ("memory/list", {"memory_type": "user", "user_id": "ann"}),
        ("memory/history", {"id": memory}),
        ("procedures/history", procedure),
        ("history/list", {"id": pruned["file_id"]}),
        ("history/blame", {"id": pruned["file_id"]}),
        ("feed", {}),
    ]
    return [
        *({"method": "GET", "url": url} for url in gets),
        *({"method": "POST", "url": f"/api/v2/{route}", "json": body} for route, body in posts),
    ]


def answers(api, requests):
    found = []
    for request in requests:
        reply = api.request(**request)
        assert reply.status_code in (200, 404), reply.text
        body = {field: value for field, value in reply.json().items() if field != "request_id"}
        found.append({"status": reply.status_code, "body": body})
    return found
