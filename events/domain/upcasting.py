"""Reading what an earlier release stored. Stored bytes never change: they are brought to today's shape when read."""

from collections.abc import Callable, Mapping
from typing import Any

from events.errors import DamagedLog

Fields = dict[str, Any]  # as the log holds them: ids and times are strings, tuples are lists, binary data is bytes
Upcasters = Mapping[tuple[str, int], Callable[[Fields], Fields]]  # by type and schema; each gives the next schema

# These stand where an event's type would. A base's blame has the schema of its state, and seldom needs an upcaster.
STATE, BLAME = "<state>", "<blame>"


def upcast(upcasters: Upcasters, type_: str, fields: Fields, stored: int, current: int) -> Fields:
    if not 1 <= stored <= current:
        raise DamagedLog(f"{type_} has schema {stored}, which only a newer memfold reads")
    for schema in range(stored, current):
        if step := upcasters.get((type_, schema)):
            fields = step(fields)
    return fields


def check_complete(upcasters: Upcasters, schemas: Mapping[str, int]) -> None:
    """Fail at start, not on somebody's old data, if a schema was raised without a way up from the one before."""
    for type_, current in schemas.items():
        for schema in range(1, current):
            if (type_, schema) not in upcasters:
                raise TypeError(f"{type_} has no upcaster from schema {schema}.")
