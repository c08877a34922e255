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


def test_a_fold_starts_from_a_recent_snapshot(api, server):
    stream = api.put_file("log.md", "0\n")["file_id"]
    for number in range(1, 60):
        api.patch_file("log.md", op="append", content=str(number))
    [(newest,)] = server.sql("SELECT max(seq) FROM snapshots WHERE stream = %s", (stream,))
    assert 40 < newest <= 60
    for version in (newest - 1, newest, 59):  # an old version is always folded, never cached
        assert api.read_file("log.md", version=version).json()["content"].split() == [*map(str, range(version))]
