"""A data folder that a release wrote, with that release's answers, and today's server started on it."""

import importlib.util
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest

from memfold.datadir import DataDir
from memfold.embedded import embedded_servers
from tests.harness import MEMFOLD, OWNER, ROOT, Api, Process, eventually
from tests.release import programs, reads, sample
from tests.release.releases import RELEASES, check_out


class Installation(ExitStack):
    """One source's processes on a data folder, and clients of its API. All end with the block."""

    def __init__(self, source, folder):
        super().__init__()
        self.source, self.folder, self.data = source, folder, folder / "data"

    def start(self, *arguments, **settings):
        env = programs.environment_of(self.source, data_dir=self.data, **sample.SETTINGS, **settings)
        log = self.folder / f"process-{len(list(self.folder.glob('*.log')))}.log"
        process = Process([*MEMFOLD, *arguments], env, log)
        self.callback(process.stop)
        return process

    def client(self, key):
        return self.enter_context(Api(self.url, key))

    def succeed(self, *lines, **settings):
        return programs.succeed(self.source, lines, data_dir=self.data, **sample.SETTINGS, **settings)


def _scripted_model(source):
    """The release's own stand-in for a language model, since it must understand that release's prompts."""
    spec = importlib.util.spec_from_file_location("released_fake_llm", source / "tests/fake_llm.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def _open_accounts(old, api_process):
    person = old.client(None)
    person.v2("account/sign-up", **OWNER, setup_token=api_process.expect("setup_[0-9a-f]{32}")[0])
    person.send_csrf_token()
    keys = {"admin": (old.data / "admin.key").read_text().strip()}
    [default] = (workspace["workspace_id"] for workspace in person.v2("workspaces/list")["items"])

    def key(workspace, **limits):
        return person.v2("keys/create", workspace_id=workspace, **limits)

    workspaces = {name: person.v2("workspaces/create", name=name)["workspace_id"] for name in ("scratch", "empty")}
    keys |= {name: key(workspace)["key"] for name, workspace in workspaces.items()}
    keys["limited"] = key(default, name="ann's", user_id="ann", verbs=["read"], expires_at=reads.LATER)["key"]
    keys["master"] = person.v2("account/master-key")["key"]
    revoked = key(default)
    person.v2("keys/revoke", workspace_id=default, key_id=revoked["key_id"])
    person.headers["X-Workspace-Id"] = default
    person.v2("workspace/policy", audit_access=True, write_allowance=100_000, allowance_period="day")
    return person, keys | {"revoked": revoked["key"]}, workspaces | {"default": default}


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    source = check_out(request.param, folder / "source")
    it = SimpleNamespace(source=source, folder=folder, export=folder / "all.jsonl", backup=folder / "all.backup")
    with Installation(source, folder) as old:
        api_process = old.start("api", "--port", "0")
        worker = old.start("worker")
        old.url = api_process.url
        person, it.keys, it.workspaces = _open_accounts(old, api_process)
        it.cookies, api = person.cookies, old.client(it.keys["admin"])
        it.made = sample.fill(api, person)
        said = [{"role": "user", "content": text} for text in sample.RANKED]
        scratch = old.client(it.keys["scratch"])
        scratch.done(scratch.v2("memory/add", mode="chat", user_id="ranked", session_id="s", messages=said))
        it.made.cursor = api.v2("feed", start="now")["next_cursor"]
        worker.stop()

        scripts = _scripted_model(source)
        with scripts.FakeLLM() as llm:
            worker = old.start("worker", llm_url=llm.url, llm_model="scripted")
            sample.supersede(api, it.made, llm, scripts)
            it.told = programs.client_program(source, old.url, it.keys)
            worker.stop()

        it.read, it.found = reads.everything(it, old.client), reads.found(api)
        it.printed = programs.printed(source, old.url, it)
        it.routes = api.get("/openapi.json").json()["paths"]
        it.unfinished = sample.say(old.client(it.keys["scratch"]), "I row on Fridays.", user_id="late")
        saving = [f"export {it.export}", f"backup {it.backup} --with-master-key"]
        it.managed = old.succeed(*programs.ON_THE_DATABASE, *saving)[: -len(saving)]
    return it


@pytest.fixture(scope="module")
def upgraded(release):
    """Today's `serve`, with no worker yet."""
    with Installation(ROOT, release.folder) as new:
        new.url = new.start("serve", "--port", "0", "--workers", "0").url
        yield new


@pytest.fixture(scope="module")
def working(release, upgraded):
    """The same with a worker, which has caught up and has rebuilt any read model of an older version."""
    upgraded.start("worker")
    unfinished = "SELECT FROM pending UNION ALL SELECT FROM read_models WHERE version < bridged_to"
    with embedded_servers(DataDir(upgraded.data)) as on, psycopg.connect(on.database_url, autocommit=True) as conn:
        eventually(lambda: not conn.execute(unfinished).fetchall(), "the worker")
    return upgraded
