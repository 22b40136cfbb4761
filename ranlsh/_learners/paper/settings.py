"""The paper's parameters. Its three models differ only in these."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from ranlsh._learners.settings import require_count


@dataclass(frozen=True)
class PaperSettings:
    selection: ClassVar[Literal["hash", "margin", "none"]] = "hash"

    max_units: int = 2048
    initial_records: int = 500
    partitions: int | None = None
    """P, the cells along each hash direction. None leaves it to cross-validation."""
    tolerant_distance: float = 3
    """θp: a weight update takes the units within this hash distance. Infinity is unbounded."""
    local_units: int = 32
    """The most units in one weight update, whose cost is cubic in them."""

    def __post_init__(self) -> None:
        require_count("max_units", self.max_units, 1, 65_536)
        require_count("initial_records", self.initial_records, 1, 10_000)
        require_count("local_units", self.local_units, 1, 65_536)
        if self.partitions is not None:
            require_count("partitions", self.partitions, 2, 1024)
        distance = self.tolerant_distance
        if isinstance(distance, bool) or not (isinstance(distance, int | float) and distance >= 0):
            raise ValueError(f"tolerant_distance must be 0 or more, or inf, not {distance!r}")


@dataclass(frozen=True)
class MarginSettings(PaperSettings):
    """RAN-MRG selects by each record's own output margin."""

    selection = "margin"
    tolerant_distance: float = math.inf


@dataclass(frozen=True)
class RanSettings(PaperSettings):
    """Modified RAN learns every record."""

    selection = "none"
    tolerant_distance: float = math.inf
