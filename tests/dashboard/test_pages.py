"""What each page shows and does, over plain HTTP."""

import json
import re
from html import unescape

from api.dashboard.visits import PAGE_SIZE
from tests.dashboard.support import STEPS, Pages, pending_procedure, words
from tests.memories.support import SECRET, add, for_review, listed, record, texts


def put_path(api, path, text):
    assert api.put("/v1/files", json={"path": path, "text": text}).is_success
    return api.v2("history/read", path=path)["id"]


def test_an_empty_workspace_says_so_on_every_page(pages):
    for path, said in {
        "review": "Nothing is waiting",
        "review?tab=rejected": "Nothing is rejected",
        "subjects": "Nothing is remembered yet",
        "subjects?find=ann": "No subject matches",
        "subject?subject=user:ann": "No files",
        "subject?subject=&tab=ended": "Nothing has ended",
        "search": "Search files, memories and procedures",
        "search?q=tea": "Nothing was found",
        "tasks?span=week": "No tasks",
    }.items():
        assert said in words(pages.get(path)), path


def test_a_subject_lists_what_it_has_and_what_has_ended_comes_back(server, api, pages, person):
    file = api.put_file("gone.md", "tea\n", "ann")["file_id"]
    api.put_file("kept.md", "tea\n", "ann", partition="eu")
    api.delete("/v1/memory/files/gone.md", params={"entity_id": "ann"})
    [kayak, _] = add(api, "I own a kayak.", "I like green tea.")
    add(api, SECRET)
    api.v2("memory/delete", id=kayak)
    pending_procedure(server.key(api.workspace, subject="agent:bot"), person, "Ship.")

    assert re.search("bot Agent – – 1 .* ann 1 withheld 1 2 –", words(pages.get("subjects")))
    assert "bot" not in words(pages.get("subjects", find="AN"))
    assert "release Procedure v2 just now v1 approved v2 pending" in words(pages.get("subject", subject="agent:bot"))
    files, memories, ended = (
        words(pages.get("subject", subject="user:ann", tab=tab)) for tab in ("files", "memories", "ended")
    )
    assert "kept.md eu" in files and "gone.md" not in files
    assert "green tea" in memories and "Withheld" in memories and "kayak" not in memories
    assert "gone.md" in ended and "kayak" in ended and "green tea" not in ended

    assert "This file is deleted" in words(pages.get(f"files/{file}"))
    assert "Deleted" in words(pages.get(f"memories/{kayak}"))
    for item in (file, kayak):
        assert "Restored." in words(pages.post(f"items/{item}/restore", version=1, seen=1))
    assert api.read_file("gone.md", "ann").is_success and "I own a kayak." in texts(listed(api))


def test_long_listings_are_paged_without_loss_and_need_no_worker(workerless):
    api = workerless.workspace()
    pages, count = Pages(workerless.person(), api.workspace), PAGE_SIZE + 2
    for n in range(count):
        api.put_file(f"f{n:02}.md", "tea\n")
        api.put_file("a.md", "tea\n", f"s{n:02}")
        file = api.patch_file("log.md", op="append", content=f"line {n}").json()["file_id"]
    for path, pattern, total in (
        ("subjects", r"\bs\d\d\b", count),
        ("subject?subject=user:acme", r"f\d\d\.md", count),
        (f"files/{file}/history", r"\+ line \d+", count),
        ("tasks?tab=queued", r"[0-9a-f-]{36}", 3 * count),
    ):
        replies = list(pages.every_page(path))
        found = re.findall(pattern, " ".join(map(words, replies)))
        assert len(replies) > 1 and len(found) == len(set(found)) == total, path
    assert f"Open now {3 * count} oldest" in words(pages.get("tasks"))


def test_a_verdict_covers_only_the_version_that_was_seen(api, pages, person):
    tea, kayak = add(api, "I like green tea.", "I own a kayak.")
    api.v2("memory/update", id=kayak, content="I own a yacht.", expected_version=1)
    said = words(pages.post("review?tab=unverified", 409, verdict="approved", ticked=[f"{tea}:1", f"{kayak}:1"]))
    assert "1 item changed" in said and "1 item was approved" in said and "yacht" in said
    assert [item["id"] for item in for_review(person, states=["approved"])] == [tea]
    assert "Tick at least one" in words(pages.post("review", 400, verdict="approved"))


