"""Which rules fold which kind of stream."""

from events.files import model as files
from events.memories import messages
from events.memories import model as memories
from events.model import FILE_KINDS, MEMORY_KINDS, MESSAGE_KINDS, Aggregate, Kind
from events.procedures import model as procedures

AGGREGATES: dict[Kind, Aggregate] = {
    **dict.fromkeys(FILE_KINDS, files.AGGREGATE),
    **dict.fromkeys(MESSAGE_KINDS, messages.AGGREGATE),
    **dict.fromkeys(MEMORY_KINDS, memories.AGGREGATE),
    Kind.PROCEDURE: procedures.AGGREGATE,
}
