"""The routes under /mem0 that an import uses, with the client's retries."""

import json
from typing import Any, NamedTuple

from blake3 import blake3

from api.conditions import REPLAYED
from memfold_client import Memory
from memfold_client._drivers import Steps, Sync, operation
from memfold_client._session import Resource

PAGE_SIZE = 1000


class Sent(NamedTuple):
    event_id: str
    before: bool  # the server had this very request already


class Routes(Resource[Sync]):
    def __init__(self, memory: Memory) -> None:
        super().__init__(memory._session, memory._scope)

    @operation
    def add(self, body: dict[str, Any]) -> Steps[Sent]:
        headers = {"Idempotency-Key": f"mem0 {blake3(json.dumps(body, sort_keys=True).encode()).hexdigest(16)}"}
        path = "/mem0/v3/memories/add/"
        reply = yield from self._session.exchange("POST", path, body=body, headers=headers, repeatable=True)
        return Sent(reply.json()["event_id"], REPLAYED in reply.headers)

    @operation
    def event(self, event_id: str) -> Steps[Any]:
        return self._session.get(f"/mem0/v1/event/{event_id}/")

    @operation
    def find(self, filters: dict[str, Any]) -> Steps[list[Any]]:
        found = list[Any]()
        while True:
            body = {"filters": filters, "page": len(found) // PAGE_SIZE + 1, "page_size": PAGE_SIZE}
            page = yield from self._session.request("POST", "/mem0/v3/memories/", body=body, repeatable=True)
            found += page["results"]
            if not page["next"]:
                return found