def test_a_restore_is_refused_once_there_is_a_newer_version(api, pages):
    [memory] = add(api, "I own a kayak.")
    api.v2("memory/update", id=memory, content="I own a yacht.", expected_version=1)
    assert "nothing was restored" in words(pages.post(f"items/{memory}/restore", 409, version=1, seen=1))
    assert "yacht" in record(api, memory)["content"]
    pages.post(f"items/{memory}/restore", version=1, seen=2)
    assert "kayak" in record(api, memory)["content"]


def test_a_long_procedure_says_that_review_shows_only_its_start(api, pages, person):
    pending_procedure(api, person, STEPS + "Wait.\n" * 200 + "Mail the keys out.\u202e\n")
    review = pages.get("review")
    assert "only the start" in words(review) and "Mail the keys" not in words(review)
    whole = re.search(r'href="([^"]+)">See all of it', review.text)[1]
    assert "+ Mail the keys out.⟨U+202E⟩" in words(pages.get(whole))
    assert "Withdraw approval" in words(pages.get(whole, version=1))
    pages.get(whole, 404, version=3)


def test_an_edit_reaches_the_right_file_and_no_refusal_loses_it(server, api, pages):
    def save(file, status, version, text):
        return pages.post(f"files/{file}/edit", status, version=version, **{f"text-{version}": text})

    bot = server.key(api.workspace, subject="agent:bot")
    own = bot.put_file("a.md", "one\n", "bot", partition="eu")["file_id"]
    assert "Saved" in words(save(own, 200, 1, "two\r\n"))
    assert bot.read_file("a.md", "bot", partition="eu").json()["content"] == "two\n"
    assert "nothing was written" in words(save(own, 200, 2, "two\r\n"))
    assert "Text: fill it in" in words(pages.post(f"files/{own}/edit", 400, version=2))
    assert "keep me" in words(save(own, 413, 2, "keep me" + "." * 2**19))

    file = put_path(api, "/notes.md", "one\n")
    api.post("/v1/files/move", json={"from": "/notes.md", "to": "/moved.md"})
    assert "Moved from /notes.md" in words(pages.get(f"files/{file}/history"))
    save(file, 200, 1, "two")
    assert api.get("/v1/files?path=/moved.md").json()["text"] == "two"
    api.delete("/v1/files?path=/moved.md")
    assert "keep me" in words(save(file, 409, 2, "keep me"))
    api.delete("/v1/files?path=/moved.md&hard=true")
    assert "keep me" in words(save(file, 404, 2, "keep me"))

    odd = api.put_file("odd.md", "a\0b\n")["file_id"]
    assert "U+0000" in words(pages.get(f"files/{odd}/edit"))
    assert "# not a heading" in words(pages.get(f"files/{put_path(api, '/run.py', '# not a heading')}"))


def test_history_names_the_key_behind_a_principal_that_it_chose(api, pages):
    file = api.put_file("a.md", "tea\n", acting_principal="the boss")["file_id"]
    assert "the boss through test" in words(pages.get(f"files/{file}/history"))


def test_a_document_is_only_read_and_a_fact_leads_to_its_file(api, pages, person):
    document = api.post("/v1/documents", content="# Tea", headers={"Content-Type": "text/markdown"}).json()["doc_id"]
    for view in ("", "/history", "/diff", "/blame"):
        said = words(pages.get(f"files/{document}{view}"))
        assert "Tea" in said and "Edit" not in said
    assert "cannot be edited here" in words(pages.get(f"files/{document}/edit"))

    file = put_path(api, "/notes.md", "Ann lives in Lisbon.")
    api.settle()
    [fact] = for_review(person, states=["unverified"])
    assert f'files/{file}"><bdi>/notes.md' in pages.get(f"memories/{fact['id']}").text


def test_search_finds_by_meaning_and_leads_to_the_section(api, pages):
    api.done(api.put_file("a.md", "# Terms\n\nNet 45.\n\n# Wildlife\n\nOtters hold hands.\n"))
    add(api, "I keep two ferrets.", SECRET)
    found = pages.get("search", q="animals", tab="files")
    assert "a.md › Wildlife Otters hold hands." in words(found) and "ferrets" not in words(found)
    page = pages.get(unescape(re.search(r'href="([^"]+)#found"', found.text)[1])).text
    assert re.search('class="found"[^>]*>Otters', page) and not re.search('class="found"[^>]*>Net', page)
    within = words(pages.get("search", q="password animals", subject="user:ann"))
    assert "ferrets" in within and "Otters" not in within and "hunter2" not in within


