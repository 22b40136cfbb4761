"""Telling silence, which is a label, from a source of labels that has stopped, which is not."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec

log = logging.getLogger(__name__)

_MISSED_LABELS = 9
"""A steady source goes without so many of the labels that were to be expected once in 8,000."""
_GAPS_TO_BE_STEADY = 4
_LABELS_REMEMBERED = 1000
_LABELS_WITHOUT_A_MATCH = 20
_UNREADABLE_LABELS = 3


class Outage(NamedTuple):
    since: int
    """The event time up to which the labels are complete."""
    cause: str


class LabelSource(msgspec.Struct):
    """It is measured in records and not in time, so a night without traffic is no outage."""

    labels: int = 0
    """Those that met their records lately."""
    records: int = 0
    """Those that came meanwhile."""
    gaps: int = 0
    gap: int = 0
    """The records since its last label."""
    covered: int = 0
    """Those of them that are dated before that label. On a backlog, labels are read ahead."""
    longest_gap: int = 0
    """Of late. An outage counts only if it is the second, as with labels in a daily batch."""
    last_outage: int = 0
    time: int = 0
    """Of its last label."""
    unmatched: int = 0
    """Its labels before the first that met a record."""
    lost: int = 0
    """Those whose records never came."""
    excused: int = 0
    """Unreadable labels that an operator has let pass."""

    def is_unusual(self, gap: int) -> bool:
        return (
            self.gaps >= _GAPS_TO_BE_STEADY
            and gap * self.labels >= _MISSED_LABELS * self.records
            and gap > 1.5 * self.longest_gap
        )

    def matched(self, time: int) -> None:
        if self.gap and self.labels:
            if self.is_unusual(self.gap):
                usual, self.last_outage = min(self.gap, self.last_outage), self.gap
            else:
                usual, self.records = self.gap, self.records + self.gap
            self.longest_gap = max(usual, self.longest_gap - self.gap // 10)
            self.gaps = min(self.gaps + 1, _GAPS_TO_BE_STEADY)
        self.labels, self.time = self.labels + 1, max(self.time, time)
        self.gap = self.covered = 0
        if self.labels > _LABELS_REMEMBERED:
            self.labels, self.records = self.labels // 2, max(self.records // 2, 1)


class Outages(msgspec.Struct):
    sources: dict[str, LabelSource] = {}
    """By topic. Late labels on the inputs count as one, without a name."""

    def source(self, topic: str) -> LabelSource:
        return self.sources.get(topic) or self.sources.setdefault(topic, LabelSource())

    def served(self, times: Sequence[int]) -> None:
        for source in self.sources.values():
            source.gap += len(times)
            if source.labels and min(times) < source.time:
                source.covered += sum(time < source.time for time in times)

    def gave_up(self, topic: str, labels: int) -> None:
        """So many labels found no record. That is told once, if most have not."""
        source = self.source(topic)
        before, source.lost = source.lost, source.lost + labels
        if before < _LABELS_WITHOUT_A_MATCH <= source.lost and source.lost > source.labels:
            log.warning(
                "most labels on %s find no record with their id. Quotes, leading zeros and Base64 "
                "are part of an id, and `ranlsh check` shows how each side writes them",
                topic or "the input",
            )

    def current(
        self, topics: Collection[str], unreadable: Mapping[str, int], is_due: bool
    ) -> Outage | None:
        """`unreadable` counts the labels of each topic on which none could be read.

        Until a default label `is_due`, those that match nothing may only have come early.
        """
        outages = []
        for topic in ("", *topics):
            source, name = self.source(topic), topic or "the input"
            if unreadable.get(topic, 0) >= source.excused + _UNREADABLE_LABELS:
                outages.append(Outage(0, f"no label on {name} can be read"))
            elif is_due and not source.labels and source.unmatched >= _LABELS_WITHOUT_A_MATCH:
                outages.append(Outage(0, f"no label on {name} has the id of a record"))
            elif source.is_unusual(source.gap - source.covered):
                outages.append(Outage(source.time, f"the labels on {name} have stopped"))
        return min(outages, default=None)

    def resume(self, unreadable: Mapping[str, int]) -> None:
        self.sources = {topic: LabelSource(excused=count) for topic, count in unreadable.items()}
