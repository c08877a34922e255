"""Which rules fold which kind of stream."""

from events.domain.files import model as files
from events.domain.memories import model as memories
from events.domain.messages import model
from events.domain.model import FILE_KINDS, MEMORY_KINDS, MESSAGE_KINDS, Aggregate, Kind
from events.domain.procedures import model as procedures

AGGREGATES: dict[Kind, Aggregate] = {
    **dict.fromkeys(FILE_KINDS, files.AGGREGATE),
    **dict.fromkeys(MESSAGE_KINDS, model.AGGREGATE),
    **dict.fromkeys(MEMORY_KINDS, memories.AGGREGATE),
    Kind.PROCEDURE: procedures.AGGREGATE,
}
