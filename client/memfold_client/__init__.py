"""The Python client for memfold."""

from memfold_client.errors import (
    AuthenticationError,
    ConflictError,
    ForbiddenError,
    HistoryPrunedError,
    InvalidNameError,
    InvalidRequestError,
    MemfoldError,
    MergeConflictError,
    NotFoundError,
    RateLimitError,
    ResyncRequiredError,
    ServerError,
    TaskFailedError,
    TaskTimeoutError,
    TlsError,
    TooLargeError,
    TransportError,
    UnreachableError,
    VersionConflictError,
)
from memfold_client.memories import Message
from memfold_client.memory import AsyncMemory, Memory
from memfold_client.names import check_name, check_path
from memfold_client.writes import Writes

__all__ = [
    "AsyncMemory",
    "AuthenticationError",
    "ConflictError",
    "ForbiddenError",
    "HistoryPrunedError",
    "InvalidNameError",
    "InvalidRequestError",
    "MemfoldError",
    "Memory",
    "MergeConflictError",
    "Message",
    "NotFoundError",
    "RateLimitError",
    "ResyncRequiredError",
    "ServerError",
    "TaskFailedError",
    "TaskTimeoutError",
    "TlsError",
    "TooLargeError",
    "TransportError",
    "UnreachableError",
    "VersionConflictError",
    "Writes",
    "check_name",
    "check_path",
]
