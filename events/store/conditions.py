"""A caller's rights as SQL, for any table with workspace, partition and subject columns."""

from typing import Any

from events.domain.access import Caller

Condition = tuple[str, dict[str, Any]]


def readable(caller: Caller, table: str) -> Condition:
    """`Caller.may_read`."""
    return within(caller, table, caller.sole_readable_subject)


def writable(caller: Caller, table: str) -> Condition:
    """`Caller.may_change`."""
    return within(caller, table, caller.subject)


def within(caller: Caller, table: str, subject: str | None) -> Condition:
    """The caller's workspaces and partition, and one subject or all."""
    # An equality lets Postgres read an index in order, where ANY would make it sort.
    one = len(caller.workspaces) == 1
    condition = f"{table}.workspace = " + ("%(own_workspace)s" if one else "ANY(%(workspaces)s)")
    if subject is not None:
        condition += f" AND {table}.subject = %(own_subject)s"
    if caller.partition is not None:
        condition += f" AND {table}.partition = %(own_partition)s"
    return condition, {
        "workspaces": list(caller.workspaces),
        "own_workspace": caller.workspaces[0] if one else None,
        "own_subject": subject,
        "own_partition": caller.partition,
    }
