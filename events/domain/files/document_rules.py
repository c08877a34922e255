"""What a command does to a document, and to the facts extracted from it. Each fact is a document itself."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import assert_never
from uuid import UUID

from events.domain.access import Caller, Verb
from events.domain.decisions import Decision
from events.domain.files.documents import MAX_BYTES, Submission
from events.domain.files.memory_files import doc_id
from events.domain.files.model import EXTRACTED_FROM, Deleted, File, Moved, Undeleted, Uploaded, UploadRefused, Written
from events.domain.files.rules import Convert, Put
from events.domain.model import DEFAULT_PARTITION, Event, Kind
from events.errors import Busy, Conflict, NotFound, NotText, TooLarge, UseMemoryRoutes

MAX_FACTS = 1000  # of one document
NO_SUCH_DOCUMENT = "There is no such document."

Facts = Mapping[str, tuple[str, ...]]  # what each of a text's statements says, by the statement's digest


def current_id(kind: Kind, stream: UUID, file: File) -> UUID:
    return doc_id(stream, file.version) if kind is Kind.MEMORY_FILE else stream


def extracted_at(part: str) -> int:
    """The version of its document that a fact came from."""
    return int(part.partition(":")[0])


@dataclass(frozen=True, kw_only=True)
class Family:
    """The document that an id names, or the memory file of which it names a version."""

    id: UUID
    kind: Kind
    stream: UUID
    file: File
    extracted: Mapping[UUID, File] = field(default_factory=dict)  # its facts, live or not
    changed_with_it: Collection[UUID] = ()  # those whose last change was part of its own

    @property
    def facts(self) -> dict[UUID, File]:
        """Those that still have its entity and partition."""
        beside = replace(self.file.place, name="")
        return {stream: fact for stream, fact in self.extracted.items() if fact.place == beside}

    @property
    def present_facts(self) -> list[UUID]:
        """Only these follow it elsewhere. What an earlier text taught stays with those whose text that was."""
        version = self.file.version
        return [
            stream
            for stream, fact in self.facts.items()
            if all(extracted_at(one.part) == version for one in fact.links)
        ]

    @property
    def is_active(self) -> bool:
        return self.file.live and current_id(self.kind, self.stream, self.file) == self.id

    def require_active(self) -> None:
        if not self.is_active:
            raise NotFound(NO_SUCH_DOCUMENT)

    def require_plain(self) -> None:
        if self.kind is Kind.MEMORY_FILE:
            raise UseMemoryRoutes("This document is a version of a memory file. Change it at /v1/memory/files.")

    def require_converted(self) -> None:
        if self.file.upload:
            raise Conflict("The document's file is still being converted. Wait for its job to end.")

    def require_source(self) -> None:
        self.require_active()
        self.require_converted()
        if self.file.links:  # erasure follows one link, so a chain of them must not form
            raise Conflict("This document is itself an extracted fact.")


@dataclass(frozen=True)
class Update:
    """Replace the text and what is said about it. A new text retires the facts of the old one."""

    submission: Submission
    text: bytes | None = None  # of its file, once `NeedsText` has asked for it


class NeedsText(Exception):
    """An update cannot leave its file to a worker if it also gives the document to another subject.

    The old text must not be served to that subject meanwhile, nor the new file lie in the old subject's history.
    """

    def __init__(self, content_type: str) -> None:
        self.content_type = content_type


@dataclass(frozen=True)
class Move:
    partition: str | None


@dataclass(frozen=True)
class Delete:
    pass


@dataclass(frozen=True)
class Undelete:
    """It comes back with the facts that its deletion took."""


@dataclass(frozen=True)
class SetFacts:
    """Make these its live facts, keeping those it has already."""

    facts: Facts
    version: int  # the one that they were extracted from
    new_ids: Iterator[UUID]


Command = Update | Move | Delete | Undelete | SetFacts


def decide(family: Family, command: Command, caller: Caller) -> list[Decision]:
    match command:
        case Update():
            return list(_update(family, command, caller))
        case Move():
            family.require_plain()
            family.require_active()
            place = replace(family.file.place, partition=command.partition or DEFAULT_PARTITION)
            caller.require_write(Verb.WRITE, place)
            moving = [*family.present_facts, family.stream] if place != family.file.place else []
            return [Decision(stream, Moved(place=place)) for stream in moving]
        case Delete():
            if not family.is_active:
                raise Conflict("The document is already deleted, or a later version has replaced it.")
            facts = family.facts if family.kind is Kind.DOCUMENT else {}
            return [Decision(stream, Deleted()) for stream in (*(s for s in facts if facts[s].live), family.stream)]
        case Undelete():
            family.require_plain()
            if family.file.live:
                raise Conflict("The document is not deleted.")
            taken = [s for s, fact in family.facts.items() if not fact.live and s in family.changed_with_it]
            return [Decision(stream, Undeleted()) for stream in (*taken, family.stream)]
        case SetFacts():
            return list(_set_facts(family, command))
        case _:
            assert_never(command)


def _update(family: Family, command: Update, caller: Caller) -> Iterator[Decision]:
    family.require_plain()
    family.require_active()
    family.require_converted()
    file, submission = family.file, command.submission
    place = replace(file.place, subject=caller.subject_named(submission.entity))
    caller.require_write(Verb.WRITE, place)
    events = submission.events(file, place)
    if place != file.place and events and isinstance(upload := events[-1], Uploaded):
        if command.text is None:
            raise NeedsText(upload.attributes["content_type"])
        events.append(_converted(replace(file, place=place, upload=upload.attributes), command.text))
    if any(isinstance(event, Written) for event in events):
        yield from _retire_facts(family)
    elif place != file.place:
        yield from (Decision(stream, Moved(place=place)) for stream in family.present_facts)
    if place != file.place:
        events.insert(0, Moved(place=place, revises=not events))
    yield from (Decision(family.stream, event) for event in events)


def decide_conversion(family: Family, text: bytes) -> list[Decision]:
    try:
        converted = _converted(family.file, text)
    except NotText as error:
        return decide_refusal(family, error.message)
    return [*_retire_facts(family), Decision(family.stream, converted)]


def _converted(file: File, text: bytes) -> Event:
    try:
        [converted] = Convert(place=file.place, max_bytes=MAX_BYTES, content=text)(file)
    except TooLarge as error:
        raise NotText(f"Its text is too long. {error.message}") from None
    return converted


def decide_refusal(family: Family, reason: str) -> list[Decision]:
    """A document keeps the text that it had. One that had none is deleted."""
    ending = [] if family.file.content else [Deleted()]
    return [Decision(family.stream, event) for event in (*ending, UploadRefused(reason=reason))]


def _retire_facts(family: Family) -> Iterator[Decision]:
    return (Decision(stream, Deleted()) for stream, fact in family.facts.items() if fact.live)


def _set_facts(family: Family, command: SetFacts) -> Iterator[Decision]:
    family.require_source()
    parent = family.file
    if parent.version != command.version:
        raise Busy("The document changed during extraction. Nothing was written; try again.")
    wanted = {f"{parent.version}:{statement}": texts for statement, texts in command.facts.items()}
    kept = set()
    for stream, fact in family.facts.items():
        [link] = fact.links
        if fact.live and link.part in wanted:
            kept.add(link.part)
        elif fact.live:
            yield Decision(stream, Deleted())
    new = [(part, text.encode()) for part, texts in wanted.items() if part not in kept for text in texts]
    for part, content in new:
        attributes = {
            "content_type": "text/plain",
            "tags": ["kind:fact", f"parent:{family.id}"],
            "source": parent.attributes.get("source"),
            "metadata": parent.attributes.get("metadata", {}),
            EXTRACTED_FROM: [family.stream.hex, part],
        }
        put = Put(place=replace(parent.place, name=""), max_bytes=len(content), content=content, attributes=attributes)
        yield Decision(next(command.new_ids), *put(None))
