"""Structured logs on standard error: one JSON object a line, with no keys and no users' text."""

import logging
import sys

import orjson
import structlog


def configure_logs(level: str) -> None:
    stamp = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    structlog.configure(
        processors=[*stamp, structlog.processors.JSONRenderer(orjson.dumps)],  # type: ignore[list-item]
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    # Libraries' records come in the same form, without their tracebacks, whose messages can quote text.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                lambda _, __, record: {name: value for name, value in record.items() if name != "exc_info"},
                *stamp,  # type: ignore[list-item]
                structlog.processors.JSONRenderer(),
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
