"""Puts records and labels into one order, and counts each of them once."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ranlsh._entities.events import Activity, Outcomes, keys_for
from ranlsh._entities.lru import Keys, LruTable, Places
from ranlsh._entities.state import EVENT, RECORD
from ranlsh._features.labels import MAX_CLASSES, class_key
from ranlsh._native.compiler import kernel

REMEMBERED = 1 << 19
"""A record that comes again is known if it is among this many recent ones."""

Among = Sequence[tuple[Outcomes, ArrayLike]]
"""Labels, with the first row of a batch that may know each."""


class Events(NamedTuple):
    """Records and labels in the order in which they count."""

    events: NDArray[Any]
    keys: Keys
    is_new: NDArray[np.bool_]
    """For each record, whether it comes for the first time."""
    classes: NDArray[np.int64]
    """For each record, how many classes were known when it came."""


def held_type(kinds: int) -> np.dtype[Any]:
    numbers = [("known", "<f8"), ("time", "<f8"), ("mark", "<u8"), ("keys", "<u8", (kinds,))]
    return np.dtype([*numbers, ("label", "<u4"), ("sign", "<i4")])


class Sequencer:
    """All that is not kept for each entity: the classes, recent records, and labels not yet due."""

    def __init__(self, kinds: Sequence[str], positive: str | None) -> None:
        self.kinds = tuple(kinds)
        self.classes = {} if positive is None else {positive: 1}
        """Each class's number. Those past the limit share the number after the last."""
        self.positive = 2 if positive is None else 1
        """Unless it is named, it is the class that comes second, and so is likely the rarer."""
        self.tally = np.zeros(4, np.int64)
        """So far: the labels, the positive ones, their highest class number, and the records."""
        self.time = 0.0
        """Of the last record."""
        self.held = np.zeros(0, held_type(len(kinds)))
        """In order of `known`. It is replaced and never changed, so overlays can share it."""
        self.records = LruTable(RECORD.itemsize, REMEMBERED)

    def overlay(self) -> "Sequencer":
        over = copy(self)
        over.classes, over.tally = dict(self.classes), self.tally.copy()
        over.records = self.records.overlay()
        return over

    def shift(self, seconds: int) -> None:
        self.time, self.held = self.time + seconds, self.held.copy()
        self.held["known"] += seconds
        self.held["time"] += seconds
        self.records.rows.view(RECORD)["time"][1:] += seconds

    def change_kinds(self, kinds: Sequence[str]) -> None:
        held = np.zeros(len(self.held), held_type(len(kinds)))
        for name in ("known", "time", "mark", "label", "sign"):
            held[name] = self.held[name]
        for column, kind in enumerate(kinds):
            if kind in self.kinds:
                held["keys"][:, column] = self.held["keys"][:, self.kinds.index(kind)]
        self.kinds, self.held = tuple(kinds), held

    def advance(self, activity: Activity, among: Among) -> Events:
        """A label goes before the first record that is as late as it, and may know it."""
        count, times = len(activity), activity.times
        clock = np.maximum.accumulate(times) if count else np.array([self.time])
        due = np.searchsorted(self.held["known"], clock[-1], "right")
        labels, self.held = self.held[:due], self.held[due:]
        before = np.searchsorted(clock, labels["known"])
        for outcomes, earliest in (pair for pair in among if pair[0]):
            new = self._as_held(outcomes)
            places = np.maximum(np.searchsorted(clock, new["known"]), earliest)
            is_due = new["known"] <= clock[-1]
            labels = np.concatenate([labels, new[is_due]])
            before = np.concatenate([before, places[is_due]])
            self._hold(new[~is_due])
        self.time = float(times[-1]) if count else self.time

        events = np.zeros(len(labels) + count, EVENT)
        events["time"] = np.concatenate([labels["time"], times])
        events["row"], events["sign"] = np.maximum(np.arange(-len(labels), count), -1), 1
        events["label"][: len(labels)] = labels["label"]
        events["sign"][: len(labels)] = labels["sign"]
        marks = np.concatenate([labels["mark"], activity.marks])
        keys = np.concatenate([labels["keys"], keys_for(self.kinds, activity)])
        if len(labels) and count:
            known = np.concatenate([labels["known"], times])
            order = np.lexsort((known, np.concatenate([2 * before, 2 * np.arange(count) + 1])))
            events, marks, keys = events[order], marks[order], keys[order]

        is_new, classes = np.ones(count, np.bool_), np.zeros(count, np.int64)
        for run, places in self.records.visit(marks):
            records = self.records.rows.view(RECORD)[:, 0]
            _count_once(records, places, events[run], self.positive, self.tally, is_new, classes)
        return Events(events, keys, is_new, classes)

    def _as_held(self, outcomes: Outcomes) -> NDArray[Any]:
        names = outcomes.classes.tolist()
        numbers = {name: self._number(name) for name in dict.fromkeys(names)}
        new: NDArray[Any] = np.zeros(len(outcomes), self.held.dtype)
        new["known"], new["time"], new["mark"] = outcomes.known, outcomes.times, outcomes.marks
        new["keys"], new["sign"] = keys_for(self.kinds, outcomes), outcomes.signs
        new["label"] = list(map(numbers.__getitem__, names))
        if len(self.held) and min(new["sign"].min(), self.held["sign"].min()) < 0:
            self._wait_for_held(new)
        return new

    def _wait_for_held(self, new: NDArray[Any]) -> None:
        """A label cannot be taken back before it has counted, nor put back before that."""
        held = self.held[np.isin(self.held["time"], new["time"])]
        known = {(each["time"], each["keys"].tobytes()): each["known"] for each in held}
        for each in new if known else ():
            same = known.get((each["time"], each["keys"].tobytes()), -np.inf)
            each["known"] = max(each["known"], same)

    def _hold(self, new: NDArray[Any]) -> None:
        if len(new):
            new = new[np.argsort(new["known"], kind="stable")]
            places = np.searchsorted(self.held["known"], new["known"], "right")
            self.held = np.insert(self.held, places, new)

    def _number(self, name: str) -> int:
        if name not in self.classes:  # A model takes "Spam" for "spam", and so does this.
            key = class_key(name)
            name = next((known for known in self.classes if class_key(known) == key), name)
        if len(self.classes) < MAX_CLASSES:
            self.classes.setdefault(name, len(self.classes) + 1)
        return self.classes.get(name, MAX_CLASSES + 1)


@kernel
def _count_once(
    records: NDArray[Any],
    places: Places,
    events: NDArray[Any],
    positive: int,
    tally: NDArray[np.int64],
    is_new: NDArray[np.bool_],
    classes: NDArray[np.int64],
) -> None:
    """Clears the sign of what has been counted before, and tells each record the prior."""
    for i in range(len(events)):
        event, record = events[i], records[places[i]]
        if event.row >= 0:
            event.prior, classes[event.row] = (tally[1] + 0.5) / (tally[0] + 1), tally[2]
            if places[i]:
                event.label, event.own_time = record.label, record.time
                event.sign = is_new[event.row] = not record.is_counted
                record.is_counted = True
            tally[3] += event.sign
            continue
        if places[i] and event.sign < 0:
            record.label = 0 if record.label == event.label else record.label
        elif places[i]:
            event.sign = record.label != event.label
            record.label, record.time = event.label, event.time if event.sign else record.time
        tally[0] = max(tally[0] + event.sign, 0)
        tally[1] = min(max(tally[1] + event.sign * (event.label == positive), 0), tally[0])
        tally[2] = max(tally[2], event.label)
