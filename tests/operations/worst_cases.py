"""The costliest requests below the limits. Each takes a client and the share of the limit to use."""

import random
from uuid import uuid4

from api.bodies import MAX_JSON_FIELDS, MAX_JSON_VALUES
from events.domain.files.memory_files import MAX_BYTES

ROOM = 64  # bytes, for the edit


def filled(unit, share, end=""):
    return unit * (int((MAX_BYTES - ROOM) * share) // len(unit)) + end


def written_and_edited(unit, end=""):
    def case(api, share):
        name = f"{uuid4().hex}.md"
        written = api.put_file(name, filled(unit, share, end))
        edited = api.patch_file(name, op="append_section", section="New", content="- x")
        assert edited.status_code == 201, edited.text
        assert api.read_file(name, outline=True).json()["sections"] == edited.json()["sections"]
        return len(written["sections"])

    return case


def unrelated_files_compared(api, share):
    """Lines from a small stock, so that each has many places that it could be paired with."""
    name, rng = f"{uuid4().hex}.md", random.Random(1)
    for version in (None, 1):
        lines = (f"{rng.randrange(100, 1000)}\n" for _ in range(int(MAX_BYTES * share) // 4))
        api.put_file(name, "".join(lines), version=version)
    return api.read_file(f"{name}/diff").json()["diff"].startswith(f"--- {name}@v1")


def backtracking_pattern(api, share):
    name = f"{uuid4().hex}.md"
    api.put_file(name, filled("a", share, "!"))
    asked = {"entity_id": "acme", "files": [name], "pattern": "(a+)+$", "regex": True}
    return api.post("/v1/memory/files/grep", json=asked).json()["matches"]


def many_json_values(api, share):
    body = b'{"query": [' + b"[]," * (int(MAX_JSON_VALUES * share) // 2 - ROOM) + b"[]]}"
    return api.post("/api/v2/search", content=body, headers={"Content-Type": "application/json"}).status_code


def many_unknown_fields(api, share):
    message = {f"{number:x}": 0 for number in range(MAX_JSON_FIELDS)}
    messages = [message] * (int(MAX_JSON_VALUES * share) // MAX_JSON_FIELDS - 1)
    return api.post("/api/v2/memory/add", json={"mode": "chat", "user_id": "ann", "messages": messages}).status_code


# What each is, and what it returns at the limit.
CASES = {
    "One repeated heading": (written_and_edited("## " + "Same " * 10 + "\n"), (MAX_BYTES - ROOM) // 54),
    "One line of `>`": (written_and_edited(">", "\n\n # End\n"), 1),
    "Lines of `>`": (written_and_edited("> >\n", "\n # End\n"), 1),
    "One line of backticks": (written_and_edited("`", " `\n"), 0),
    "Lines of backticks": (written_and_edited(" ```\n ```\n"), 0),
    "Nested list markers": (written_and_edited("- ", "\n\n # End\n"), 1),
    "Diff of unrelated files": (unrelated_files_compared, True),
    "Grep for `(a+)+$`": (backtracking_pattern, []),
    "JSON of empty arrays": (many_json_values, 400),
    "JSON of unknown fields": (many_unknown_fields, 400),
}
