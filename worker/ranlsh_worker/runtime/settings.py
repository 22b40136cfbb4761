"""All that a worker is told."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.settings import RecordSettings

OptionValue = str | bool | list[str]

_PENDING_AT_ONCE = 100
"""Each of these messages has many records."""


@dataclass(frozen=True)
class WorkerSettings(Application):
    records: RecordSettings = field(default_factory=RecordSettings)
    join: JoinSettings = field(default_factory=JoinSettings)

    chunk_size: int = 4000
    chunk_wait: float = 0.1
    checkpoint_interval: float = 30.0
    history_seconds: float = 7 * 86_400
    start_at: int | None = None
    """For a new application: a time in milliseconds, or OFFSET_END. None is the beginning."""
    options: Mapping[str, OptionValue] = field(default_factory=dict)
    """Those that these settings came from, as they were written, for a start that omits some."""
    is_stored: bool = False
    """If not, a worker makes these the application's settings."""

    @property
    def labels(self) -> tuple[str, ...]:
        return self.join.topics

    @property
    def has_join(self) -> bool:
        return self.join.wait > 0

    @property
    def has_requests(self) -> bool:
        return bool(self.records.ask)

    @property
    def has_entities(self) -> bool:
        return bool(self.records.entity)

    @property
    def stores(self) -> Path:
        """The folder of this application's joins."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        return (self.join.state_dir or cache / "ranlsh") / f"{self.name}.joins"

    def needed_for(self, topic: str) -> int:
        if topic == self.pending:
            return self.join.wait + self.join.memory
        return round(1000 * self.history_seconds)

    def chunk_size_of(self, topic: str) -> int:
        if topic in self.topics:
            return min(self.chunk_size, self.records.max_chunk or self.chunk_size)
        return _PENDING_AT_ONCE if topic == self.pending else self.chunk_size
