"""A multi-tenant key, on the routes that can span partitions."""

import io
from types import SimpleNamespace

import pytest

from memfold_client import Memory, NotFoundError
from tests.timeline.support import mark, refusal


@pytest.fixture
def tenants(workerless):
    """The same user id in two partitions, and a key for both."""
    api = workerless.workspace()
    start, key = mark(), workerless.key(api.workspace, multi_tenant=True)
    ids = {name: key.put_file("a.md", f"Lives in the {name}.", "ann", partition=name)["file_id"] for name in BOTH}
    return SimpleNamespace(key=key, ids=ids, start=start)


BOTH = ["north", "south"]
LISTINGS = {
    "feed": {},
    "history/list": {"user_id": "ann", "all_partitions": True},
    "history/items": {"user_id": "ann", "all_partitions": True},
}


def live(tenants):
    return [name for name in BOTH if tenants.key.read_file("a.md", "ann", partition=name).is_success]


@pytest.mark.parametrize("route", LISTINGS)
def test_a_listing_is_held_to_the_partition_that_it_names(tenants, route):
    def partitions(**named):
        return sorted(item["partition"] for item in tenants.key.v2(route, **LISTINGS[route], **named)["items"])

    assert (partitions(), partitions(partition="north")) == (BOTH, ["north"])


@pytest.mark.parametrize("verb", ["list", "read", "diff", "blame", "restore"])
def test_an_id_is_found_only_in_the_partition_that_is_named(tenants, verb):
    for named in ({}, {"partition": "south"}):
        tenants.key.v2(f"history/{verb}", id=tenants.ids["south"], **named)
    assert refusal(tenants.key, f"history/{verb}", id=tenants.ids["south"], partition="north") == (404, "not_found")


def test_a_moved_document_shows_a_partition_only_the_versions_that_it_had(tenants):
    key = tenants.key
    doc = key.post("/v1/documents?partition=north&wait=0", content="For the north.").json()["doc_id"]
    key.post(f"/v1/documents/{doc}/move?wait=0", json={"expect_partition": "north", "to_partition": "south"})
    assert key.put(f"/v1/documents/{doc}?partition=south&wait=0", content="For the south.").is_success
    assert key.v2("history/read", id=doc, partition="north", version=1)["content"] == "For the north."
    assert refusal(key, "history/read", id=doc, partition="north", version=2) == (404, "not_found")


def test_a_rollback_is_held_to_the_partition_that_it_names(tenants):
    assert refusal(tenants.key, "history/rollback", user_id="ann", at=tenants.start) == (400, "validation_error")
    tenants.key.v2("history/rollback", user_id="ann", at=tenants.start, all_partitions=True, partition="north")
    assert live(tenants) == ["south"]


def test_the_client_holds_history_export_and_erasure_to_its_partition(workerless, tenants):
    with Memory("ann", partition="north", url=tenants.key.url, api_key=tenants.key.key) as north:
        with pytest.raises(NotFoundError):
            north.history.read(id=tenants.ids["south"])
        north.workspace.export(exported := io.BytesIO())
        assert b"in the north" in exported.getvalue() and b"south" not in exported.getvalue()
        assert north.workspace.erase_subject().erased == {"memory_file": 1}
    assert live(tenants) == ["south"]


def test_the_command_exports_one_partition(workerless, tenants):
    exported = workerless.cli("export", "--workspace", str(tenants.key.workspace), "--partition", "north").stdout
    assert "in the north" in exported and "south" not in exported


def test_a_limited_key_cannot_name_its_way_into_another_partition(workerless, tenants):
    north = workerless.key(tenants.key.workspace, partition="north")
    for route, body in {
        "subjects/erase": {"user_id": "ann"},
        "workspace/export": {},
        "history/read": {"id": tenants.ids["south"]},
    }.items():
        assert refusal(north, route, **body, partition="south") == (403, "forbidden")
    assert live(tenants) == BOTH
