"""Which items the clients work on, and how often."""

import asyncio
import random
from collections import Counter, defaultdict
from contextlib import suppress

from bench.faults.client import Client, Shared
from bench.faults.erasures import Erasures
from bench.faults.items import Item, Unanswered, coin, fetch, v2
from bench.faults.kinds import Conversation, Document, Folder, Ledger, Memory, Procedure, Profile

# Most writes are appends: what makes a new stream or a new memory costs workers, replays and `verify` far more.
APPENDERS, EDITORS, READERS, ERASERS = 128, 10, 4, 2
# For each kind, its share of the editors' writes.
MIX: dict[type[Item], int] = {Profile: 40, Document: 18, Procedure: 12, Folder: 14, Memory: 10, Conversation: 6}
OPEN_A_KIND = 2
ERASURES = 0.02  # for each of the editors' writes
RECENT = 40  # readers choose among this many of the newest items, and those that are being written


class Workload:
    def __init__(self, shared: Shared, seed: int) -> None:
        self.items: list[Item] = []
        self.erasures = Erasures()
        self._shared = shared
        self._seed = seed
        self._open: dict[type[Item], list[Item]] = defaultdict(list)
        self._opening: Counter[type[Item]] = Counter()

    async def run(self) -> None:
        """Write and read until the run is stopping."""
        await asyncio.gather(
            *(self._append(self._client(f"appender {number}")) for number in range(APPENDERS)),
            *(self._edit(self._client(f"editor {number}")) for number in range(EDITORS)),
            *(self._read(self._client(f"reader {number}")) for number in range(READERS)),
            *(self.erasures.run(self._client(f"eraser {number}")) for number in range(ERASERS)),
        )

    def _client(self, name: str) -> Client:
        return Client(self._shared, random.Random(f"{self._seed} {name}"))

    def _new(self, kind: type[Item]) -> Item:
        self.items.append(kind(f"{kind.__name__.lower()}-{len(self.items)}"))
        return self.items[-1]

    async def _append(self, client: Client) -> None:
        while not self._shared.stopping:
            await self._write(client, Ledger)
            await self._ease_off(client)

    async def _edit(self, client: Client) -> None:
        while not self._shared.stopping:
            if client.rng.random() < ERASURES:
                await self._write_and_erase(client)
            else:
                await self._write(client, client.rng.choices(list(MIX), list(MIX.values()))[0])
            await self._ease_off(client)

    async def _ease_off(self, client: Client) -> None:
        if self._shared.has_enough:
            await asyncio.sleep(client.rng.uniform(0, 3))

    async def _write(self, client: Client, kind: type[Item]) -> None:
        self._open[kind] = items = [item for item in self._open[kind] if item.turn < item.lifespan]
        if len(items) + self._opening[kind] < OPEN_A_KIND:
            self._opening[kind] += 1
            if await (item := self._new(kind)).open(client):
                self._open[kind].append(item)
            self._opening[kind] -= 1
        elif not items:
            await asyncio.sleep(0.01)
        elif not await (item := client.rng.choice(items)).change(client) and item.views and kind is not Ledger:
            with suppress(Unanswered):
                await item.read(client, item.views[0])

    async def _write_and_erase(self, client: Client) -> None:
        item = self._new(client.rng.choice([Profile, Document]))
        assert isinstance(item, Profile | Document)
        item.doomed = True
        if await item.open(client):
            await item.change(client)
            await item.erase(client)

    async def _read(self, client: Client) -> None:
        while not self._shared.stopping:
            await asyncio.sleep(0.2 if self._shared.has_enough else 0.02)
            busy = [item for items in self._open.values() for item in items]
            if items := [item for item in client.rng.choice([busy, busy, self.items[-RECENT:]]) if item.views]:
                item = client.rng.choice(items)
                view = item.views[0] if coin(client) else client.rng.choice(item.views)  # the first is cheapest
                with suppress(Unanswered):
                    await item.read(client, view)

    async def procedure_names(self) -> dict[str, str]:
        """By stream: procedures have no subject to tell whose they are. Also finds those whose creation is in doubt."""
        procedures = {item.name: item for item in self.items if isinstance(item, Procedure)}
        client, cursor = self._client("lister"), None
        while True:
            page = await fetch(client, v2("procedures/list", limit=200, cursor=cursor))
            for listed in page["items"]:
                procedures[listed["name"]].id = procedures[listed["name"]].id or listed["procedure_id"]
            if not (cursor := page["next_cursor"]):
                return {item.id.removeprefix("pr_"): name for name, item in procedures.items() if item.id}

    async def read_everything(self) -> None:
        left = iter(self.items)

        async def read(client: Client) -> None:
            for item in left:
                for view in item.final_views:
                    await item.read(client, view, final=True)

        await asyncio.gather(*(read(self._client(f"reader {number}")) for number in range(READERS)))
