"""What it takes to bring back an old version or a deleted item. It is always a new event."""

from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from events.domain.access import Caller
from events.domain.files.model import File, Moved, Restored, Undeleted, Written
from events.domain.files.rules import change
from events.domain.memories.events import Revived, Superseded
from events.domain.memories.model import Memory
from events.domain.memories.rules import Namesake, revised
from events.domain.model import Event, Kind, Place
from events.domain.review import Scrutiny, check_version
from events.errors import AlreadyExists, Conflict
from events.text.splice import Splice


@dataclass(frozen=True, kw_only=True)
class Restore:
    """Make the item live, with the text that it had then."""

    kind: Kind
    then: Any
    expected_version: int | None = None
    name_taken: bool = False  # another file is where a deleted one was
    elsewhere: Place | None = None  # where a deleted file returns instead
    namesake: Namesake | None = None  # of a memory's text then
    scrutiny: Scrutiny = field(default_factory=Scrutiny)


def decide(now: File | Memory, command: Restore, caller: Caller) -> list[Event]:
    check_version(command.expected_version, now.version)
    then = command.then
    if now.live and now.content == then.content:
        return []
    if isinstance(now, File):
        if command.name_taken:
            taken = (command.elsewhere or now.place).name
            raise AlreadyExists(f"Another file is now at {taken}. Move or delete it, or restore this one elsewhere.")
        move = [Moved(place=command.elsewhere)] if command.elsewhere else []
        return [*move, Undeleted() if now.content == then.content else restored(now, then)]
    if not now.live and command.namesake and command.namesake.is_another and not command.namesake.trust.withheld:
        return []  # it was learned again, and that one is served
    if command.kind is Kind.FACT and not now.supports:
        raise Conflict("No source says this any more, and a fact is served only while one does. Restore its source.")
    name, rewording = reworded(now, then, command.namesake, command.scrutiny, caller)
    return rewording if now.live else [Revived(name=name), *rewording]


def displaces(stream: UUID, successor: Memory, caller: Caller) -> list[Event]:
    """What becomes of the memory that stands in the place of a superseded one, when that returns."""
    if not successor.live or successor.withheld:
        return []
    if successor.trust.verification == "approved" and not caller.is_person:
        raise Conflict("An approved memory has taken its place. Only a person can restore it.")
    return [Superseded(by=stream)]


def restored(file: File, then: File, attributes: dict[str, Any] | None = None) -> Written:
    fields = change(file.content, Splice.between(file.content, then.content))
    if not then.version:  # an undo's mixture of several
        return Written(**fields, attributes=attributes)
    return Restored(**fields, op="restore", from_version=then.version, attributes=attributes)


def reworded(
    memory: Memory, then: Memory, namesake: Namesake | None, scrutiny: Scrutiny, caller: Caller
) -> tuple[str, list[Event]]:
    """The name for a memory that returns or takes an old text, and the new version if it needs one.

    A key's restore is judged as its edit would be. A person's brings the text back with the verdict it had.
    """
    verdict = (memory.revision_of(then.version) or then).trust
    same_text = memory.content == then.content
    with_verdict = caller.is_person and not same_text
    update = revised(replace(memory, trust=verdict) if with_verdict else memory, then.content, namesake, scrutiny)
    if with_verdict and verdict.verification == "approved":
        update = replace(update, trust=verdict)
    unchanged = same_text and (caller.is_person or update.trust == memory.trust)
    return update.name, [] if unchanged else [update]
