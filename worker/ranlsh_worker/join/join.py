"""The join of one partition of NAME.pending: records meet their labels, and become examples.

Its state is that log, up to where it has been read, and a cursor. Records end their waits in the
order of the log, and are forgotten in that order.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ranlsh_worker.join.epochs import Epochs
from ranlsh_worker.join.output import JoinOutput
from ranlsh_worker.join.pending import FORGOTTEN, MOST_ROWS, PendingLabels, PendingRecords
from ranlsh_worker.join.resolution import (
    LabelEvent,
    Resolution,
    ResolvedLabel,
    next_resolution,
    resolutions,
    resolutions_at_the_end,
    resolved,
    was_forgotten,
)
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.join.store import JoinStore
from ranlsh_worker.join.watermarks import Watermark

LEAST_MEMORY = 600_000
"""By the clock, so that old records and their labels need not be sent at the very same time."""
_MOST_LABELS = 32
"""Of one record. Older ones are no longer looked at."""


class JoinCursor(NamedTuple):
    released: int
    """The seq of the first record whose wait is not over."""
    forgotten: int
    """The offset of the first message that is remembered."""
    waiting: int
    """Records whose wait is not over, and that have no label."""


class Join:
    def __init__(
        self,
        store: JoinStore,
        settings: JoinSettings,
        cursor: JoinCursor,
        position: int = 0,
        epochs: Sequence[Any] = (),
    ) -> None:
        """`position` is the offset of the first message that it will meet."""
        self._store = store
        self._settings = settings
        self._released, self._forgotten, self._waiting = cursor
        self.epochs = Epochs(epochs, settings, position * MOST_ROWS, cursor.released)
        self._default = self.epochs.now.default
        self._output = JoinOutput()

    @property
    def cursor(self) -> JoinCursor:
        return JoinCursor(self._released, self._forgotten, self._waiting)

    def take_output(self) -> JoinOutput:
        output, self._output = self._output, JoinOutput()
        return output

    def meet(self, offset: int, message: PendingRecords | PendingLabels) -> None:
        """For a message that has just gone into the store."""
        if isinstance(message, PendingRecords):
            self._meet_records(offset * MOST_ROWS, message)
        else:
            for row in range(len(message.keys)):
                self._meet_label(offset * MOST_ROWS + row, message)

    def release(self, watermark: Watermark, position: int, most: int) -> bool:
        """End the waits that are over, up to about `most`. Returns whether more are."""
        while most > 0:
            offset = self._store.next_offset(self._released // MOST_ROWS)
            if offset is None or offset >= position:
                self._released = position * MOST_ROWS
                return False
            message, first = self._store.message(offset), offset * MOST_ROWS
            start = stop = max(self._released - first, 0)
            if isinstance(message, PendingRecords):
                latest = watermark.time - self._settings.wait
                times = message.times if message.at <= watermark.at else ()
                while stop < len(times) and times[stop] <= latest:
                    stop += 1
                self._end_waits(first, message, range(start, stop), position * MOST_ROWS)
                if stop < len(message.times):
                    self._released = first + stop
                    return False
            self._released = first + MOST_ROWS
            most -= stop - start + 1
        return True

    def forget(self, watermark: Watermark, most: int) -> None:
        self.epochs.drop_before(self._forgotten * MOST_ROWS)
        latest = watermark.time - self._settings.wait - self._settings.memory
        while most > 0:
            offset = self._store.next_offset(self._forgotten)
            if offset is None or offset >= self._released // MOST_ROWS:
                self._forgotten = self._released // MOST_ROWS
                return
            self._forgotten, message = offset, self._store.message(offset)
            if max(message.times) > latest or message.at > watermark.at - LEAST_MEMORY:
                return
            if isinstance(message, PendingLabels) and self._is_awaited(message, watermark):
                return
            self._forgotten = offset + 1
            most -= len(message.keys)

    def _meet_records(self, first: int, records: PendingRecords) -> None:
        known = self._store.with_labels(records.keys)
        self._waiting += records.labels.count(None)
        if not known and not any(records.labels):
            return
        for row, (key, inline) in enumerate(zip(records.keys, records.labels, strict=True)):
            if key in known:
                labels = self._labels(first + row, records, first + row)
                if labels and not inline:
                    self._waiting -= 1
                    self._output.events["early"] += 1
                taught = resolutions(labels, None)
            else:
                taught = [Resolution(resolved(inline, "inline"))] if inline else []
            if not self._default:
                self._output.add(records, row, taught)

    def _meet_label(self, seq: int, message: PendingLabels) -> None:
        events, row = self._output.events, seq % MOST_ROWS
        found = self._store.latest(PendingRecords, message.keys[row], self._remembered(seq), 1)
        if not found:
            events["unmatched"] += bool(message.labels[row])
            return
        [record] = found
        records, record_row = self._store.message(record // MOST_ROWS), record % MOST_ROWS
        earlier = self._labels(record, records, seq)
        heard = self._heard(seq, record, records.times[record_row])
        is_waiting = record >= self._released
        self._waiting -= is_waiting and not earlier
        taught = resolutions(
            earlier, None if is_waiting else self.epochs.of_release(record).default
        )
        standing = taught[-1].verdict if taught else None
        lesson = next_resolution(standing, heard, was_forgotten(earlier))
        if heard.verdict:
            events[_event(standing, lesson)] += 1
        if lesson and not (is_waiting and any(each.is_held for each in (*earlier, heard))):
            self._output.add(records, record_row, [lesson])

    def _end_waits(self, first: int, records: PendingRecords, rows: range, read: int) -> None:
        known = self._store.with_labels(records.keys[rows.start : rows.stop])
        by_default = [Resolution(self._default)] if self._default else []
        for row in rows:
            if (key := records.keys[row]) in known or records.labels[row]:
                following = key and self._store.following(key, first + row)
                if labels := self._labels(first + row, records, min(following or read, read)):
                    self._output.add(records, row, resolutions_at_the_end(labels, self._default))
                    continue
            self._waiting -= 1
            if self._is_replaced(key, first + row, read):
                self._output.events["repeated_id"] += 1
            elif by_default:
                self._output.add(records, row, by_default)
            else:
                self._output.events["expired"] += 1

    def _is_replaced(self, key: bytes | None, record: int, read: int) -> bool:
        if not (key and self._settings.records_are_versions):
            return False
        return (self._store.following(key, record) or read) < read

    def _labels(self, record: int, records: PendingRecords, before: int) -> list[LabelEvent]:
        """A label is for the last record of its id before it, or else for the first after it."""
        row = record % MOST_ROWS
        key, time, inline = records.keys[row], records.times[row], records.labels[row]
        epoch = self.epochs.of_reading(record)
        is_held = bool(epoch.default_label)
        labels = [LabelEvent(resolved(inline, "inline"), True, is_held)] if inline else []
        if key is None:
            return labels
        seqs = self._store.latest(PendingLabels, key, self._remembered(before), _MOST_LABELS)
        is_first = not seqs or seqs[-1] > record or not self._has_predecessor(key, record)
        for seq in reversed(seqs):
            message = self._store.message(seq // MOST_ROWS)
            is_stale = message.timed and message.times[seq % MOST_ROWS] < time - epoch.memory
            if seq > record or (is_first and not is_stale):
                labels.append(self._heard(seq, record, time))
        return labels

    def _heard(self, seq: int, record: int, record_time: int) -> LabelEvent:
        """By the options that held when the later of the two was read."""
        message, row = self._store.message(seq // MOST_ROWS), seq % MOST_ROWS
        label, epoch = message.labels[row], self.epochs.of_reading(max(seq, record))
        if not label:
            return LabelEvent(None, False, False, forgets=label is FORGOTTEN)
        in_time = not message.timed or message.times[row] <= record_time + epoch.wait
        return LabelEvent(resolved(label, "late"), in_time, bool(epoch.default_label))

    def _has_predecessor(self, key: bytes, record: int) -> bool:
        return bool(self._store.latest(PendingRecords, key, self._remembered(record), 1))

    def _is_awaited(self, message: PendingLabels, watermark: Watermark) -> bool:
        """Whether one is for a record that is due, but still in line."""
        for key in message.keys:
            if (record := self._store.following(key, self._released - 1)) is not None:
                time = self._store.message(record // MOST_ROWS).times[record % MOST_ROWS]
                if time + self._settings.wait <= watermark.time:
                    return True
        return False

    def _remembered(self, before: int) -> range:
        return range(self._forgotten * MOST_ROWS, before)


def _event(standing: ResolvedLabel | None, lesson: Resolution | None) -> str:
    if standing is None:
        return "joined" if lesson else "too_late"
    return "corrected" if lesson else "second_label"
