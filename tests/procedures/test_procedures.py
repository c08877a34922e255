from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from projections.search.highlight import highlight
from tests.memories.support import MARKER, SECRET, code, for_review, refusal, verdict

RELEASE = {
    "name": "nightly-release",
    "description": "how we ship at night",
    "content": "Freeze at six, run the checks, ship only when green.",
    "visibility": "team",
    "reason": "first written down",
}


@pytest.fixture
def bot(server, api):
    return server.key(api.workspace, subject="agent:release-bot")


@pytest.fixture
def person(server, api):
    return server.person(api.workspace)


def write(key, route, **body):
    data = key.v2(f"procedures/{route}", **body)
    key.done(data)
    return data["procedure"]


def create(key, **fields):
    return write(key, "create", **RELEASE | fields)["procedure_id"]


def get(key, procedure):
    return key.v2("procedures/get", procedure_id=procedure)["procedure"]


def history(key, procedure, **fields):
    return key.v2("procedures/history", procedure_id=procedure, **fields)


def listed(key):
    return {item["name"] for item in key.v2("procedures/list")["items"]}


def found(key, query="freeze", **fields):
    return {hit["procedure"]["name"] for hit in key.v2("procedures/search", query=query, **fields)["hits"]}


def test_create_update_and_search(bot, api):
    reply = bot.post("/api/v2/procedures/create", json=RELEASE)
    made = reply.json()["data"]["procedure"]
    assert reply.headers["x-task-id"] == reply.json()["data"]["task_id"]
    procedure = made["procedure_id"]
    assert procedure.startswith("pr_") and made == {
        "procedure_id": procedure,
        "name": "nightly-release",
        "description": "how we ship at night",
        "kind": "procedure",
        "scope": "workspace",
        "workspaces": None,
        "origin": "agent",
        "agents_can_edit": False,
        "version": 1,
        "status": "active",
        "visibility": "team",
        "owner_agent_id": "release-bot",
        "user_id": None,
        "created_at": made["created_at"],
        "updated_at": made["created_at"],
        "content": RELEASE["content"],
        "includes": [],
        "pending_version": None,
        "verification": "unverified",
        "availability": "served",
        "workspace_id": str(api.workspace),
    }
    assert get(bot, procedure) == made | {"content": MARKER + RELEASE["content"]}

    edit = {"content": MARKER + "Freeze at seven now.", "expected_version": 1, "reason": "the freeze moved an hour"}
    assert write(bot, "update", procedure_id=procedure, **edit)["content"] == "Freeze at seven now."
    assert code(bot, "procedures/update", procedure_id=procedure, **edit) == (409, "version_conflict")
    [hit] = bot.v2("procedures/search", query="release freeze", top_k=5)["hits"]
    assert hit["excerpt"] == MARKER + "<mark>Freeze</mark> at seven now." and 0 < hit["score"] <= 1
    assert hit["procedure"]["version"] == 2 and "content" not in hit["procedure"]
    assert bot.v2("procedures/list") == {"items": [hit["procedure"]], "next_cursor": None, "withheld_count": 0}
    versions = history(bot, procedure)["items"]
    assert [(one["version"], one["reason"], one["content"]) for one in versions] == [
        (2, "the freeze moved an hour", MARKER + "Freeze at seven now."),
        (1, "first written down", MARKER + RELEASE["content"]),
    ]
    assert all(one["written_by"] for one in versions)


def test_parallel_updates_each_get_a_version_and_history_pages(bot):
    procedure = create(bot)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda n: write(bot, "update", procedure_id=procedure, content=f"Step {n}."), range(6)))
    first = history(bot, procedure, limit=4)
    second = history(bot, procedure, limit=4, cursor=first["next_cursor"])
    versions = first["items"] + second["items"]
    assert [one["version"] for one in versions] == [7, 6, 5, 4, 3, 2, 1] and second["next_cursor"] is None
    assert len({one["content"] for one in versions}) == 7


def test_the_approved_version_is_served_everywhere_while_a_newer_one_waits(bot, person):
    procedure = create(bot)
    verdict(person, "approve", procedure)
    edit = {"name": "zebra-release", "description": "zebra", "content": "Freeze the zebra.", "reason": "zebra"}
    written = write(bot, "update", procedure_id=procedure, expected_version=1, **edit)
    assert written == get(bot, procedure)
    assert (written["version"], written["pending_version"], written["content"]) == (1, 2, RELEASE["content"])

    searches = [bot.v2(route, query="freeze zebra") for route in ("procedures/search", "search")]
    reads = [written, history(bot, procedure), bot.v2("procedures/list"), *searches]
    assert "zebra" not in str(reads) and MARKER not in str(reads) and found(bot, "zebra", method="lexical") == set()
    assert searches[0]["hits"][0]["excerpt"].startswith("<mark>Freeze</mark> at six")
    assert (searches[0]["hits"][0]["procedure"]["pending_version"], searches[1]["hits"][0]["version"]) == (2, 1)

    _, conflict = refusal(bot, "procedures/update", procedure_id=procedure, content="No.", expected_version=1)
    assert (conflict["code"], conflict["current_version"]) == ("version_conflict", 2)
    write(bot, "update", procedure_id=procedure, content="Thaw the zebra.", expected_version=2)
    [item] = for_review(person)
    assert (item["state"], item["version"], item["content"]) == ("pending", 3, "Thaw the zebra.")
    assert (item["procedure"]["name"], item["approved"]["content"]) == ("zebra-release", RELEASE["content"])

    assert code(person, "review/approve", id=procedure, version=2) == (409, "version_conflict")
    verdict(person, "approve", procedure, 3)
    now = get(bot, procedure)
    assert (now["version"], now["pending_version"], now["content"]) == (3, None, "Thaw the zebra.")
    assert found(bot, "zebra", method="lexical") == {"zebra-release"}


