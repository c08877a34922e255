"""The table: for each route, who gets in, how to aim it at a planted item, and what it then shows or changes."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID, uuid4

from events.domain.files.memory_files import doc_id
from tests.access.callers import CALLERS
from tests.access.world import PASSWORD, PROCEDURES, partition, subject, tokens_in
from tests.harness import OWNER
from tests.receiver import new_address

# Which credentials a route takes.
V1, KEYS, ANY, PERSON = ("key",), ("key", "master"), ("key", "master", "person"), ("person",)
OF_A_WORKSPACE, ACCOUNT_WIDE = ("key", "person"), ("master", "person")

STREAMS = ("streams", "count(*), sum(seq)")
TASKS = ("tasks", "count(*), count(*) FILTER (WHERE status = 'failed')")
API_KEYS = ("api_keys", "count(*), count(revoked_at)")


# Which of the items that a caller has a right to can be addressed through a route.
def anywhere(who, item):
    return True


def nowhere(who, item):
    """The reply need not show the item, and is only searched for what it must not hold."""
    return False


def own_partition(who, item):
    return item.place.partition == who.partition


def by_entity(who, item):
    """An `entity_id` or a space names a user, unless the key is bound to an agent of that id."""
    return item.place.type == "user" or who.owns.subject == item.place.subject


def in_a_space(who, item):
    return own_partition(who, item) and by_entity(who, item)


def owned(who, item):
    return who.owns.covers(item.place)


def its_own_place(who, item):
    return who.owns.subject == item.place.subject and own_partition(who, item)


@dataclass(frozen=True)
class Reads:
    """Aimed at each item of the kinds, it must show those that the caller may see, and nothing else anywhere."""

    takes: tuple
    kinds: tuple
    request: Callable
    reach: Callable = anywhere
    verbs: tuple = ("read",)
    sign: Callable = lambda item: item.tokens  # what in a reply shows the item
    without_verb: int = 403
    role: str = "viewer"  # the least that a person needs, besides the verbs


@dataclass(frozen=True)
class Counts:
    """It names no item, but must count just those of the kinds that the caller may see."""

    takes: tuple
    kinds: tuple
    total: Callable
    reach: Callable = anywhere
    verbs: tuple = ("read",)


@dataclass(frozen=True)
class Writes:
    """Aimed at each item of the kinds, it must change the places that the caller may change, and no other."""

    takes: tuple
    verbs: tuple
    kinds: tuple
    request: Callable
    reach: Callable = anywhere
    watch: tuple = STREAMS
    sweeps: bool = False  # it takes other items of the place with it
    without_verb: int = 403
    role: str = "viewer"  # the least that a person needs, besides the verbs


@dataclass(frozen=True)
class Opens:
    """It has no item: it must answer exactly the callers that it takes, and `effect` must move for just those."""

    takes: tuple | None  # None for everyone
    request: Callable = dict
    verbs: tuple = ()
    effect: str | None = None  # a query
    undo: str | None = None
    answers: tuple = (200,)
    unlimited: bool = False  # it takes no key that is limited to a subject or a partition
    callers: tuple = tuple(CALLERS)
    role: str = "viewer"


@dataclass(frozen=True)
class Page:
    """Of the dashboard: for a signed-in person alone, in the account's workspaces, and a form needs its token."""

    def role_for(self, route):
        method, path = route.split()
        *_, page = path.removeprefix("/w/{workspace}").split("/")[:2]
        if page in ("keys", "people", "webhooks", "policy", "relearn", "workspaces", "data", "export", "erase"):
            return "owner"
        if page in ("review", "conversations", "activity", "undo", "rollback", "new-file"):
            return "reviewer"
        changes = path.endswith(("/edit", "/manage")) or (method == "POST" and page not in ("password", "sign-out"))
        return "reviewer" if changes else "viewer"


def body(**fields):
    return {"json": fields}


def query(**params):
    return {"params": params}


def entity(item):
    return {"entity_id": item.place.id, **partition(item.place)}


