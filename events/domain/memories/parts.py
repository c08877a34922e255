"""The parts of a source that a memory can rest on: its statements or its messages, each by a digest."""

from blake3 import blake3

from events.domain.files.model import File
from events.domain.messages.model import Message, Messages
from events.text.screen import strip_marker
from events.text.statements.notes import statements_of, statements_with_pastes


def statement_part(text: str) -> str:
    return blake3(text.encode()).hexdigest(12)


def message_part(index: int, message: Message) -> str:
    return f"{index}:{statement_part(f'{message.role} {message.speaker} {message.content}')}"


def message_index(part: str) -> int:
    return int(part.partition(":")[0])


def parts_of(source: File | Messages) -> set[str]:
    """All the parts that a memory could rest on."""
    if not source.live:
        return set()
    if isinstance(source, File):
        return set(map(statement_part, statements_of(strip_marker(source.content.decode()))))
    return {message_part(index, message) for index, message in enumerate(source.messages) if message}


def parts_read(source: File | Messages, linked: set[str]) -> set[str]:
    """The parts that the extractor was given, when it read `source` and left memories on `linked`."""
    parts = parts_of(source)
    if isinstance(source, File) and source.live and not linked <= parts:  # version 0.1 read it
        return set(map(statement_part, statements_with_pastes(strip_marker(source.content.decode()))))
    return parts