def test_a_rejected_version_is_left_out_and_not_built_upon(bot, person):
    procedure = create(bot)
    verdict(person, "approve", procedure)
    write(bot, "update", procedure_id=procedure, content="Skip the checks.")
    assert verdict(person, "reject", procedure, 2)["approved"]["version"] == 1
    write(bot, "update", procedure_id=procedure, description="shipping", expected_version=2)
    verdict(person, "approve", procedure, 3)
    assert [(one["version"], one["content"]) for one in history(bot, procedure)["items"]] == [
        (3, RELEASE["content"]),
        (1, RELEASE["content"]),
    ]
    assert write(bot, "create", name="again", content="skip the checks")["availability"] == "withheld"


def test_taking_an_approval_back_does_not_serve_the_pending_version(bot, person):
    procedure = create(bot)
    verdict(person, "approve", procedure)
    write(bot, "update", procedure_id=procedure, content="Freeze at seven.")
    assert verdict(person, "reject", procedure, 1)["state"] == "flagged"
    assert code(bot, "procedures/get", procedure_id=procedure) == (404, "not_found") and found(bot) == set()


@pytest.mark.parametrize("field", ["name", "description", "content", "reason"])
def test_a_flagged_procedure_is_only_counted(bot, person, field):
    procedure = create(bot, **{field: SECRET})
    assert bot.v2("procedures/list") == {"items": [], "next_cursor": None, "withheld_count": 1}
    assert bot.v2("procedures/search", query="freeze") == {"hits": [], "withheld_count": 1}
    for route in ("get", "history", "retire"):
        assert code(bot, f"procedures/{route}", procedure_id=procedure) == (404, "not_found")

    echoed = write(bot, "update", procedure_id=procedure, includes=[])
    assert [echoed[name] for name in ("name", "description", "content", "availability")] == ["", "", "", "withheld"]
    write(bot, "update", procedure_id=procedure, **RELEASE)
    assert listed(bot) == set()
    verdict(person, "approve", procedure, 3)
    assert [one["version"] for one in history(bot, procedure)["items"]] == [3]


SHARED = {"bot-team", "rival-team", "ann", "nobody"}
ALL = SHARED | {"bot-private", "rival-private"}


@pytest.mark.parametrize(
    ("limits", "reads", "changes"),
    [
        ({}, ALL, ALL),
        ({"subject": "agent:bot"}, SHARED | {"bot-private"}, {"bot-team", "bot-private"}),
        ({"subject": "agent:bot", "reads_workspace": True}, SHARED | {"bot-private"}, {"bot-team", "bot-private"}),
        ({"subject": "user:ann"}, SHARED, {"ann"}),
        ({"subject": "user:ann", "reads_workspace": True}, SHARED, {"ann"}),
        ({"subject": "user:bot"}, SHARED, set()),
        ({"partition": "eu"}, set(), set()),
    ],
)
def test_each_kind_of_key_reads_and_changes_its_share(api, server, limits, reads, changes):
    ids = {"nobody": create(api, name="nobody")}
    ids["ann"] = create(server.key(api.workspace, subject="user:ann"), name="ann")
    for agent in ("bot", "rival"):
        owner = server.key(api.workspace, subject=f"agent:{agent}")
        for visibility in ("team", "private"):
            name = f"{agent}-{visibility}"
            ids[name] = create(owner, name=name, visibility=visibility)
    create(owner, content=SECRET, visibility="private")

    key = server.key(api.workspace, **limits)
    assert listed(key) == found(key) == {hit["name"] for hit in key.v2("search", query="freeze")["hits"]} == reads
    assert key.v2("procedures/list")["withheld_count"] == (reads == ALL)
    for route, body, allowed in (
        ("get", {}, reads),
        ("history", {}, changes),
        ("update", {"content": "Thaw.", "expected_version": 1}, changes),
        ("retire", {}, changes),
    ):
        unknown = refusal(key, f"procedures/{route}", procedure_id=f"pr_{uuid4()}", **body)
        assert unknown[0] == 404 and refusal(key, f"procedures/{route}", procedure_id="x", **body) == unknown
        for name, procedure in ids.items():
            if name in allowed:
                key.v2(f"procedures/{route}", procedure_id=procedure, **body)
            else:
                assert refusal(key, f"procedures/{route}", procedure_id=procedure, **body) == unknown
    assert listed(api) == ALL - changes


