"""One history's workspace: its keys, its worker, its model, and what a write needs to choose its target."""

import json
import random
import signal
from functools import cache
from uuid import UUID

from tests.canaries import canaries_in, new_canary, sentence
from tests.erasure.model import Model, Place
from tests.harness import eventually

USERS, PARTITIONS = ("ann", "bob"), (None, "eu")
PLACES = [Place(user, partition) for user in USERS for partition in PARTITIONS]
PLACE_WEIGHTS = (6, 1, 2, 1)  # most writes go to one place, where they meet

WRITES = {}


def write(weight, *, erases=False):
    """Make a function one of the steps of a history. It takes the world, sends its requests and updates the model."""

    def register(function):
        function.erases = erases
        WRITES[function] = weight
        return function

    return register


class Skip(Exception):
    """The step has nothing to work on yet."""


def ok(reply, *refusals):
    """The body of a reply. With one of the `refusals` that the step may meet, the step is skipped."""
    if reply.status_code in refusals:
        raise Skip
    assert reply.is_success, f"{reply.request.method} {reply.request.url}: {reply.text}"
    body = reply.json()
    return body.get("data", body)


class Worker:
    def __init__(self, deployment):
        self.paused = False
        self._deployment = deployment
        self._process = deployment.start_worker()

    def pause(self):
        """Anywhere but inside a transaction, whose locks would only make the history wait."""
        others = """SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
            AND backend_type = 'client backend' AND state <> 'idle'"""

        def stopped():
            self._process.popen.send_signal(signal.SIGSTOP)
            self.paused = True
            if self._deployment.sql(others):
                self.resume()
            return self.paused

        eventually(stopped, "a moment between the worker's transactions")

    def resume(self):
        self._process.popen.send_signal(signal.SIGCONT)
        self.paused = False


class World:
    def __init__(self, deployment, worker, person, seed):
        self.deployment, self.worker, self.person = deployment, worker, person
        self.rng, self.model = random.Random(seed), Model()
        self.has_model = "llm_url" in deployment.settings
        self.texts = {}  # by canary
        self.times = []  # to roll back to
        self.undone = []  # the tasks of undos
        self.retries = []  # each an idempotent request, and the items that must still be there for its key to be
        self.ids = set()  # of all that was ever seen, to ask for once it is erased
        self.unlearned = set()  # the statements that may wait for the worker
        self.converting = set()  # the documents whose uploaded file waits for the worker
        self.open_workspace()

    def open_workspace(self):
        self.api = self.deployment.workspace()
        self.person.headers["X-Workspace-Id"] = str(self.api.workspace)
        self.key = cache(self._new_key)

    def _new_key(self, place):
        limits = {"subject": f"user:{place.user}", "partition": place.partition}
        return self.deployment.key(self.api.workspace, **limits)

    def place(self):
        return self.rng.choices(PLACES, PLACE_WEIGHTS)[0]

    def chance(self, share=0.5):
        return self.rng.random() < share

    def choose(self, options):
        if not (options := list(options)):
            raise Skip
        return self.rng.choice(options)

    def pick(self, *kinds, **fields):
        return self.choose(self.model.find(*kinds, **fields))

    def new_text(self):
        canary = new_canary(self.rng)
        self.texts[canary] = sentence(canary, len(self.texts) + 10)
        self.model.written.add(canary)
        return self.texts[canary], canary

    def settle(self):
        self.worker.resume()
        self.api.settle()
        self.unlearned.clear()

    def follow_conversions(self):
        """Nothing but an erasure may change a document between the two looks that check that erasure."""
        if not self.worker.paused and any(item.live for item in self.converting.intersection(self.model.items)):
            self.settle()
            self.converting = {item for item in self.converting if not item.live}
            self.observe()

    def export(self):
        """A complete one."""
        reply = self.person.post("/api/v2/workspace/export")
        assert reply.is_success, reply.text
        return reply.text

    def records(self, export=None):
        """Each item as it stands, by its id."""
        lines = (line for line in (export or self.export()).splitlines() if line.startswith('{"record":"item"'))
        found = {record["id"]: record for record in map(json.loads, lines)}
        for record in found.values():
            record["place"] = Place(record["subject"].partition(":")[2], record["partition"] or None)
            record["canaries"] = canaries_in(record.get("content") or repr(record.get("messages")))
        self.ids |= found.keys()
        return found

    def observe(self):
        """After a restore, a rollback or an undo, take from the server which of its texts and names each file has."""
        records = self.records()
        self._observe_documents(records)
        for item in self.model.find("memory_file", "path_file", "note", "conversation"):
            record = records[item.id]
            assert record["canaries"] <= item.canaries, f"{item} has words that it never had, or that were erased"
            item.live, item.name = record["live"], record["name"]
            if record["version"] != item.version:
                item.write(record["canaries"], number=record["version"])

    def _observe_documents(self, records):
        for item in self.model.find("document"):
            record = records[item.id]
            now = record["canaries"] | canaries_in(record["attributes"]["title"])
            if "original" in record["attributes"]:
                now |= {self.model.behind[canary] for canary in now} & item.canaries
            assert now <= item.canaries, f"{item} has words that it never had, or that were erased"
            item.write(now, place=record["place"], number=record["version"])
            item.live, item.notes["text"] = record["live"], record["content"]
        facts = self.model.find("extracted")
        self.model.erase(facts)
        for record in records.values():
            if origin := record.get("attributes", {}).get("extracted_from"):
                [parent] = self.model.find("document", "memory_file", id=str(UUID(origin[0])))
                assert record["canaries"] <= self.model.held(facts), f"{record} has words that no fact had"
                notes = {"from": int(origin[1].partition(":")[0])}
                self.model.add("extracted", record["place"], record["canaries"], goes_with=[parent], notes=notes)
