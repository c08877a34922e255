"""Why a request is refused. Each API maps these to its own statuses, codes and envelope."""

from typing import Any


class MemfoldError(Exception):
    """A failure whose message is fit to show the caller. `context` holds fields for programs."""

    def __init__(self, message: str, **context: Any) -> None:
        super().__init__(message)
        self.message = message
        self.context = context


class Invalid(MemfoldError):
    """The input breaks a rule; the message names the field."""


class InvalidName(Invalid):
    """A file's name or path breaks its API's rules."""


class InvalidSpace(Invalid):
    pass


class InvalidPattern(Invalid):
    pass


class PartitionRequired(Invalid):
    pass


class ReservedMetadataKey(Invalid):
    pass


class NotText(Invalid):
    """A document is not UTF-8 text, or no text could be got from it."""


class TooLarge(MemfoldError):
    pass


class NotFound(MemfoldError):
    """It does not exist, or the caller may not know that it does."""


class VersionNotFound(NotFound):
    """Context: `version`."""


class SectionNotFound(NotFound):
    pass


class Conflict(MemfoldError):
    """The request does not fit the item's present state."""


class AmbiguousSection(Conflict):
    """Context: `candidates`, each with `heading`, `slug` and `start_line`."""


class VersionConflict(Conflict):
    """Context: `current_version`, None when nothing is there."""


class AlreadyExists(Conflict):
    pass


class UseMemoryRoutes(Conflict):
    """A memory file was to be changed as if it were a plain document."""


class IdempotencyKeyReused(Conflict):
    pass


class HistoryPruned(Conflict):
    """Retention or an erasure has removed what the request needs."""


class ResyncRequired(Conflict):
    """A feed cursor is not on this database's timeline."""


class PreconditionRequired(MemfoldError):
    pass


class Unauthenticated(MemfoldError):
    pass


class Forbidden(MemfoldError):
    pass


class CsrfFailed(Forbidden):
    pass


class RateLimited(MemfoldError):
    """Context: `retry_after`, in seconds."""


class AllowanceUsed(RateLimited):
    pass


class Unavailable(MemfoldError):
    """Something memfold depends on is out. A write's outcome is unknown."""


class Busy(Unavailable):
    """Nothing was written, and the same request may be sent again."""


class WritesRefused(Unavailable):
    """The database still answers reads: its disk is full, or it is read-only."""


class Overran(Unavailable):
    """The database ended a statement or a transaction for its size or its length, and is otherwise well."""


class NeedsSession(MemfoldError):
    """The work holds a lock between transactions, and the database is reached through a pooler that cannot."""


class DamagedLog(MemfoldError):
    """A stream's events do not decrypt, chain or fold."""