def file(item, **more):
    return {"path": item.file_name, "params": entity(item) | more.pop("params", {}), **more}


def document(item, **params):
    return {"path": item.id, "params": params}


def space(item, path=None, json=None, **params):
    return {"path": path, "params": {"space": item.place.id, **params}, "json": json}


def whose(item):
    return {"memory_type": item.place.type, **subject(item.place)}


def located(item):
    return subject(item.place) | partition(item.place)


def in_history(item):
    if item.kind == "memory file":
        return {"name": item.file_name, **located(item)}
    return {"id": str(item.id)}


def file_id(item):
    """A planted memory file is known by the document id of its first version."""
    return str(doc_id(UUID(item.id), 1)) if item.kind == "memory file" else item.id


def written_by(item):
    return {"key_id": item.writer, "since": LONG_AGO}


def new_text():
    return f"The sails are numbered {uuid4().int % 10**9}."


def turn():
    return [{"role": "user", "content": new_text()}]


def text_body(**params):
    return {"params": params, "content": new_text(), "headers": {"Content-Type": "text/markdown", "If-Match": "*"}}


def by_task(item):
    return {"path": item.task}


def with_task(item):
    return tokens_in(item.task)


def with_text(item):
    return {item.word}


FILE, DOCUMENT, PATH_FILE, NOTE = ("memory file",), ("document",), ("path file",), ("note",)
MEMORY, FACT, PLACE = ("memory",), ("fact",), ("place",)
SOURCE = ("source",)  # a note or a conversation that planted facts were learned from
WRITE, DELETE, ADMIN = ("write",), ("delete",), ("admin",)
FILES = FILE + PATH_FILE
WITH_HISTORY = FILES + MEMORY + FACT + DOCUMENT
BOAT = {"query": "boat", "top_k": 100}
LONG_AGO = 10**12

MEMORY_FILES = {
    "GET /v1/memory/files": Reads(V1, FILE, lambda i: {}),
    "POST /v1/memory/files/grep": Reads(V1, FILE, lambda i: body(pattern="boat"), sign=with_text),
    "GET /v1/memory/files/{name}": Reads(V1, FILE, file, sign=with_text),
    "GET /v1/memory/files/{name}/versions": Reads(V1, FILE, file),
    "GET /v1/memory/files/{name}/diff": Reads(V1, FILE, file, sign=with_text),
    "PUT /v1/memory/files/{name}": Writes(V1, WRITE, FILE, lambda i: file(i, **text_body()), by_entity),
    "PATCH /v1/memory/files/{name}": Writes(
        V1, WRITE, FILE, lambda i: file(i, **body(op="append", content="More.", create_if_missing=False)), by_entity
    ),
    "DELETE /v1/memory/files/{name}": [
        Writes(V1, DELETE, FILE, file),
        Writes(V1, DELETE, FILE, lambda i: file(i, **query(hard=True))),
    ],
    "GET /v1/search": Reads(V1, FILE + DOCUMENT, lambda i: query(q="boat", k=100), sign=with_text),
}

