"""Every kind of caller, with what the specification lets it read and change. Nothing here asks the server's rules."""

from dataclasses import dataclass
from typing import NamedTuple


class Place(NamedTuple):
    """`home` and `away` are workspaces of one account, and `foreign` is another account's."""

    workspace: str
    subject: str
    partition: str = ""

    @property
    def type(self):
        return self.subject.partition(":")[0]

    @property
    def id(self):
        return self.subject.partition(":")[2]


ANN, BOB = Place("home", "user:ann"), Place("home", "user:bob")
SCOUT, PILOT = Place("home", "agent:scout"), Place("home", "agent:pilot")
EAST, AWAY, FOREIGN = Place("home", "user:ann", "east"), Place("away", "user:ann"), Place("foreign", "user:ann")
PLACES = (ANN, BOB, SCOUT, EAST, AWAY, FOREIGN)  # pilot has only procedures, which scout's keys must not reach


class Span(NamedTuple):
    """A set of places. None stands for any."""

    workspaces: tuple = ("home",)
    subject: str | None = None
    partition: str | None = None

    def covers(self, place):
        return (
            place.workspace in self.workspaces
            and self.subject in (None, place.subject)
            and self.partition in (None, place.partition)
        )


NOTHING, HOME, ACCOUNT = Span(()), Span(), Span(("home", "away"))
ROLES = ("viewer", "reviewer", "owner")
EVERY_VERB = ("read", "write", "delete", "admin")


@dataclass(frozen=True)
class Who:
    credential: str  # a workspace's "key", the "master" key, a "person", or "void" for one that opens nothing
    reads: Span = NOTHING
    owns: Span = NOTHING  # what it changes, and whose private procedures it reads
    verbs: tuple = EVERY_VERB
    role: str | None = None  # a person's
    tries: tuple = (ANN,)  # where its requests are aimed; its replies are searched for every place's items

    @property
    def partition(self):
        """Where it works on routes that take none."""
        return self.owns.partition or ""

    def may_see(self, item):
        if item.withheld and self.role not in ("owner", "reviewer"):
            return False
        if item.kind == "workspace":
            return item.place.workspace in (ACCOUNT if self.role == "owner" else self.reads).workspaces
        if item.kind == "team procedure":
            return self.reads._replace(subject=None).covers(item.place)
        return (self.owns if item.kind in ("private procedure", "key") else self.reads).covers(item.place)

    def may_change(self, kind, place):
        return (self.credential != "master" or kind == "key") and self.owns.covers(place)


def key(span, reads=None, verbs=EVERY_VERB, *, tries):
    return Who("key", reads or span, span, verbs, tries=tries)


CALLERS = {
    "master": Who("master", ACCOUNT, ACCOUNT, ("read", "admin"), tries=(ANN, SCOUT, AWAY, FOREIGN)),
    "workspace": key(HOME, tries=(ANN, SCOUT, EAST, AWAY)),
    "agent, own": key(Span(subject="agent:scout"), tries=(ANN, SCOUT, PILOT)),
    "user, own": key(Span(subject="user:ann"), tries=(ANN, BOB, SCOUT, EAST)),
    "agent, workspace": key(Span(subject="agent:scout"), HOME, tries=(ANN, SCOUT, PILOT)),
    "user, workspace": key(Span(subject="user:bob"), HOME, tries=(ANN, BOB, SCOUT)),
    "partition": key(Span(partition="east"), tries=(ANN, EAST)),
    **{f"{verb} only": key(HOME, verbs=(verb,), tries=(ANN,)) for verb in EVERY_VERB},
    "another workspace": key(Span(("away",)), tries=(ANN, AWAY)),
    "person": Who("person", HOME, HOME, role="owner", tries=(SCOUT, BOB, EAST, AWAY, FOREIGN)),
    "reviewer": Who("person", HOME, HOME, ("read", "write", "delete"), "reviewer", (BOB, AWAY)),
    "viewer": Who("person", HOME, HOME, ("read",), "viewer", (ANN, AWAY)),
    "revoked": Who("void"),
    "expired": Who("void"),
    "no credential": Who("void"),
}