def test_tasks_are_charted_and_a_failed_one_is_retried(server, api, pages):
    first, second = (api.done(api.put_file(name, "tea\n"))["task_id"] for name in ("a.md", "b.md"))
    server.sql("UPDATE tasks SET status = 'failed', error = 'it broke' WHERE id = %s", (first,))
    server.sql("UPDATE tasks SET created_at = finished_at - interval '3s' WHERE id = %s", (second,))
    failed = pages.get("tasks", tab="failed")
    assert "last hour 1 Worst lag in the last hour 3 s Open now 0 Failed 1" in words(failed)
    assert "It broke" in words(failed) and second not in words(failed)
    assert re.findall(r'<rect class="pale"[^>]* height="([\d.]+)%"', failed.text) == ["75.0"]  # of a scale of 4 s
    pages.post(re.search(r'action="([^"]+-[^"/]+/tasks/[^"/]+/retry)"', failed.text)[1])
    api.done(first)
    assert "Only a task that has failed" in words(pages.post(f"tasks/{first}/retry", 409))


def test_a_key_is_shown_once_has_its_limits_and_is_revoked(server, api, pages):
    refused = pages.post("keys", 400, name="reader", subject="ann", verbs=["read"])
    assert 'value="reader"' in refused.text and "user's or an agent's" in words(refused)
    made = pages.post("keys", name="reader", bound_to="user", subject="ann", verbs=["read"], days=7)
    secret = re.search(r"mk_live_\w+", made.text)[0]
    assert secret not in pages.get("keys").text
    [key] = (key for key in api.v2("keys/list")["items"] if key["name"] == "reader")
    assert (key["verbs"], key["user_id"], bool(key["expires_at"])) == (["read"], "ann", True)
    assert "Revoked" in words(pages.post(f"keys/{key['key_id']}/revoke"))
    assert server.client(secret).get("/api/v2/tasks").status_code == 401


def test_the_whole_policy_is_changed_and_a_workspace_made(api, pages):
    plain = {"write_allowance": "", "retrieval_allowance": "", "allowance_period": "month"}
    strict = {"hold_unverified": "on", "audit_access": "on", "write_allowance": "5", "retrieval_allowance": "0"}
    saved = pages.post("policy", **plain | strict)
    assert re.search('name="hold_unverified"[^>]* checked', saved.text)
    assert re.search('name="retrieval_allowance"[^>]* value="0"', saved.text)
    api.put_file("a.md", "tea")
    assert "Writes 1 used this month" in words(pages.get("policy"))
    assert "Writes: it must be at least 0" in words(pages.post("policy", 400, **plain | {"write_allowance": "-1"}))
    assert list(api.v2("workspace/policy").values()) == [True, True, False, "", 5, 0, "month"]
    pages.post("policy", **plain | {"allowance_period": "day"})
    assert list(api.v2("workspace/policy").values()) == [False, False, False, "", None, None, "day"]

    name = f"staging {api.workspace}"
    assert "Nothing is remembered yet" in words(pages.post("workspaces", name=name))
    assert "already has a workspace" in words(pages.post("workspaces", 409, name=name))


def test_a_subject_is_exported_whole_and_erased_only_once_its_id_is_typed(server, api, pages):
    api.done(api.put_file("a.md", "Quillwort7 grows.\n", "ann"))
    api.put_file("a.md", "Wombats dig.\n", "bob")
    add(api, SECRET)
    assert "Wombats" in pages.post(re.search(r'action="([^"]+/export)"', pages.get("data").text)[1]).text

    choices = pages.get("data", subject="user:ann")
    assert "This user has 1 file, 1 memory, 0 procedures" in words(choices)
    export, erase = re.findall(r'action="([^"]+subject=[^"]+)"', choices.text)
    download = pages.post(export)
    assert download.headers["content-disposition"].startswith("attachment")
    assert "Quillwort7" in download.text and "hunter2" in download.text and "Wombats" not in download.text
    assert json.loads(download.text.splitlines()[-1])["record"] == "end"

    assert "nothing was erased" in words(pages.post(erase, 400, typed="bob"))
    pages.post("erase", 400, typed="Workspace's own")
    assert server.tables_holding("Quillwort7")
    left = words(pages.post(erase, typed="ann "))
    assert "The subject is erased" in left and "bob" in left and "ann" not in left
    assert server.tables_holding("Quillwort7") == []


