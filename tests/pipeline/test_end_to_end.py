def test_a_write_is_projected_indexed_and_found_again_after_a_replay(deploy):
    deployment = deploy()
    deployment.start_worker()
    deployment.start_api()
    api = deployment.client()
    api.put_file("memory.md", "# Acme\n\n## Terms\n- Net 30\n\n## Food\n")
    reply = api.patch_file("memory.md", op="append_section", section="Food", content="- Bob is allergic to peanuts")
    assert api.done(reply)["degraded"] is False

    [hit] = api.search("what must he not eat")
    assert hit["memory_file"] == {
        "name": "memory.md",
        "version": 2,
        "section": "Food",
        "section_slug": "food",
    }
    assert [file["version"] for file in api.get("/v1/memory/files").json()["files"]] == [2]
    assert len(api.get("/v1/memory/files/memory.md/versions?entity_id=acme").json()["versions"]) == 2

    deployment.cli("replay")
    assert "All 1 streams are sound" in deployment.cli("verify").stdout
    assert api.search("what must he not eat") == [hit]

    api.done(api.delete("/v1/memory/files/memory.md?entity_id=acme&hard=true"))
    assert deployment.tables_holding("peanut") == []
    assert api.get("/openapi.json").status_code == 200
