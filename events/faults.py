"""Describing an unexpected exception without its message, which may quote users' text."""

import traceback
from pathlib import Path
from typing import Any

from events.errors import MemfoldError


def reason(error: BaseException) -> str:
    return error.message if isinstance(error, MemfoldError) else f"Unexpected {type(error).__name__}."


def log_fields(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "sqlstate": getattr(error, "sqlstate", None),
        "trace": [f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} {frame.name}" for frame in frames],
    }
