"""Reading a partition: its chunks become records to serve, and labels for the join."""

import logging
from collections.abc import Sequence
from itertools import compress
from typing import Any

from ranlsh_worker.join.event_time import EventTimes
from ranlsh_worker.join.pending import PendingLabels, keys_of
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serde.input.times import milliseconds
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_RECORDS_WITHOUT_FIELD = 20


class Intake:
    def __init__(self, settings: RecordSettings, join: JoinSettings) -> None:
        self.reader = RecordReader(settings)
        self._settings = settings
        self._times = EventTimes(join.wait)
        self._lacking: dict[str, int] = {}
        """By setting, how many records came before any had its field; -1 once that is settled."""

    def stated_times(self, chunk: Chunk, batch: Batch) -> list[int | None]:
        """By the time field where the records have one, and otherwise by Kafka's timestamps."""
        if self._settings.time_field:
            own = list(map(milliseconds, batch.times))
            if own.count(None) < len(own):
                return own
        stamps = [stamp if stamp > 0 else None for stamp in chunk.timestamps]
        return stamps if len(batch) == len(stamps) else [stamps[row] for row in batch.rows]

    def add_times(self, chunk: Chunk, batch: Batch, now: int) -> list[bool]:
        """Put event times into the batch. Returns which of them are on the records' scale."""
        stated, timed = self.stated_times(chunk, batch), [True] * len(batch)
        if self._settings.time_field:
            timed = [time is not None for time in stated]
            if any(timed) and milliseconds(batch.times[timed.index(True)]) is None:
                timed = [False] * len(batch)
            self.expect("time_field", any(timed), len(batch), "Kafka's timestamps stand in")
        batch.times = self._times.credible(stated, now)
        return timed

    def pending_labels(
        self, batch: Batch, rows: Sequence[bool], timed: Sequence[bool], now: int, source: str = ""
    ) -> PendingLabels:
        """Of the chosen rows, in a batch that has its event times."""
        labels, is_timed = batch.where(rows), all(compress(timed, rows))
        keys = keys_of(labels.ids, self._settings.exact_ids)
        return PendingLabels(now, is_timed, keys, labels.times, encoded_labels(labels), source)

    def expect(self, setting: str, is_there: bool, records: int, harm: str) -> None:
        """Warn once if the first records all lack the field that this setting names."""
        if (before := self._lacking.get(setting, 0)) < 0:
            return
        self._lacking[setting] = -1 if is_there else before + records
        if self._lacking[setting] >= _RECORDS_WITHOUT_FIELD:
            self._lacking[setting] = -1
            name, option = getattr(self._settings, setting), self._settings.option(setting)
            log.warning("the first records have no usable %r, so %s. Check %s", name, harm, option)


def encoded_labels(batch: Batch) -> list[Any]:
    pairs = zip(batch.labels, batch.truths, strict=True)
    return [None if truth is None else JSON.encode(label) for label, truth in pairs]
