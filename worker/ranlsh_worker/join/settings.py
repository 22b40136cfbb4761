"""How labels meet their records."""

from dataclasses import dataclass, field
from pathlib import Path

from ranlsh import Label
from ranlsh_worker.settings import RecordSettings

HOUR = 3_600_000
DAY = 24 * HOUR


@dataclass(frozen=True)
class JoinSettings:
    """Times are in milliseconds."""

    labels: RecordSettings = field(default_factory=lambda: RecordSettings(labels_only=True))
    """How a topic of labels is read."""
    topics: tuple[str, ...] = ()
    wait: int = 7 * DAY
    default_label: Label | None = None
    state_dir: Path | None = None

    @property
    def memory(self) -> int:
        """How long an id is remembered once its wait is over."""
        return max(2 * self.wait, HOUR)
