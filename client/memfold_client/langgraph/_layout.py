"""An item as a memory file: its name says where it is, its front matter holds it, and its body is what search sees.

lg.users.alice.-diet.md

---
index: body
namespace: ["users", "alice"]
key: "diet"
value: {"text": "No peanuts."}
---
#
No peanuts.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.store.base import Item, get_text_at_path

from memfold_client.errors import MemfoldError
from memfold_client.file_results import File
from memfold_client.names import MAX_NAME_CHARACTERS

Namespace = tuple[str, ...]

ROOT = "lg."
MAX_PLAIN = 36  # so that a UUID stays readable
DIGEST_CHARACTERS = 24
PLAIN = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{MAX_PLAIN - 1}}}")
DIGEST = rf"_[0-9a-f]{{{DIGEST_CHARACTERS}}}"
NAME = re.compile(rf"{re.escape(ROOT)}(?P<folder>(?:(?:{PLAIN.pattern}|{DIGEST})\.)*)-(?:{PLAIN.pattern}|{DIGEST})\.md")
MAX_PREFIX = MAX_NAME_CHARACTERS - (len("_.") + DIGEST_CHARACTERS) - (len("-.md") + MAX_PLAIN)
FRONT_MATTER = re.compile(
    r"\ufeff?---\r?\nindex: body\r?\nnamespace: (.*)\nkey: (.*)\nvalue: (.*)\n(?:ttl: ([0-9.e+-]+)\r?\n)?---"
)


def prefix_of(namespace: Namespace) -> str:
    """What the names in and beneath a namespace start with. Very long namespaces share theirs."""
    prefix = ROOT
    for label in namespace:
        longer = f"{prefix}{_spelt(label)}."
        if len(longer) > MAX_PREFIX:
            break
        prefix = longer
    return prefix


def name_of(namespace: Namespace, key: str) -> str:
    prefix = prefix_of(namespace)
    rest = namespace[prefix.count(".") - 1 :]
    return f"{prefix}{_digest(rest) + '.' if rest else ''}-{_spelt(key)}.md"


def folder_of(name: str) -> str | None:
    """The part of a name that stands for its namespace. None for a file that is no item."""
    match = NAME.fullmatch(name)
    return match["folder"] if match else None


def namespace_in(folder: str) -> Namespace | None:
    """None if it takes one of the folder's files to tell."""
    labels = tuple(folder.split(".")[:-1])
    return labels if all(map(PLAIN.fullmatch, labels)) else None


def content_of(
    namespace: Namespace, key: str, value: Mapping[str, Any], fields: Sequence[str], ttl: float | None = None
) -> str:
    stored = _json(dict(value))
    as_read = json.loads(stored)
    # An empty heading gives each text a passage of its own, and adds no word to it.
    body = "".join(f"#\n{text}\n" for field in fields for text in get_text_at_path(as_read, field) if text.strip())
    end = "---" if ttl is None else f"ttl: {float(ttl)}\n---"
    return f"---\nindex: body\nnamespace: {_json(namespace)}\nkey: {_json(key)}\nvalue: {stored}\n{end}\n{body}"


def ttl_in(content: str) -> float | None:
    """The minutes that a read gives the item anew."""
    match = FRONT_MATTER.match(content)
    return float(match[4]) if match and match[4] else None


def item_in(file: File) -> Item:
    match = FRONT_MATTER.match(file.content)
    try:
        parts = [json.loads(part) for part in match.groups()[:3]] if match else []
    except ValueError:
        parts = []
    match parts:
        case [list(labels), str(key), dict(value)] if name_of(tuple(map(str, labels)), key) == file.name:
            return Item(
                namespace=tuple(labels), key=key, value=value, created_at=file.created_at, updated_at=file.updated_at
            )
    raise MemfoldError(f"The memory file {file.name} no longer holds a store's item. Restore it, or delete it.")


def _spelt(text: str) -> str:
    return text if PLAIN.fullmatch(text) else _digest(text)


def _digest(part: str | Namespace) -> str:
    return "_" + hashlib.sha256(json.dumps(part).encode()).hexdigest()[:DIGEST_CHARACTERS]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
