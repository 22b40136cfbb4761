"""Which way a task's records take to the examples: straight, or through the join."""

from typing import Any

from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.serde.input.batch import Batch
from ranlsh_worker.serde.input.features import Features, plain

_SAMPLED_RECORDS = 1000
_FIELDS_OF_A_LABEL = 4


class Routing:
    """A labelled record may be the label of one that waits. Only if none does can it go straight.

    A worker's tasks share one, since a label need not come on its record's partition.
    """

    def __init__(self, join: JoinSettings) -> None:
        self._join = join
        self._is_always_joined = bool(join.topics) or join.default_label is not None
        self.waits_elsewhere = False
        """Whether records wait that these tasks may not have seen, having come over HTTP."""
        self.reset()

    def reset(self) -> None:
        self.waits_until: int | None = None
        """The event time up to which a record may be waiting."""
        self._names: set[str] = set()
        """Of the fields that the first waiting records had."""
        self._sampled = 0

    @property
    def is_straight(self) -> bool:
        """Whether records go straight to the examples, unless the next ones must wait."""
        may_wait = self._is_always_joined or self.waits_elsewhere or self.waits_until is not None
        return not (self._join.wait and may_wait)

    def may_join(self, batch: Batch) -> bool:
        """If not, the batch goes straight, and needs no event times."""
        return self._join.wait > 0 and (not self.is_straight or _has_halves(batch))

    def joins(self, batch: Batch) -> bool:
        """For a batch that may, once it has its event times."""
        if _has_halves(batch):
            self.expect_labels_until(max(batch.times) + self._join.wait)
        elif self.waits_until is not None and batch and min(batch.times) > self.waits_until:
            self.waits_until = None
        return not self.is_straight

    def expect_labels_until(self, time: int) -> None:
        self.waits_until = time if self.waits_until is None else max(time, self.waits_until)

    def late_labels(self, batch: Batch) -> list[bool]:
        """Those without features, and those with only a few that no record has, as a signature."""
        if self._sampled >= _SAMPLED_RECORDS and not any(batch.truths):
            return [False] * len(batch)
        return list(map(self._is_late_label, batch.ids, batch.features, batch.truths))

    def _is_late_label(self, record_id: Any, features: Features | None, truth: str | None) -> bool:
        if features is None or record_id is None:
            return features is None
        if truth:
            names = _names(features) if self._names else []
            return 0 < len(names) <= _FIELDS_OF_A_LABEL and self._names.isdisjoint(names)
        if self._sampled < _SAMPLED_RECORDS:
            self._sampled += 1
            self._names.update(_names(features))
        return False


def _has_halves(batch: Batch) -> bool:
    """Whether a record with an id lacks its label, or a label its record."""
    if all(batch.truths):
        return not all(batch.features)
    halves = zip(batch.ids, batch.features, batch.truths, strict=True)
    return any(record_id is not None and not (own and truth) for record_id, own, truth in halves)


def _names(features: Features) -> list[str]:
    fields = plain(features)
    return [n for n, each in fields.items() if each is not None] if isinstance(fields, dict) else []
