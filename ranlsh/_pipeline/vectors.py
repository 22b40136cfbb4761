"""The one length that a model's vectors have."""

from collections.abc import Sequence
from dataclasses import dataclass

from ranlsh._features.values import VECTORS, Record, RecordError, is_tags
from ranlsh._learners.contract import UNLABELLED


@dataclass
class Vectors:
    """The first labelled record sets the length, unless it turns out to be the odd one."""

    length: int | None = None
    rival: int = 0
    run: int = 0
    """Labelled vectors of the `rival` length that were refused in a row."""
    support: int = 0
    """Labelled records that were not."""

    def start_with(self, record: Record) -> None:
        if _is_vector(record):
            self.length, self.support = len(record), 1

    def check(self, records: Sequence[Record], y: Sequence[int]) -> dict[int, RecordError]:
        """The rows to refuse. A rival wins by a run that is longer than the support."""
        if self.length is None:
            return {}
        errors = {}
        for row, record in enumerate(records):
            is_labelled = y[row] != UNLABELLED
            if isinstance(record, VECTORS) and len(record) != self.length and _is_vector(record):
                if is_labelled:
                    self.run = self.run + 1 if len(record) == self.rival else 1
                    self.rival = len(record)
                if not is_labelled or self.run <= self.support:
                    message = f"features has {len(record)} values; the first had {self.length}"
                    errors[row] = RecordError("wrong_length", message)
                    continue
                self.length, self.support = self.rival, self.run
            if is_labelled:
                self.rival, self.run, self.support = 0, 0, self.support + 1
        return errors


def _is_vector(record: Record) -> bool:
    return isinstance(record, VECTORS) and not is_tags(record)
