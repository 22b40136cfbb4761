"""Label resolution: which records a label is for, and when they become examples.

An id names one record, and a label belongs to what was served under it before the label was known.
"""

import logging

from ranlsh_worker.join.output import JoinOutput, label_of
from ranlsh_worker.join.pending import (
    ERASED,
    FORGOTTEN,
    MOST_ROWS,
    PendingLabels,
    PendingRecords,
)
from ranlsh_worker.join.settings import HOUR, JoinSettings
from ranlsh_worker.join.state import JoinState
from ranlsh_worker.join.store import Fate, IdState, JoinStore
from ranlsh_worker.join.versions import is_another_record, is_partial, own_values

log = logging.getLogger(__name__)

_MOST_VERSIONS = 4
"""Of one id: the first, and the latest few."""
_MOST_SKEW = 26 * HOUR
"""Between two time zones."""
_NOTABLE_SKEW = HOUR // 4
_NO_EXAMPLE = Fate()


class Resolver:
    """What it puts into the store follows from the log alone, so a replay gives the same."""

    def __init__(
        self, store: JoinStore, settings: JoinSettings, state: JoinState, output: JoinOutput
    ) -> None:
        self._store, self._settings, self._state, self._output = store, settings, state, output
        self._latest = 0
        """The time of the last record."""

    def meet_records(self, first: int, records: PendingRecords) -> None:
        self._state.waiting += len(records.keys)
        self._state.outages.served(records.times)
        self._latest = records.times[-1]
        repeated = set(self._store.add_new_ids(first, records.keys))
        labelled = {row for row, label in enumerate(records.labels) if label}
        for row in sorted(repeated | labelled):
            seq, key, label = first + row, records.keys[row], records.labels[row]
            known = self._id_state(key, seq) if key and row in repeated else IdState(seq)
            self._meet_record(known, seq, records, label)
            if key:
                self._store.set_id_state(key, known)

    def meet_labels(self, first: int, labels: PendingLabels) -> None:
        for row, (key, label) in enumerate(zip(labels.keys, labels.labels, strict=True)):
            if not key:
                continue
            known = self._id_state(key, first + row)
            if label and label != ERASED:
                time = labels.times[row] if labels.timed else None
                self._meet_label(known, first + row, label, time, labels.source)
            else:
                if known.is_erased != (label == ERASED):
                    self._retrace(known, 1 if known.is_erased else -1)
                known.is_forgotten, known.is_erased = label is FORGOTTEN, label == ERASED
            self._store.set_id_state(key, known)

    def _retrace(self, known: IdState, sign: int) -> None:
        """A label that waits to be learned is in its entities' past, and `forget` cannot see it."""
        for each in known.versions:
            fate = self._store.fate(each)
            if fate and not fate.is_learned and each >= self._state.released:
                self._output.trace(*self._store.record(each), fate.label, fate.source, None, sign)

    def _id_state(self, key: bytes, seq: int) -> IdState:
        known = self._store.id_state(key) or IdState(seq)
        versions = [each for each in known.versions if each >= self._state.forgotten * MOST_ROWS]
        if known.versions and not versions:
            return IdState(seq, is_erased=known.is_erased)
        known.last, known.versions = seq, versions
        return known

    def _meet_record(
        self, known: IdState, seq: int, records: PendingRecords, label: bytes | None
    ) -> None:
        time = records.times[seq % MOST_ROWS]
        if known.is_erased:
            self._settle(seq, _NO_EXAMPLE)
        elif not known.versions:
            self._begin(known, seq, time, label)
        else:
            values = own_values(records, seq % MOST_ROWS)
            earlier = [own_values(*self._store.record(each)) for each in known.versions]
            is_copy = values in earlier
            waits = not known.label and time <= self._deadline(known)
            if not (waits or is_copy) and is_another_record(earlier[0], values):
                self._output.events["repeated_id"] += 1
                known.versions, known.label = [], b""
                self._begin(known, seq, time, label)
            elif label:  # its other fields may give the outcome away
                self._settle(seq, _NO_EXAMPLE)
                self._meet_label(known, seq, label, time, "")
            else:
                self._output.events["repeated_id"] += 1
                self._add_version(known, seq, time, is_copy or is_partial(earlier[0], values))

    def _begin(self, known: IdState, seq: int, time: int, label: bytes | None) -> None:
        """For the first record of an id, whose label may have come with it or before it."""
        known.is_forgotten, epoch = False, self._state.epoch_of_reading(seq)
        known.versions, skew = [seq], time - (time if known.time is None else known.time)
        if label:
            known.label, known.time, known.source = label, time, None
            self._teach(seq, seq, known, "inline")
        elif known.label and -skew > epoch.wait and not epoch.default_label:
            self._output.events["too_late"] += 1  # on a backlog, it was only read first
            known.label = b""
        elif known.label and skew <= self._settings.memory + _MOST_SKEW:
            self._output.events["early"] += 1
            self._note_match(known, skew)
            self._teach(seq, seq, known, "late")
        else:
            known.label = b""

    def _add_version(self, known: IdState, seq: int, time: int, is_needless: bool) -> None:
        """A label may have been read before the version, and yet be dated after it."""
        if is_needless or (known.label and (known.time is None or known.time <= time)):
            self._settle(seq, _NO_EXAMPLE)
            return
        known.versions.append(seq)
        if len(known.versions) > _MOST_VERSIONS:
            self._settle(known.versions.pop(1), _NO_EXAMPLE)
        if known.label:
            self._teach(seq, seq, known, "late")

    def _meet_label(
        self, known: IdState, seq: int, label: bytes, time: int | None, source: str
    ) -> None:
        events, epoch = self._output.events, self._state.epoch_of_reading(seq)
        is_dated = time is not None and known.time is not None and source == known.source
        if known.is_erased:
            return
        if known.label and not known.is_forgotten and is_dated and (time or 0) < (known.time or 0):
            events["outdated"] += 1
            return
        is_first = not known.label
        is_late = known.versions and time is not None and time > self._deadline(known)
        if is_first and is_late and not epoch.default_label:
            events["too_late"] += 1
            return
        is_repeat = not is_first and label_of(label).name == label_of(known.label).name
        is_again, known.is_forgotten = known.is_forgotten, False
        known.label, known.time, known.source = label, time, source
        if not known.versions:
            self._state.outages.source(source).unmatched += 1
        elif is_repeat and not is_again:
            events["second_label"] += 1
        else:
            replaced = [self._teach(each, seq, known, "late", is_again) for each in known.versions]
            events["joined" if is_first and not any(replaced) else "corrected"] += 1
            records, row = self._store.record(known.versions[0])
            self._note_match(known, 0 if time is None else records.times[row] - time)

    def _teach(
        self, record: int, seq: int, known: IdState, source: str, is_again: bool = False
    ) -> bool:
        """Give a record the label that its id got at `seq`. True if it had learned another.

        Under a default label it is learned only when its wait ends, like those that get none.
        """
        state, before, label = self._state, self._store.fate(record), known.label
        is_released, learned = record < state.released, b""
        if before and (before.is_learned or is_released):
            learned = before.label
        elif is_released:
            learned = state.default_given(record)
        is_due = bool(learned) or is_released or not state.epoch_of_reading(seq).default_label
        self._settle(record, Fate(label, source, is_due))
        records, row = self._store.record(record)
        stood = b"" if is_again else before.label if before else learned
        if records.traces and (not stood or label_of(stood).name != label_of(label).name):
            for each, sign in (stood, -1), (label, 1):
                self._output.trace(records, row, each, source, known.time, sign)
        if is_due and (is_again or not learned or label_of(learned).name != label_of(label).name):
            if records.times[row] <= state.forgotten_time and state.default_given(record):
                return False  # like those beside it that got no label
            self._output.add(records, [row], label, "correction" if learned else source, learned)
            return bool(learned)
        return False

    def _settle(self, record: int, fate: Fate) -> None:
        if self._store.set_fate(record, fate) and record >= self._state.released:
            self._state.waiting -= 1

    def _deadline(self, known: IdState) -> int:
        records, row = self._store.record(known.versions[-1])
        return records.times[row] + self._settings.wait

    def _note_match(self, known: IdState, skew: int) -> None:
        state = self._state
        state.outages.source(known.source or "").matched(max(self._latest, known.time or 0))
        if skew > max(state.skew, _NOTABLE_SKEW):
            if not state.skew:
                log.warning(
                    "labels are dated before their records, by %.1f hours. They are joined by "
                    "their ids all the same. Is one of the two in local time, without its zone?",
                    skew / HOUR,
                )
            state.skew = min(skew, _MOST_SKEW)
