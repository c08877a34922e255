"""The kinds that this API sorts facts into."""

from collections.abc import Mapping
from typing import Literal

FactKind = Literal["people", "plan", "pref", "detail"]

# By the extractor's category.
PATH_KIND: Mapping[str, FactKind] = {
    "preference": "pref",
    "plan": "plan",
    "relationship": "people",
    "event": "detail",
    "fact": "detail",
}


def categories_of(kind: FactKind) -> list[str]:
    return [category for category in PATH_KIND if PATH_KIND[category] == kind]