DOCUMENTS = {
    "GET /v1/documents": Reads(V1, FILE + DOCUMENT, lambda i: query(limit=1000)),
    "GET /v1/documents/{doc_id}": Reads(V1, FILE + DOCUMENT, document),
    "GET /v1/documents/{doc_id}/download": Reads(V1, FILE + DOCUMENT, document, sign=with_text),
    "GET /v1/documents/{doc_id}/text": Reads(V1, FILE + DOCUMENT, document, sign=with_text),
    "GET /v1/documents/jobs/{job_id}": Reads(V1, DOCUMENT, by_task, verbs=(), sign=with_task),
    "GET /v1/audit/access": Reads(V1, DOCUMENT, lambda i: query(limit=1000, actor="auditor"), verbs=ADMIN),
    "GET /v1/partitions": Counts(
        V1,
        FILE + DOCUMENT,
        lambda reply: sum(one["document_count"] for one in reply["partitions"]),
        lambda who, item: item.place.partition,
    ),
    "GET /v1/status": Counts(V1, FILE + DOCUMENT, lambda reply: reply["documents"]),
    "POST /v1/documents": Writes(V1, WRITE, PLACE, lambda i: text_body(**entity(i), wait=0), by_entity),
    "POST /v1/documents/async": Writes(V1, WRITE, PLACE, lambda i: text_body(**entity(i)), by_entity),
    "PUT /v1/documents/{doc_id}": Writes(
        V1, WRITE, DOCUMENT, lambda i: {"path": i.id, **text_body(entity_id=i.place.id, wait=0)}
    ),
    "DELETE /v1/documents/{doc_id}": [
        Writes(V1, DELETE, DOCUMENT, document),
        Writes(V1, DELETE, FILE + DOCUMENT, lambda i: document(i, hard=True)),
    ],
    "POST /v1/documents/{doc_id}/restore": Writes(V1, WRITE, ("deleted document",), lambda i: document(i, wait=0)),
    "POST /v1/documents/{doc_id}/move": Writes(
        V1,
        WRITE,
        DOCUMENT,
        lambda i: document(i, wait=0) | body(expect_partition=i.place.partition or None, to_partition="west"),
        lambda who, item: who.owns.partition is None,
    ),
    "POST /v1/documents/{doc_id}/reembed": Writes(V1, WRITE, DOCUMENT, lambda i: document(i, wait=0), watch=TASKS),
    "POST /v1/documents/{doc_id}/extract": Writes(V1, WRITE, DOCUMENT, lambda i: document(i, wait=0)),
    "DELETE /v1/partitions/{partition_id}": Writes(
        V1, DELETE, DOCUMENT, lambda i: {"path": "east"}, lambda who, item: item.place.partition == "east", sweeps=True
    ),
}

PATH_FILES = {
    "GET /v1/files": [
        Reads(V1, PATH_FILE, lambda i: query(space=i.place.id, path=i.path), in_a_space, sign=with_text),
        Reads(V1, PATH_FILE, lambda i: space(i, prefix="/"), in_a_space),
    ],
    "GET /v1/memories": Reads(V1, FACT, space, in_a_space, sign=with_text),
    "GET /v1/memories/{memory_id}": Reads(V1, FACT, lambda i: space(i, i.id), in_a_space, sign=with_text),
    "GET /v1/sources": Reads(V1, PATH_FILE + NOTE, space, in_a_space),
    "GET /v1/sources/{source_id}": Reads(V1, PATH_FILE + NOTE + SOURCE, lambda i: space(i, i.id), in_a_space),
    "POST /v1/search": Reads(V1, FACT, lambda i: space(i, json={"q": "boat", "limit": 100}), in_a_space),
    "POST /v1/context": Reads(V1, FACT, lambda i: space(i, json={"question": "boat", "limit": 100}), in_a_space),
    "POST /v1/ask": Reads(V1, FACT, lambda i: space(i, json={"question": "What is our boat called?"}), nowhere),
    "GET /v1/spaces": Counts(
        V1, PATH_FILE + NOTE + SOURCE, lambda reply: sum(one["sources"] for one in reply["spaces"]), in_a_space
    ),
    "GET /v1/me": Opens(V1, verbs=("read",)),
    "PUT /v1/files": Writes(
        V1, WRITE, PATH_FILE, lambda i: space(i, json={"path": i.path, "text": new_text()}), in_a_space
    ),
    "POST /v1/files/move": Writes(
        V1, WRITE, PATH_FILE, lambda i: space(i, json={"from": i.path, "to": f"/moved{i.path}"}), in_a_space
    ),
    "DELETE /v1/files": [
        Writes(V1, DELETE, PATH_FILE, lambda i: query(space=i.place.id, path=i.path), in_a_space),
        Writes(V1, DELETE, PATH_FILE, lambda i: space(i, prefix=i.path, hard=True), in_a_space),
    ],
    "POST /v1/memories": Writes(V1, WRITE, PLACE, lambda i: space(i, json={"messages": turn()}), in_a_space),
    "POST /v1/memories/batch": Writes(
        V1, WRITE, PLACE, lambda i: body(items=[{"text": new_text(), "space": i.place.id}]), in_a_space
    ),
    "PATCH /v1/memories/{memory_id}": Writes(
        V1, WRITE, FACT, lambda i: space(i, i.id, {"text": new_text()}), in_a_space
    ),
    "DELETE /v1/memories/{memory_id}": Writes(V1, DELETE, FACT, lambda i: space(i, i.id), in_a_space),
    "DELETE /v1/sources/{source_id}": Writes(V1, DELETE, NOTE, lambda i: space(i, i.id), in_a_space),
    "DELETE /v1/sources": [
        Writes(V1, DELETE, NOTE, lambda i: space(i, external_id=i.name), in_a_space),
        Writes(V1, DELETE, NOTE, lambda i: space(i, label=f"boat:{i.name}", hard=True), in_a_space),
    ],
    "DELETE /v1/spaces/{name}": Writes(V1, DELETE, NOTE, lambda i: {"path": i.place.id}, in_a_space, sweeps=True),
}

