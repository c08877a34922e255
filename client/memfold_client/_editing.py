"""Version checks, and read-change-write on top of them, for both kinds of file."""

import random
from collections.abc import Callable
from typing import Protocol, TypeVar

from memfold_client._drivers import Pause, Steps
from memfold_client.errors import InvalidRequestError, NotFoundError, VersionConflictError

EDIT_ATTEMPTS = 50
FIRST_PAUSE_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 0.5


class Written(Protocol):
    @property
    def version(self) -> int: ...
    @property
    def unchanged(self) -> bool: ...


W = TypeVar("W", bound=Written)


def precondition(expected_version: int | None, create: bool = False) -> dict[str, str]:
    if create and expected_version is not None:
        raise InvalidRequestError("Pass expected_version or create=True, not both.")
    if create:
        return {"If-None-Match": "*"}
    return {} if expected_version is None else {"If-Match": f'"{expected_version}"'}


def edit(
    read: Callable[[], Steps[tuple[str, int]]],
    change: Callable[[str], str],
    write: Callable[[str, int | None], Steps[W]],
    *,
    create: bool,
    attempts: int,
) -> Steps[W]:
    def once() -> Steps[W]:
        version: int | None
        try:
            old, version = yield from read()
        except NotFoundError:
            if not create:
                raise
            old, version = "", None
        new = change(old)
        if not isinstance(new, str):
            raise TypeError(f"The function given to edit() must return the new text, not {type(new).__name__}.")
        written = yield from write(new, version)
        # The server takes a stale write whose text is already there as a no-op. But if two writers
        # both turn "5" into "6", one of them still has to make it "7".
        if written.unchanged and new != old:
            raise VersionConflictError("Another writer got there first.", details={"current_version": written.version})
        return written

    pause = FIRST_PAUSE_SECONDS
    for _ in range(attempts - 1):
        try:
            return (yield from once())
        except VersionConflictError:
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            yield Pause(random.uniform(0, pause))
    return (yield from once())
