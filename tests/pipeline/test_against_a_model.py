"""Random histories of write, delete, prune and replay, against a list of strings for each file."""

from dataclasses import dataclass, field

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from projections import registry
from projections.verify import verify
from workers import maintenance
from workers.replay import replay
from workers.turn import sole_turn

RETAINED = 3
NAMES = ("a.md", "b.md")

names = st.sampled_from(NAMES)
texts = st.text("ab é😀\0\n", min_size=1, max_size=8)
steps = st.one_of(
    st.tuples(st.just("put"), names, texts, st.booleans()),
    st.tuples(st.just("append"), names, texts),
    st.tuples(st.just("append_four"), names, texts),
    st.tuples(st.just("delete"), names, st.booleans()),
    st.tuples(st.sampled_from(["prune", "prune", "replay"])),
)


@dataclass
class Model:
    versions: list = field(default_factory=list)
    live: bool = False

    @property
    def content(self):
        return self.versions[-1] if self.live else ""

    @property
    def retained(self):
        return list(range(1, len(self.versions) + 1))[-RETAINED:]

    def write(self, content):
        self.versions.append(content)
        self.live = True


def ended(text):
    return text if not text or text.endswith("\n") else text + "\n"


class History:
    def __init__(self, api, core):
        self.api, self.core = api, core
        self.files = {name: Model() for name in NAMES}

    def put(self, name, text, stale):
        file = self.files[name]
        version = len(file.versions) + stale
        condition = {"If-Match": f'"{version}"'} if file.live or stale else {"If-None-Match": "*"}
        reply = self.api.put(
            f"/v1/memory/files/{name}?entity_id=acme", content=text, headers={"Content-Type": "text/plain", **condition}
        )
        if text == file.content:
            assert (reply.status_code, reply.json()["unchanged"]) == (200, True)
        elif stale:
            assert reply.status_code == 412
            assert reply.json()["current_version"] == (len(file.versions) if file.live else None)
        else:
            assert reply.status_code == (200 if file.live else 201)
            file.write(text)

    def append(self, name, text):
        file = self.files[name]
        file.write(ended(file.content) + ended(text))
        assert self.api.patch_file(name, op="append", content=text).json()["version"] == len(file.versions)

    def append_four(self, name, text):
        for _ in range(4):
            self.append(name, text)

    def delete(self, name, hard):
        file = self.files[name]
        reply = self.api.delete(f"/v1/memory/files/{name}", params={"entity_id": "acme", "hard": hard})
        assert reply.status_code == (200 if file.live or (hard and file.versions) else 404)
        self.files[name] = Model() if hard else Model(file.versions)

    def prune(self):
        self.core.run(maintenance.prune(self.core.log))
        query = "SELECT name, base_version FROM streams WHERE workspace = %s"
        for name, base in self.core.run(self.core.log.db.rows(query, (self.api.workspace,))):
            assert max(base, 1) == self.files[name].retained[0]

    def replay(self):
        async def ignore(done, total):
            pass

        async def rebuild():
            log, model = self.core.log, "sentence-transformers/all-MiniLM-L6-v2"
            async with sole_turn(log.db) as guard:
                await replay(log, guard, registry.NAMES, model=None, default_model=model, on_progress=ignore)

        self.core.run(rebuild())

    def check(self, name):
        file, listed = self.files[name], self.api.get("/v1/memory/files").json()["files"]
        assert [(one["name"], one["version"], one["bytes"]) for one in listed] == [
            (name, len(one.versions), len(one.content.encode())) for name, one in self.files.items() if one.live
        ]
        if not file.live:
            assert self.api.read_file(name).status_code == 404
            return
        versions = self.api.get(f"/v1/memory/files/{name}/versions?entity_id=acme").json()["versions"]
        assert [version["version"] for version in versions] == file.retained[::-1]
        for version in file.retained:
            assert self.api.read_file(name, version=version).json()["content"] == file.versions[version - 1]
        if file.retained[0] > 1:
            assert self.api.read_file(name, version=file.retained[0] - 1).status_code == 404


def test_any_history_reads_as_the_model_says(deploy, in_process):
    deployment = deploy(retain_versions=RETAINED, prune_grace_seconds=0)
    deployment.start_api()
    core = in_process(deployment)

    @settings(max_examples=15, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, min_size=10, max_size=20))
    def run(history):
        subject = History(deployment.workspace(), core)
        for action, *arguments in history:
            getattr(subject, action)(*arguments)
            for name in arguments[:1] or NAMES:
                subject.check(name)

    async def faults():
        return [fault async for _, found in verify(core.log) for fault in found]

    run()
    assert deployment.sql("SELECT count(*) FROM streams WHERE base_seq > 0")[0][0] > 0
    assert core.run(faults()) == []