MEMORIES = {
    "POST /api/v2/memory/search": Reads(ANY, MEMORY, lambda i: body(**whose(i), **BOAT), sign=with_text),
    "POST /api/v2/memory/recall": Reads(ANY, MEMORY, lambda i: body(memory_type=i.place.type, **BOAT), sign=with_text),
    "POST /api/v2/memory/list": [
        Reads(ANY, MEMORY, lambda i: body(**whose(i)), sign=with_text),
        Reads(ANY, MEMORY, lambda i: body(memory_type=i.place.type), sign=with_text),
    ],
    "POST /api/v2/memory/near": Reads(ANY, MEMORY, lambda i: body(id=i.id), nowhere),
    "POST /api/v2/memory/get": Reads(ANY, MEMORY, lambda i: body(id=i.id), sign=with_text),
    "POST /api/v2/memory/history": Reads(ANY, MEMORY, lambda i: body(id=i.id), sign=with_text),
    "POST /api/v2/search": Reads(ANY, WITH_HISTORY + PROCEDURES, lambda i: body(**BOAT), sign=with_text),
    "POST /api/v2/memory/add": Writes(
        OF_A_WORKSPACE, WRITE, PLACE, lambda i: body(mode="chat", **subject(i.place), messages=turn()), own_partition
    ),
    "POST /api/v2/memory/update": Writes(
        OF_A_WORKSPACE, WRITE, MEMORY, lambda i: body(id=i.id, content=new_text(), expected_version=i.version)
    ),
    "POST /api/v2/memory/profile": Reads(ANY, ("pinned memory",), lambda i: body(**whose(i)), sign=with_text),
    "POST /api/v2/memory/unpin": Writes(OF_A_WORKSPACE, WRITE, ("pinned memory",), lambda i: body(id=i.id)),
    "POST /api/v2/memory/pin": Writes(OF_A_WORKSPACE, WRITE, MEMORY, lambda i: body(id=i.id)),
    "POST /api/v2/memory/delete": Writes(OF_A_WORKSPACE, DELETE, MEMORY, lambda i: body(id=i.id)),
    "GET /api/v2/tasks": Reads(ANY, DOCUMENT + MEMORY, lambda i: query(limit=200), sign=with_task),
    "GET /api/v2/tasks/{task_id}": Reads(ANY, DOCUMENT + MEMORY, by_task, verbs=(), sign=with_task),
    "POST /api/v2/tasks/retry": Writes(
        OF_A_WORKSPACE, WRITE, ("failed document",), lambda i: body(task_id=i.task), watch=TASKS
    ),
    "POST /api/v2/review/list": Reads(
        PERSON,
        MEMORY + FACT + PROCEDURES,
        lambda i: body(states=["flagged", "rejected", "pending", "unverified", "approved"], limit=200),
        role="reviewer",
    ),
    "POST /api/v2/review/approve": Writes(
        PERSON, (), MEMORY, lambda i: body(id=i.id, version=i.version), role="reviewer"
    ),
    "POST /api/v2/review/reject": Writes(
        PERSON, (), PROCEDURES, lambda i: body(id=i.id, version=i.version), role="reviewer"
    ),
}

