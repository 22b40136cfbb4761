"""Logs go to standard error, one line an event, as text or JSON."""

import json
import logging
import sys
from datetime import UTC, datetime


def configure(format: str, level: str) -> None:
    """Other libraries are heard from warnings upward."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if format == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("ranlsh_worker").setLevel(level.upper())


def fatal(message: str) -> None:
    """Say why the command gives up. A JSON log gets it as an event, so that it stays JSON."""
    if any(isinstance(handler.formatter, _Json) for handler in logging.root.handlers):
        logging.getLogger(__name__).error("%s", message)
    else:
        print(f"Error: {one_line(message)}", file=sys.stderr)


def one_line(text: str) -> str:
    """Escape line breaks and control characters, which may have come from a record."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{_time(record)} {record.levelname} {one_line(super().format(record))}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level, message = record.levelname.lower(), super().format(record)
        return json.dumps({"time": _time(record), "level": level, "message": message})


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