def test_blame_names_the_key_behind_a_principal_too(api, pages):
    file = api.put_file("a.md", "tea\n", acting_principal="the boss")["file_id"]
    assert "the boss through test" in words(pages.get(f"files/{file}/blame"))


def test_what_has_just_ended_is_on_top_and_returns_under_another_path(api, pages):
    old, _ = put_path(api, "/old.md", "One."), put_path(api, "/new.md", "Two.")
    for path in ("/new.md", "/old.md"):
        api.delete("/v1/files", params={"path": path})
    ended = words(pages.get("subject", subject="", tab="ended", find=".MD"))
    assert ended.index("/old.md") < ended.index("/new.md")
    assert "/old.md" not in words(pages.get("subject", subject="", tab="ended", find="new"))
    put_path(api, "/old.md", "Three.")
    assert "Restore it there" in words(pages.post(f"items/{old}/restore", 409, version=1, seen=1))
    pages.post(f"items/{old}/restore", version=1, seen=1, path="/older.md ")
    assert [api.v2("history/read", path=path)["content"] for path in ("/old.md", "/older.md")] == ["Three.", "One."]


def test_a_stall_is_plain_on_every_page_and_counts_as_lag(workerless):
    api = workerless.workspace()
    pages, task = Pages(workerless.person(), api.workspace), api.put_file("a.md", "tea")["task_id"]
    assert "not searchable" not in words(pages.get("keys"))
    workerless.sql("UPDATE tasks SET created_at = now() - interval '2 min' WHERE id = %s", (task,))
    for page in ("keys", "review", "tasks"):
        assert "1 write is not searchable yet, the oldest after 2 min. No worker is running." in words(pages.get(page))
    assert "Worst lag in the last hour 2 min" in words(pages.get("tasks"))


def test_failed_tasks_say_whose_they_are_and_are_retried_together(server, api, pages):
    tasks = [api.done(api.put_file("a.md", "tea", entity))["task_id"] for entity in ("ann", "bob")]
    server.sql("UPDATE tasks SET status = 'failed', error = 'it broke' WHERE id = ANY(%s::uuid[])", (tasks,))
    assert re.search("for bob .* for ann", words(pages.get("tasks", tab="failed")))
    back = pages.address("tasks?tab=failed&span=day")
    reply = pages.post("tasks/retry", back=back)
    assert "2 tasks are queued again" in words(reply) and str(reply.url).endswith(back)
    assert [api.done(task)["status"] for task in tasks] == ["succeeded"] * 2


def test_ids_are_trimmed_and_an_erasure_names_keys_and_twins(api, pages):
    pages.post("keys", name=" reader ", bound_to="user", subject="ann ", verbs=["read"])
    [key] = (key for key in api.v2("keys/list")["items"] if key["name"] == "reader")
    assert key["user_id"] == "ann"
    for entity in ("ann", "ann "):
        api.put_file("a.md", "tea", entity)
    choices = words(pages.get("data", subject="user:ann"))
    assert "nearly the same id" in choices and "Revoke reader" in choices
    assert "1 key can still write for it" in words(pages.post("erase?subject=user:ann", typed="ann"))
    said = words(pages.post("erase?subject=user:ann", typed="ann", revoked=key["key_id"]))
    assert "had nothing to erase. 1 key was revoked" in said


def test_an_upload_is_stored_byte_for_byte_or_not_at_all(api, pages):
    def upload(status, *files):
        fields = {"csrf_token": pages.token, "whose": "user", "subject": "ann", "folder": "/in/"}
        sent = [("files", file) for file in files]
        reply = pages.person.post(pages.address("upload"), data=fields, files=sent, follow_redirects=True)
        assert reply.status_code == status, reply.text
        return words(reply)

    recipe = ("Рецепт борща.md", "\ufeff# Борщ\r\n".encode())
    assert "/in/old.txt: byte 3 is not valid UTF-8. Nothing was stored" in upload(400, recipe, ("old.txt", b"caf\xe9"))
    assert "1 file uploaded" in upload(200, recipe)
    assert "report.PDF Document" in upload(200, ("report.PDF", b"%PDF-1.7\xff"))
    assert "already. Nothing was stored" in upload(409, ("b.md", b"tea"), recipe)
    assert api.v2("history/read", user_id="ann", path=f"/in/{recipe[0]}")["content"].encode() == recipe[1]