PROCEDURE_ROUTES = {
    "POST /api/v2/procedures/get": Reads(ANY, PROCEDURES, lambda i: body(procedure_id=i.id), sign=with_text),
    "POST /api/v2/procedures/history": Reads(ANY, PROCEDURES, lambda i: body(procedure_id=i.id), owned, sign=with_text),
    "POST /api/v2/procedures/list": Reads(ANY, PROCEDURES, lambda i: body()),
    "POST /api/v2/procedures/search": Reads(ANY, PROCEDURES, lambda i: body(**BOAT), sign=with_text),
    "POST /api/v2/procedures/create": Writes(
        V1, WRITE, PLACE, lambda i: body(name="tack", content=new_text(), visibility="team"), its_own_place
    ),
    "POST /api/v2/procedures/update": Writes(V1, WRITE, PROCEDURES, lambda i: body(procedure_id=i.id, includes=[])),
    "POST /api/v2/procedures/retire": Writes(OF_A_WORKSPACE, WRITE, PROCEDURES, lambda i: body(procedure_id=i.id)),
}


def named(item, **more):
    return body(name=item.file_name if item.kind == "memory file" else item.path, **entity(item), **more)


EITHER_FILE = {
    "POST /api/v2/files/read": Reads(OF_A_WORKSPACE, FILES, named, sign=with_text),
    "POST /api/v2/files/versions": Reads(OF_A_WORKSPACE, FILES, named, nowhere),
    "POST /api/v2/files/list": Reads(OF_A_WORKSPACE, FILES, lambda i: body(limit=200)),
    "POST /api/v2/files/grep": Reads(OF_A_WORKSPACE, FILES, lambda i: body(pattern="boat"), sign=with_text),
    "POST /api/v2/files/write": Writes(
        OF_A_WORKSPACE,
        WRITE,
        FILES,
        lambda i: named(i, op="append", content="More.", create_if_missing=False),
        by_entity,
    ),
    "POST /api/v2/files/delete": [
        Writes(OF_A_WORKSPACE, DELETE, FILE, named),
        Writes(OF_A_WORKSPACE, DELETE, PATH_FILE, named, by_entity),
    ],
}

