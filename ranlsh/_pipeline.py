"""The way of a batch through encoder and learner, cut wherever either changes shape."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import repeat

import numpy as np

from ranlsh._features.columns import Columns
from ranlsh._features.encoder import Encoder
from ranlsh._features.values import (
    MAX_CLASSES,
    VECTORS,
    Fields,
    Label,
    Record,
    RecordError,
    class_name,
    class_names,
    flatten,
    is_tags,
)
from ranlsh._learners.contract import UNLABELLED, Floats, Ints, Learner, Scores, State
from ranlsh._results import Predictions

REFITS = (1, 2, 8, 32, 128, 512, 2048)
"""At these counts of labelled records, while it warms up, a model starts afresh."""
REVIEW = 512
"""After that, new fields and categories get their columns once in this many."""
NEW_CLASS = -2


class Pipeline:
    def __init__(self, new_learner: Callable[[], Learner]) -> None:
        self._new_learner = new_learner
        self.learner = new_learner()
        self.encoder = Encoder(Columns(), None)
        self.classes: list[Label] = []
        self.version = 0
        self.selected = 0
        self._class_numbers: dict[str | None, int] = {None: UNLABELLED}
        self._first_records: list[Fields] = []
        self._first_classes: list[int] = []

    def run(
        self, records: Sequence[Record], labels: Sequence[object], *, strict: bool, predict: bool
    ) -> Predictions:
        names, errors = class_names(labels)
        versions = np.empty(len(records), np.int64)
        scored: list[tuple[int, Scores]] = []
        foreign: list[int] = []
        start = 0
        while start < len(records):
            y = self._next_stretch(names[start : start + REVIEW])
            end = start + len(y)
            if y[-1] == NEW_CLASS and len(self.classes) == MAX_CLASSES:
                message = (
                    f"the label {labels[end - 1]!r} is past the limit of {MAX_CLASSES} classes"
                )
                errors[end - 1], y[-1] = RecordError("too_many_classes", message), UNLABELLED
            stretch = records[start:end]
            x, unusable, unknown = self.encoder.encode(stretch, y != UNLABELLED)
            foreign += [start + row for row in unknown]
            for row, error in unusable.items():
                errors[start + row], y[row] = error, UNLABELLED
            labelled = y != UNLABELLED
            versions[start:end] = labelled.cumsum() - labelled + self.version
            if scores := self._advance(stretch, labels[end - 1], x, y, predict):
                scored.append((start, scores))
            start = end
        if errors and strict:
            row = min(errors)
            raise RecordError(errors[row].reason, f"record {row}: {errors[row]}")

        probabilities = np.zeros((len(records), len(self.classes) * predict), np.float32)
        similarity = np.zeros(len(records), np.float32)
        for start, (part, familiar) in scored:
            probabilities[start : start + len(part), : part.shape[1]] = part
            similarity[start : start + len(part)] = familiar
        similarity[foreign] = 0
        for row in errors:
            probabilities[row] = similarity[row] = 0
        ready = versions >= self.learner.warm_up
        return Predictions(tuple(self.classes), probabilities, similarity, versions, ready, errors)

    def _next_stretch(self, names: list[str | None]) -> Ints:
        """Number the labels, up to the next milestone or the first of a new class."""
        numbers = list(map(self._class_numbers.get, names, repeat(NEW_CLASS)))
        if NEW_CLASS in numbers:
            del numbers[numbers.index(NEW_CLASS) + 1 :]
        y = np.array(numbers, np.int32)
        (labelled,) = (y != UNLABELLED).nonzero()
        due = self._next_milestone() - self.version
        return y[: labelled[due - 1] + 1] if len(labelled) >= due else y

    def _next_milestone(self) -> int:
        warm_up = self.learner.warm_up
        if self.version < warm_up:
            return min(count for count in (*REFITS, warm_up) if count > self.version)
        return (self.version // REVIEW + 1) * REVIEW

    def _advance(
        self, records: Sequence[Record], last_label: object, x: Floats, y: Ints, predict: bool
    ) -> Scores | None:
        """Take in a stretch, of which only the last record can change the model's shape."""
        labelled = np.flatnonzero(y != UNLABELLED)
        warming = self.version < self.learner.warm_up
        milestone = self.version + len(labelled) == self._next_milestone()
        self.version += len(labelled)

        # The last record is predicted by the old shape, and learned by the new.
        last = int(y[-1])
        held_back = last == NEW_CLASS or (warming and milestone)
        if held_back:
            y[-1] = UNLABELLED
        scores = self._feed(x, y, predict) if self.classes else None
        y[-1] = self._add_class(last_label) if last == NEW_CLASS else last

        if warming:
            self._first_records += [
                dict(sorted(flatten(records[row]).items())) for row in labelled.tolist()
            ]
            self._first_classes += y[labelled].tolist()
        if warming and milestone:
            self._start_afresh(records[-1])
        elif held_back:
            self._resize()
            self._feed(x[-1:], y[-1:], predict=False)
        if milestone and not warming and self.encoder.columns.adopt_strays(REVIEW):
            self.encoder = Encoder(self.encoder.columns, self.encoder.vector_length)
            self._resize()
        return scores

    def _feed(self, x: Floats, y: Ints, predict: bool) -> Scores | None:
        before, scores = self.learner.selected, None
        if predict:
            scores = self.learner.predict_learn(x, y)
        elif (labelled := y != UNLABELLED).any():
            self.learner.learn(x[labelled], y[labelled])
        self.selected += self.learner.selected - before
        return scores

    def flush(self) -> None:
        before = self.learner.selected
        self.learner.flush()
        self.selected += self.learner.selected - before

    def _add_class(self, label: object) -> int:
        self._class_numbers[class_name(label)] = len(self.classes)
        self.classes.append(label.item() if isinstance(label, np.generic) else label)  # type: ignore[arg-type]
        return len(self.classes) - 1

    def _resize(self) -> None:
        self.learner.resize(self.encoder.width, len(self.classes))

    def _start_afresh(self, newest: Record) -> None:
        """Fit the columns to all the records so far, and teach those to a new learner."""
        length = self.encoder.vector_length
        if self.version == 1 and isinstance(newest, VECTORS) and not is_tags(newest):
            length = len(newest)
        columns = Columns.fitted_to(self._first_records)
        x = Encoder(columns, None).encode(self._first_records, np.zeros(self.version, np.bool_)).x
        y = np.array(self._first_classes, np.int32)

        self.encoder, self.learner = Encoder(columns, length), self._new_learner()
        self._resize()
        if len(y) > 1:
            self.learner.learn(x[:-1], y[:-1])
        self._feed(x[-1:], y[-1:], predict=False)
        if self.version == self.learner.warm_up:
            self._first_records, self._first_classes = [], []

    def state(self) -> State:
        columns = asdict(self.encoder.columns)
        columns["strays"] = {
            name: sorted(values, key=lambda value: isinstance(value, str))
            for name, values in sorted(columns["strays"].items())
        }
        return {
            "classes": self.classes,
            "version": self.version,
            "selected": self.selected,
            "columns": columns,
            "vector_length": self.encoder.vector_length,
            "first_records": self._first_records,
            "first_classes": self._first_classes,
            "learner": self.learner.state() if self.classes else None,
        }

    def restore(self, state: State) -> None:
        for label in state["classes"]:
            self._add_class(label)
        self.version, self.selected = state["version"], state["selected"]
        self.encoder = Encoder(Columns(**state["columns"]), state["vector_length"])
        self._first_records, self._first_classes = state["first_records"], state["first_classes"]
        if self.classes:
            self.learner.restore(state["learner"])
