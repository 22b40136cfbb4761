"""The join of one partition of NAME.pending: records meet their labels, and become examples.

Records end their waits in the order of the log, and are forgotten in that order.
"""

import logging
from collections.abc import Mapping, Sequence
from itertools import groupby

from ranlsh_worker.join.outages import Outage
from ranlsh_worker.join.output import JoinOutput, label_of
from ranlsh_worker.join.pending import ERASED, MOST_ROWS, PendingLabels, PendingRecords, Rows
from ranlsh_worker.join.resolution import Resolver
from ranlsh_worker.join.sampling import Sampler
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.join.state import NEVER, JoinState
from ranlsh_worker.join.store import JoinStore
from ranlsh_worker.join.watermarks import Watermark

log = logging.getLogger(__name__)

LEAST_MEMORY = 600_000
"""By the clock, so that old records and their labels need not be sent at the very same time."""
_EARLY_BY = (10_000, LEAST_MEMORY)
"""A label that has not found its record within the wait, held to these bounds, is unmatched."""
_CATCH_UP_MS = 3000
_CHORE_MS = 10_000
"""Counting and forgetting are not urgent, and are done this often at most on an idle topic."""


class Join:
    def __init__(
        self,
        store: JoinStore,
        settings: JoinSettings,
        state: JoinState,
        position: int,
        sampler: Sampler | None,
    ) -> None:
        """`position` is the offset of the first message that it will meet."""
        state.begin_epoch(settings, position * MOST_ROWS)
        self.store, self.state, self.output = store, state, JoinOutput(settings.labels)
        self.outage: Outage | None = None
        """Why default labels are held back."""
        self._ended_at: int | None = None
        self._latest_at = 0
        self._has_met_outdated = False
        self._settings, self._sampler = settings, sampler
        self._resolver = Resolver(store, settings, state, self.output)
        self._default = state.epochs[-1].default_label.encode()

    def meet(self, offset: int, value: bytes, message: Rows) -> None:
        self._latest_at = message.at
        self.store.add(offset, value, message)
        if isinstance(message, PendingRecords):
            self._resolver.meet_records(offset * MOST_ROWS, message)
        else:
            self._resolver.meet_labels(offset * MOST_ROWS, message)

    def resume(self, unreadable: Mapping[str, int]) -> None:
        """An operator says that default labels are to go on."""
        self.state.outages.resume(unreadable)
        self.outage = None

    def advance(
        self, watermark: Watermark | None, position: int, most: int, unreadable: Mapping[str, int]
    ) -> bool:
        """Do what is due by the watermark, for about `most` rows. Returns whether more is."""
        state, watermark = self.state, watermark or Watermark(-NEVER, 0)
        self._watch_sources(watermark, unreadable)
        complete = min(watermark.time, self.outage.since) if self.outage else watermark.time
        released, forgotten = state.released, state.forgotten
        state.deadline = due = self._release(Watermark(complete, watermark.at), position, most)
        if self.outage and due > self.outage.since:
            state.deadline, due = NEVER, watermark.at + (0 if self._ended_at else _CHORE_MS)
        chore = min(self.count_unmatched(watermark, position), self._forget(watermark, most))
        state.due = min(due, chore - chore % -_CHORE_MS)
        return state.released > released or state.forgotten > forgotten

    def _watch_sources(self, watermark: Watermark, unreadable: Mapping[str, int]) -> None:
        """An outage lasts a little past its first label, so that those held up with it come too."""
        if not self._default:
            return
        outages, at = self.state.outages, watermark.at
        is_due = self._release(Watermark(-NEVER, 0), 0, 0) <= watermark.time
        if outage := outages.current(self._settings.topics, unreadable, is_due):
            self.outage, self._ended_at = outage, None
        elif self.outage and at:
            self._ended_at = self._ended_at or max(at, self._latest_at)
            self.outage = self.outage if at < self._ended_at + _CATCH_UP_MS else None

    def _release(self, watermark: Watermark, position: int, most: int) -> int:
        """End the waits that are over. Returns when the next one is."""
        state, wait = self.state, self._settings.wait
        for offset, message in self.store.outlines(state.released // MOST_ROWS):
            first = offset * MOST_ROWS
            if message.has_records:
                start = stop = max(state.released - first, 0)
                times, is_open = message.times, most > 0 and message.at <= watermark.at
                if is_open and max(times) + wait <= watermark.time:
                    stop = len(times)
                while is_open and stop < len(times) and times[stop] + wait <= watermark.time:
                    stop += 1
                self._end_waits(first, range(start, stop))
                most -= stop - start
                if stop < len(times):
                    state.released = first + stop
                    return times[stop] + wait
            state.released = first + MOST_ROWS
        state.released = max(state.released, position * MOST_ROWS)
        return NEVER

    def _end_waits(self, first: int, due: range) -> None:
        if not due:
            return
        fates = self.store.fates(range(first + due.start, first + due.stop))
        self.state.waiting -= len(due) - len(fates)
        if self._settings.default_label is None:
            self.output.events["expired"] += len(due) - len(fates)
        if not self._default and all(each.is_learned or not each.label for each in fates.values()):
            return
        records, _ = self.store.record(first)
        erased = self.store.erased(records.keys[due.start : due.stop])
        rows = self._not_outdated(records, due) if self._default else due
        for fate, run in groupby(rows, lambda row: fates.get(first + row)):
            kept = [row for row in run if records.keys[row] not in erased]
            if fate is None and self._default and kept:
                name, sampler = label_of(self._default).name, self._sampler
                weights = sampler.weights(records, kept, name) if sampler else None
                self.output.add(records, kept, self._default, "default", weights=weights)
                for row in kept if records.traces else ():
                    known = records.times[row] + self._settings.wait
                    self.output.trace(records, row, self._default, "default", known)
            elif fate and fate.label and not fate.is_learned:
                self.output.add(records, kept, fate.label, fate.source)

    def _not_outdated(self, records: PendingRecords, rows: range) -> Sequence[int]:
        """The labels of the others may have come and been forgotten, so silence says nothing."""
        if min(records.times) > self.state.forgotten_time:
            return rows
        kept = [row for row in rows if records.times[row] > self.state.forgotten_time]
        self.output.events["outdated"] += len(rows) - len(kept)
        if len(kept) < len(rows) and not self._has_met_outdated:
            self._has_met_outdated = True
            log.warning(
                "records have come that are older than the ids which are still remembered. They "
                "are answered but not learned, since they may have been learned before"
            )
        return kept

    def count_unmatched(self, watermark: Watermark, position: int) -> int:
        """Count the labels whose records should have come by now. Returns when more may be."""
        state, grace = self.state, min(max(self._settings.wait, _EARLY_BY[0]), _EARLY_BY[1])
        for offset in self.store.label_offsets(state.settled):
            state.settled, labels = offset, self.store.message(offset)
            if (due := max(labels.times) + state.skew + grace) > watermark.time:
                return int(due)
            if labels.at + grace > watermark.at:
                return int(labels.at + grace)
            self.output.events["unmatched"] += (unmatched := self._unmatched(labels))
            state.outages.gave_up(labels.source, unmatched)
        state.settled = position
        return NEVER

    def _unmatched(self, labels: PendingLabels) -> int:
        pairs = zip(labels.keys, labels.labels, strict=True)
        keys = (key for key, label in pairs if key and label and label != ERASED)
        states = map(self.store.id_state, keys)
        return sum(not (each and (each.versions or each.is_erased)) for each in states)

    def _forget(self, watermark: Watermark, most: int) -> int:
        """Returns when the next message can be."""
        state, settings = self.state, self._settings
        state.drop_epochs_before(state.forgotten * MOST_ROWS)
        end = min(state.released // MOST_ROWS, state.settled)
        for offset, message in self.store.outlines(0):
            is_remembered = offset >= state.forgotten
            state.forgotten = max(state.forgotten, min(offset, end))
            time = max(message.times) + settings.wait + settings.memory + state.skew
            at = message.at + LEAST_MEMORY
            if offset >= end:
                return NEVER
            if is_remembered and (most <= 0 or time > watermark.time or at > watermark.at):
                return int(max(time, at))
            if message.has_records:
                state.forgotten_time = max(state.forgotten_time, *message.times)
            self.store.drop(offset)
            most -= len(message.times)
        state.forgotten = max(state.forgotten, end)
        return NEVER