HISTORY = {
    "POST /api/v2/feed": Reads(ANY, WITH_HISTORY + PROCEDURES, lambda i: body(limit=1000)),
    "POST /api/v2/history/list": [
        Reads(ANY, FILE + MEMORY + FACT, lambda i: body(**in_history(i))),
        Reads(ANY, SOURCE, lambda i: body(id=i.id), nowhere),
        Reads(ANY, PROCEDURES, lambda i: body(id=i.id), owned),
        Reads(ANY, WITH_HISTORY, lambda i: body(**located(i), limit=200)),
        Reads(ANY, FILES + MEMORY, lambda i: body(**written_by(i), all_subjects=True, all_partitions=True, limit=200)),
    ],
    "POST /api/v2/history/items": Reads(ANY, FILES + MEMORY + FACT, lambda i: body(**located(i), include_deleted=True)),
    "POST /api/v2/history/read": [
        Reads(ANY, WITH_HISTORY, lambda i: body(**in_history(i)), sign=with_text),
        Reads(ANY, SOURCE, lambda i: body(id=i.id), nowhere),
        Reads(ANY, MEMORY + FACT, lambda i: body(**in_history(i), version=2), nowhere),
    ],
    "POST /api/v2/history/diff": [
        Reads(ANY, PATH_FILE + MEMORY + FACT, lambda i: body(**in_history(i))),
        Reads(ANY, SOURCE, lambda i: body(id=i.id), nowhere),
    ],
    "POST /api/v2/history/blame": [
        Reads(ANY, FILES, lambda i: body(**in_history(i)), sign=with_text),
        Reads(ANY, SOURCE, lambda i: body(id=i.id), nowhere),
    ],
    "POST /api/v2/files/merge": Writes(
        OF_A_WORKSPACE,
        ("read", "write"),
        FILES,
        lambda i: body(id=file_id(i), base_content="", content=new_text()),
    ),
    "POST /api/v2/expiry/set": Writes(
        OF_A_WORKSPACE, ("write", "delete"), FILES + MEMORY, lambda i: body(id=file_id(i), expires_at=9 * 10**12)
    ),
    "POST /api/v2/history/restore": Writes(OF_A_WORKSPACE, WRITE, ("deleted file",), lambda i: body(id=i.id)),
    "POST /api/v2/history/undo": [
        Reads(
            OF_A_WORKSPACE, FILES + MEMORY + DOCUMENT + PROCEDURES, lambda i: body(**written_by(i), dry_run=True), owned
        ),
        Writes(OF_A_WORKSPACE, ("read", "write", "delete"), FILE, lambda i: body(**written_by(i)), sweeps=True),
    ],
    "POST /api/v2/history/rollback": [
        Reads(OF_A_WORKSPACE, FILES + MEMORY + FACT, lambda i: body(**located(i), at=LONG_AGO, dry_run=True)),
        Writes(
            OF_A_WORKSPACE, ("read", "write", "delete"), FILE, lambda i: body(**located(i), at=LONG_AGO), sweeps=True
        ),
    ],
}


FEW = ("workspace", "no credential")  # for routes that are many or slow, and look no further than the credential
SESSIONS = "SELECT count(*) FROM sessions"

ACCOUNTS = {
    "POST /api/v2/account/sign-up": Opens(
        None, lambda: body(email=f"{uuid4()}@example.com", password=PASSWORD), effect=SESSIONS, callers=FEW
    ),
    "POST /api/v2/account/sign-in": Opens(None, lambda: body(**OWNER), effect=SESSIONS, callers=FEW),
    "POST /api/v2/account/join": Opens(
        None, lambda: body(invitation_token="invite_0", password=PASSWORD), answers=(404,), callers=FEW
    ),
    "POST /api/v2/account/password": Opens(PERSON, lambda: body(current_password=PASSWORD, new_password=PASSWORD)),
    "POST /api/v2/people/list": Opens(PERSON, role="owner"),
    "POST /api/v2/people/invite": Opens(
        PERSON,
        lambda: body(email="a@example.com", role="viewer"),
        effect="SELECT count(*) FROM invitations",
        role="owner",
    ),
    "POST /api/v2/people/change": Opens(
        PERSON, lambda: body(id=str(uuid4()), role="owner"), answers=(404,), role="owner"
    ),
    "POST /api/v2/people/remove": Opens(PERSON, lambda: body(id=str(uuid4())), answers=(404,), role="owner"),
    "POST /api/v2/account/sign-out": Opens(PERSON, effect=SESSIONS),
    "GET /api/v2/account/csrf-token": Opens(PERSON),
    "POST /api/v2/account/master-key": Opens(PERSON, effect="SELECT count(*) FROM api_keys", role="owner"),
    "POST /api/v2/workspaces/create": Opens(
        ACCOUNT_WIDE, lambda: body(name=uuid4().hex), effect="SELECT count(*) FROM workspaces", role="owner"
    ),
    "POST /api/v2/workspaces/list": Reads(ACCOUNT_WIDE, ("workspace",), lambda i: body()),
    "POST /api/v2/keys/list": Reads(ANY, ("key",), lambda i: body(limit=200), verbs=ADMIN),
    "POST /api/v2/keys/create": Writes(
        ANY, ADMIN, ("key",), lambda i: body(workspace_id=i.workspace_id, **located(i), verbs=ADMIN), watch=API_KEYS
    ),
    "POST /api/v2/keys/revoke": Writes(
        ANY, ADMIN, ("key",), lambda i: body(workspace_id=i.workspace_id, key_id=i.id), watch=API_KEYS
    ),
    "POST /api/v2/workspace/usage": Opens(ANY, verbs=("read",)),
    "POST /api/v2/memory/relearn": Opens(OF_A_WORKSPACE, lambda: body(dry_run=True), ("admin", "write")),
    "POST /api/v2/workspace/policy": [
        Opens(OF_A_WORKSPACE, verbs=("read",)),
        Opens(
            PERSON,
            lambda: body(hold_unverified=True),
            effect="SELECT count(*) FROM workspaces WHERE policy ? 'hold_unverified'",
            role="owner",
        ),
    ],
}

