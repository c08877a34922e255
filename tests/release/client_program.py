"""A program written against the first release's client. It prints what it was told, as JSON.

Its arguments are a key to the sample, and a key to a workspace that it may write in.
"""

import asyncio
import dataclasses
import io
import json
import sys

from memfold_client import AsyncMemory, Memory, NotFoundError, VersionConflictError


def read(acme):
    ann = acme.of("ann")
    memories, procedures = list(ann.memories.list()), list(acme.procedures.list())
    return {
        "files": [acme.files.read("terms.md"), *acme.files.list(), acme.files.versions("pruned.md")],
        "text": [acme.files.diff("terms.md"), acme.files.grep("days")],
        "paths": [ann.paths.read("/hobbies/bees.md"), *ann.paths.list()],
        "memories": [[memory, ann.memories.get(memory.id), *ann.memories.versions(memory.id)] for memory in memories],
        "procedures": [
            [one, acme.procedures.get(one.procedure_id), *acme.procedures.versions(one.procedure_id)]
            for one in procedures
        ],
        "history": [*acme.history.list("pruned.md"), acme.history.blame("pruned.md"), acme.history.diff("terms.md")],
        "feed": list(ann.feed.changes()),
    }


def refusal(kind, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        return [error.status, error.code]
    raise AssertionError(f"{call} was not refused")


def write(memory):
    files, paths = memory.files, memory.paths
    first = files.write("a.md", "# A\n", create=True, author="ann")
    files.append_section("a.md", "Pets", "- Rex hides from thunder")
    files.edit("a.md", lambda text: text.replace("Rex", "Max")).wait()
    yield files.read("a.md").content, files.search("afraid of storms")[0].name
    yield refusal(VersionConflictError, files.write, "a.md", "late", expected_version=1)
    plan = memory.history.plan_rollback(first.updated_at)
    memory.history.roll_back(first.updated_at, expected_version=plan.version)
    yield plan.changes[0].diff.text, memory.history.restore("a.md", version=2).restored_version
    files.delete("a.md", hard=True)
    yield refusal(NotFoundError, files.read, "a.md")

    paths.write("/notes/trip.md", "Leave on Friday.\n")
    paths.move("/notes", "/archive")
    yield [(file.path, paths.read(file.path).text) for file in paths.list()]

    task = memory.add([{"role": "user", "content": "I am allergic to peanuts."}], session_id="s1").wait()
    [learned] = task.memory_ids
    yield task.status, "peanuts" in memory.recall("what must she not eat").context
    memory.memories.update(learned, "I am allergic to walnuts.", expected_version=1).wait()
    yield memory.memories.get(learned).content, "walnuts" in repr(memory.memories.search("nuts").hits)
    yield memory.search("allergic", kinds=["memory"]).hits[0].id == learned

    created = memory.procedures.create("deploy", "Ship when green.", visibility="team")
    created.wait()
    procedure = memory.procedures.search("deploy").hits[0].procedure.procedure_id
    memory.procedures.update(procedure, expected_version=1, content="Ship on Mondays.")
    yield memory.procedures.get(procedure).content
    memory.procedures.retire(procedure)

    yield memory.workspace.export(io.BytesIO()).items["path_file"], memory.workspace.usage().stored_bytes > 0
    memory.workspace.erase_subject()
    yield list(paths.list())


async def read_async(key):
    async with AsyncMemory("acme", api_key=key) as acme:
        return [await acme.files.read("terms.md"), [file async for file in acme.files.list()]]


def plain(value):
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.isoformat()


if __name__ == "__main__":
    sample_key, scratch_key = sys.argv[1:]
    with Memory("acme", api_key=sample_key) as sample, Memory("guest", api_key=scratch_key) as scratch:
        told = {"read": read(sample), "async": asyncio.run(read_async(sample_key)), "write": list(write(scratch))}
    print(json.dumps(told, default=plain))
