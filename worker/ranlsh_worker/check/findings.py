"""What a check has found."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ranlsh_worker.errors import Pause, UserError
from ranlsh_worker.kafka.client.cluster import explained

Level = Literal["ok", "warning", "error"]


class Finding(NamedTuple):
    level: Level
    """With an error, `run` would stop or stall."""
    subject: str
    message: str


@dataclass
class Findings:
    found: list[Finding] = field(default_factory=list)
    samples: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Figures, by topic."""
    fields: dict[str, str] = field(default_factory=dict)
    """How each would be read."""

    @property
    def ok(self) -> bool:
        return all(each.level != "error" for each in self.found)

    def add(self, level: Level, subject: str, message: str) -> None:
        if (finding := Finding(level, subject, message)) not in self.found:
            self.found.append(finding)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """What is raised or warned of in this block is a finding. An error ends only the block."""
        logger = logging.getLogger("ranlsh_worker")
        handlers, propagate, level = logger.handlers, logger.propagate, logger.level
        logger.handlers, logger.propagate = [_Noting(self, subject)], False
        logger.setLevel(logging.WARNING)
        try:
            with explained():
                yield
        except (UserError, Pause) as error:
            self.add("error", subject, str(error))
        finally:
            logger.handlers, logger.propagate = handlers, propagate
            logger.setLevel(level)


class _Noting(logging.Handler):
    def __init__(self, findings: Findings, subject: str) -> None:
        super().__init__()
        self._findings, self._subject = findings, subject

    def emit(self, record: logging.LogRecord) -> None:
        self._findings.add("warning", self._subject, record.getMessage())