LEAVING = {
    "POST /api/v2/workspace/export": [
        Reads(OF_A_WORKSPACE, WITH_HISTORY, lambda i: body(), sign=with_text, role="owner"),
        Reads(OF_A_WORKSPACE, PROCEDURES, lambda i: body(**subject(i.place)), owned, sign=with_text, role="owner"),
    ],
    "POST /api/v2/workspace/import": Opens(
        OF_A_WORKSPACE, lambda: {"content": "not an export"}, WRITE, answers=(400, 403, 409), role="owner"
    ),
    "POST /api/v2/subjects/erase": Writes(
        OF_A_WORKSPACE, DELETE, FILE, lambda i: body(**subject(i.place)), sweeps=True, role="owner"
    ),
}


def tool(name, user=None, /, **arguments):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return {"params": {"user": user} if user else {}, "json": call, "headers": {"Accept": "application/json"}}


def for_a_model(who, item):
    return who.credential == "key" and in_a_space(who, item)


# A tool that the key may not use fails in words, under a 200.
MCP = {
    "POST /mcp": [
        Reads(
            KEYS,
            FILE + MEMORY + FACT,
            lambda i: tool("search_memory", i.place.id, query="boat", limit=20),
            nowhere,
            without_verb=200,
        ),
        Reads(KEYS, MEMORY, lambda i: tool("list_memory", i.place.id, kind="memories"), for_a_model, without_verb=200),
        Reads(KEYS, PROCEDURES, lambda i: tool("read_procedure", id=i.id), sign=with_text, without_verb=200),
        Writes(
            KEYS,
            WRITE,
            FILE,
            lambda i: tool("append_to_memory_file", i.place.id, name=i.file_name, text="More."),
            for_a_model,
            without_verb=200,
        ),
    ]
}

FOR_WEBHOOKS = {"takes": OF_A_WORKSPACE, "verbs": ("read", "admin"), "unlimited": True, "role": "owner"}

# tests/webhooks aims these at another workspace's webhook.
WEBHOOKS = {
    "POST /api/v2/webhooks/create": Opens(
        **FOR_WEBHOOKS, request=lambda: body(url=new_address()), effect="SELECT count(*) FROM webhooks"
    ),
    "POST /api/v2/webhooks/list": Opens(**FOR_WEBHOOKS),
    **{
        f"POST /api/v2/webhooks/{action}": Opens(
            **FOR_WEBHOOKS, request=lambda: body(webhook_id=str(uuid4())), answers=(404,)
        )
        for action in ("deliveries", "pause", "resume", "delete")
    },
}

OPERATIONS = {
    "GET /metrics": Opens(KEYS, verbs=ADMIN, unlimited=True),
    "POST /api/v2/admin/replay": Opens(
        V1, body, ADMIN, "SELECT count(*) FROM replay_request", "DELETE FROM replay_request", unlimited=True
    ),
}