def test_only_an_agents_procedure_is_private_and_going_private_applies_at_once(api, bot, person, server):
    ann = server.key(api.workspace, subject="user:ann")
    for key in (api, ann):
        status, error = refusal(key, "procedures/create", name="mine", content="Steps.")
        assert (status, error["code"]) == (400, "validation_error") and '"team"' in error["message"]
    hers = create(ann, name="hers")
    assert (get(api, hers)["user_id"], get(api, hers)["owner_agent_id"]) == ("ann", None)
    assert code(ann, "procedures/update", procedure_id=hers, visibility="private") == (400, "validation_error")
    assert write(bot, "create", name="mine", content="Steps.")["visibility"] == "private"

    procedure = create(bot)
    verdict(person, "approve", procedure)
    moved = bot.v2("procedures/update", procedure_id=procedure, visibility="private")["procedure"]
    assert (moved["visibility"], moved["pending_version"]) == ("private", 2)
    assert listed(ann) == found(ann) == {"hers"}
    assert code(ann, "procedures/get", procedure_id=procedure) == (404, "not_found")
    write(api, "update", procedure_id=procedure, visibility="team")
    assert found(ann) == {"hers", "nightly-release"}


def test_includes_name_only_what_the_writer_and_the_reader_can_see(api, bot, server):
    rival = server.key(api.workspace, subject="agent:rival")
    theirs, mine, shared = create(rival, visibility="private"), create(bot, visibility="private"), create(rival)
    wrong = refusal(bot, "procedures/create", **RELEASE, includes=[f"pr_{uuid4()}"])
    assert wrong[0] == 400 and refusal(bot, "procedures/create", **RELEASE, includes=[theirs]) == wrong
    assert code(bot, "procedures/create", **RELEASE, includes=["x"]) == (400, "validation_error")
    procedure = create(bot, includes=[mine, shared, mine])
    assert write(bot, "update", procedure_id=procedure, content="Thaw.")["includes"] == [mine, shared]
    assert get(rival, procedure)["includes"] == [shared]
    assert code(bot, "procedures/update", procedure_id=procedure, includes=[procedure]) == (400, "validation_error")


def test_retiring_is_one_way_and_keeps_the_text(bot):
    procedure = create(bot)
    assert bot.v2("procedures/retire", procedure_id=procedure)["procedure"]["status"] == "retired"
    assert listed(bot) == found(bot) == set()
    assert write(bot, "retire", procedure_id=procedure) == get(bot, procedure)
    assert (
        get(bot, procedure)["content"] == history(bot, procedure)["items"][0]["content"] == MARKER + RELEASE["content"]
    )
    assert code(bot, "procedures/update", procedure_id=procedure, content="Back.") == (409, "procedure_retired")
    assert create(bot) != procedure


def test_verbs_and_limits_hold(api, bot, server):
    procedure = create(bot)
    reader, writer = server.key(api.workspace, ["read"]), server.key(api.workspace, ["write"])
    assert code(reader, "procedures/create", **RELEASE) == (403, "forbidden")
    assert code(reader, "procedures/retire", procedure_id=procedure) == code(writer, "procedures/list")
    assert write(writer, "update", procedure_id=procedure, name="renamed")["content"] == ""
    for change in ({}, {"content": "x" * 100_001}, {"content": MARKER}, {"name": "a\0"}, {"status": "active"}):
        assert code(bot, "procedures/update", procedure_id=procedure, **change) == (400, "validation_error")
    assert get(bot, procedure)["version"] == 2


@pytest.mark.parametrize(
    ("texts", "query", "excerpt"),
    [
        (["Run <b>checks</b> & go"], "checking", "Run &lt;b&gt;<mark>checks</mark>&lt;/b&gt; &amp; go"),
        (["a < b, lt & amp"], "lt", "a &lt; b, <mark>lt</mark> &amp; amp"),
        (["Steps.", "Ship at the Café"], "cafe", "Ship at the <mark>Café</mark>"),
        (["今天玩成语接龙游戏"], "成语接龙", "今天玩<mark>成语接龙</mark>游戏"),
        (["<Steps>", "Other."], "zebra", "&lt;Steps&gt;"),
        (["x " * 500 + "zebra" + " y" * 500], "zebra", f"…{'x ' * 30}<mark>zebra</mark>{' y' * 117} …"),
    ],
)
def test_an_excerpt_is_escaped_around_its_marks(texts, query, excerpt):
    assert highlight(texts, query) == excerpt
