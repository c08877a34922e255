"""Structured logs on standard error: one JSON object a line, with no keys and no users' text."""

import logging
import sys
import threading
from contextlib import suppress
from typing import Any

import orjson
import structlog
from structlog.typing import EventDict

from events import faults


class _Lines(structlog.BytesLogger):
    def msg(self, message: bytes) -> None:
        with suppress(OSError):  # a full disk or a closed pipe must not fail the request that is logged
            super().msg(message)

    debug = info = warning = error = msg


def _without_quotes(_: Any, __: str, record: EventDict) -> EventDict:
    """An exception's message can quote text, and libraries put it in tracebacks and after their first line."""
    record["event"] = str(record["event"]).partition("\n")[0]
    if (raised := record.pop("exc_info", None)) and raised[1]:
        record.update(faults.log_fields(raised[1]))
    return record


def _log_crash(error: BaseException | None) -> None:
    if error and not isinstance(error, SystemExit):
        structlog.get_logger().error("crashed", **faults.log_fields(error))


def configure_logs(level: str) -> None:
    stamp = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    structlog.configure(
        processors=[*stamp, structlog.processors.JSONRenderer(orjson.dumps)],  # type: ignore[list-item]
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Lines(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _without_quotes,
                *stamp,  # type: ignore[list-item]
                structlog.processors.JSONRenderer(),
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: _log_crash(error)
    threading.excepthook = lambda crash: _log_crash(crash.exc_value)
