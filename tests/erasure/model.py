"""Which canaries a workspace should hold, by the rules of the docs. Nothing here asks the server."""

from dataclasses import dataclass, field
from typing import NamedTuple

SOURCES = ("path_file", "note", "conversation")
OF_MESSAGES = ("statement", "reply")


class Place(NamedTuple):
    user: str
    partition: str | None


class Version(NamedTuple):
    number: int
    place: Place
    canaries: frozenset


@dataclass(eq=False)
class Item:
    """Anything that is erased as one. A `statement` is a user's words in one place, however often they were said."""

    kind: str
    id: str | None = None
    name: str | None = None
    live: bool = True
    versions: list = field(default_factory=list)
    goes_with: list = field(default_factory=list)  # it is erased when any of these is
    notes: dict = field(default_factory=dict)  # for the writes' own use

    @property
    def place(self):
        return self.versions[-1].place

    @property
    def version(self):
        return self.versions[-1].number

    @property
    def canaries(self):
        return {canary for version in self.versions for canary in version.canaries}

    def write(self, canaries, *, place=None, number=None):
        following = self.version + 1 if self.versions else 1
        self.versions.append(Version(number or following, place or self.place, frozenset(canaries)))
        return self


class Model:
    def __init__(self):
        self.items = []
        self.written = set()
        self.behind = {}  # for the canary in an uploaded file's text, the one that only the file itself has

    def add(self, kind, place, canaries, **fields):
        self.items.append(Item(kind, **fields).write(canaries, place=place))
        return self.items[-1]

    def find(self, *kinds, **fields):
        wanted = (item for item in self.items if item.kind in kinds)
        return [item for item in wanted if all(getattr(item, name) == value for name, value in fields.items())]

    def held(self, items=None):
        return {canary for item in (self.items if items is None else items) for canary in item.canaries}

    @property
    def erased(self):
        return self.written - self.held()

    def erase(self, items):
        while doomed := set(items):
            self.items = [item for item in self.items if item not in doomed]
            items = [item for item in self.items if doomed.intersection(item.goes_with)]

    def erase_scope(self, covers, kinds=None):
        """What is there goes, and what has left loses the versions up to its leaving."""
        chosen = [item for item in self.items if kinds is None or item.kind in kinds]
        for item in chosen:
            inside = [index for index, version in enumerate(item.versions) if covers(version.place)]
            if inside and not covers(item.place):
                left, kept = item.versions[: inside[-1] + 1], item.versions[inside[-1] + 1 :]
                files = {canary for version in left for canary in version.canaries} & set(self.behind.values())
                files -= kept[-1].canaries  # of those uploaded before it left, it keeps only its present one
                item.versions = [version._replace(canaries=version.canaries - files) for version in kept]
        self.erase([item for item in chosen if covers(item.place)])
