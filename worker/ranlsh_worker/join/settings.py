"""How labels meet their records, where one model is shared."""

from dataclasses import dataclass
from pathlib import Path

from ranlsh import Label
from ranlsh_worker.settings import RecordSettings

HOUR = 3_600_000
DAY = 24 * HOUR


@dataclass(frozen=True)
class JoinSettings:
    """Times are in milliseconds."""

    labels: RecordSettings
    """How a topic of labels is read."""
    topics: tuple[str, ...] = ()
    wait: int = 7 * DAY
    default_label: Label | None = None
    state_dir: Path | None = None
    records_are_versions: bool = False
    """Of a table's rows. One that has been replaced waits no longer, and gets no default label."""

    @property
    def memory(self) -> int:
        return memory_for(self.wait)


def memory_for(wait: int) -> int:
    """How long an id is remembered once its wait is over, and how early a label may be."""
    return max(2 * wait, HOUR)