MEM0 = {
    "GET /mem0/v1/ping/": Opens(V1),
    "POST /mem0/v3/memories/add/": Writes(
        V1, WRITE, PLACE, lambda i: body(**subject(i.place), messages=turn()), own_partition
    ),
    "GET /mem0/v1/event/{event_id}/": Reads(V1, MEMORY, by_task, verbs=(), sign=with_task),
    "POST /mem0/v3/memories/": [
        Reads(V1, MEMORY, lambda i: body(filters=subject(i.place)), sign=with_text),
        Reads(V1, MEMORY, lambda i: body(filters={f"{i.place.type}_id": "*"}), sign=with_text),
    ],
    "POST /mem0/v3/memories/search/": [
        Reads(V1, MEMORY, lambda i: body(filters=subject(i.place), **BOAT), sign=with_text),
        Reads(V1, MEMORY, lambda i: body(filters={f"{i.place.type}_id": "*"}, **BOAT), sign=with_text),
    ],
    "GET /mem0/v1/memories/{memory_id}/": Reads(V1, MEMORY, document, sign=with_text),
    "GET /mem0/v1/memories/{memory_id}/history/": Reads(V1, MEMORY, document, sign=with_text),
    "PUT /mem0/v1/memories/{memory_id}/": [
        Writes(V1, WRITE, MEMORY, lambda i: document(i) | body(text=new_text())),
        Writes(V1, WRITE, MEMORY, lambda i: document(i) | body(metadata={"sails": new_text()})),
    ],
    "PUT /mem0/v1/batch/": Writes(
        V1, WRITE, MEMORY, lambda i: body(memories=[{"memory_id": i.id, "text": new_text()}])
    ),
    "DELETE /mem0/v1/memories/{memory_id}/": Writes(V1, DELETE, MEMORY, lambda i: document(i, delete_linked=True)),
    "DELETE /mem0/v1/batch/": Writes(V1, DELETE, MEMORY, lambda i: body(memories=[{"memory_id": i.id}])),
    "DELETE /mem0/v1/memories/": Writes(V1, DELETE, ("messages",), lambda i: query(**subject(i.place)), sweeps=True),
    "GET /mem0/v1/entities/": Counts(
        V1, (*MEMORY, "pinned memory"), lambda reply: sum(one["total_memories"] for one in reply["results"])
    ),
    "DELETE /mem0/v2/entities/{entity_type}/{name}/": [
        Writes(V1, DELETE, FILE, lambda i: {"path": (i.place.type, i.place.id)}, sweeps=True),
        Writes(V1, DELETE, ("messages",), lambda i: {"path": ("run", i.name)}, sweeps=True),
    ],
}

PUBLIC = {
    **dict.fromkeys(("GET /healthz", "GET /readyz", "GET /openapi.json"), Opens(None, callers=FEW)),
    **dict.fromkeys(("GET /setup", "GET /sign-in", "GET /sign-up"), Opens(None, answers=(200, 303), callers=FEW)),
    **dict.fromkeys(
        (
            "POST /setup",
            "POST /sign-in",
            "POST /sign-up",
            "POST /join",
        ),  # with the right password, but not from the form
        Opens(None, lambda: {"data": OWNER}, answers=(403,), callers=FEW),
    ),
    "GET /join": Opens(None, answers=(404,), callers=FEW),
    "GET /static/{name}": Opens(None, lambda: {"path": "icon.svg"}, callers=FEW),
}

TABLE = (
    MEMORY_FILES
    | DOCUMENTS
    | PATH_FILES
    | MEMORIES
    | PROCEDURE_ROUTES
    | EITHER_FILE
    | HISTORY
    | ACCOUNTS
    | LEAVING
    | MCP
    | WEBHOOKS
    | MEM0
    | OPERATIONS
    | PUBLIC
)

# The other routes of these modules and packages answer by one rule each.
BY_MODULE = {
    "fastapi_swagger.main": Opens(None, callers=FEW),
    "api.dashboard": Page(),
    "api.mem0.absent": Opens(V1, answers=(400,), callers=FEW),
    "api.path_files.absent": Opens(V1, answers=(400, 404), callers=FEW),
    "api.memory_files.unsupported": Opens(KEYS, answers=(400, 404), callers=FEW),
}
