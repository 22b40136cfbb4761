"""The way of a batch through encoder and learner, cut wherever either changes shape."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ranlsh._explain.explainer import Explainer
from ranlsh._features.cells import thinned
from ranlsh._features.encoder import Encoded, Encoder
from ranlsh._features.labels import MAX_CLASSES, class_name, class_names
from ranlsh._features.review import retire_idle, review
from ranlsh._features.schema import LABEL, Schema
from ranlsh._features.stored import meaning_of, schema_from
from ranlsh._features.values import Record, RecordError
from ranlsh._learners.adaptive.learner import AdaptiveLearner
from ranlsh._learners.contract import UNLABELLED, Arrivals, Ints, Learner, Scores, State
from ranlsh._pipeline.answers import AnswerSheet, count_versions
from ranlsh._pipeline.arrivals import arrivals_of
from ranlsh._pipeline.classes import NEW_CLASS, ClassIndex, kept_at_review, kept_to_make_room
from ranlsh._pipeline.notices import Notices
from ranlsh._pipeline.vectors import Vectors
from ranlsh._pipeline.warmup import REVIEW, FirstRecords, next_milestone
from ranlsh._results import Predictions, Reasons


class Stretch(NamedTuple):
    """Records of which only the last can change the model's shape."""

    records: Sequence[Record]
    encoded: Encoded
    arrivals: Arrivals | None
    explainer: Explainer | None = None


class Pipeline:
    def __init__(self, new_learner: Callable[[], Learner], types: dict[str, str]) -> None:
        self._new_learner = new_learner
        self.learner = new_learner()
        self.classes = ClassIndex((), (), 0, types.get(LABEL) == "categorical")
        self.version = 0
        self.warnings = Notices()
        self._selected_before = 0
        """With the learner's own count, this makes that of the model, across fresh starts."""
        self._vectors = Vectors()
        self._first = FirstRecords()
        self._read_by(Schema(isinstance(self.learner, AdaptiveLearner), types=types))

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def selected(self) -> int:
        return self._selected_before + self.learner.selected

    def run(
        self,
        records: Sequence[Record],
        labels: Sequence[object],
        *,
        strict: bool,
        predict: bool,
        delay: ArrayLike,
        asked: ArrayLike,
        weight: ArrayLike,
        reasons: Reasons | None = None,
    ) -> Predictions:
        if len(records) != len(labels):
            raise ValueError(f"there are {len(records)} records but {len(labels)} labels")
        names, errors = class_names(labels)
        answers, start = AnswerSheet(len(labels), errors), 0
        arrivals = arrivals_of(names, delay, asked, weight)
        if arrivals is not None:
            self._check_weights(arrivals["weight"])
            for row in np.flatnonzero(arrivals["weight"] == 0).tolist():
                names[row] = None
        answers.reasons = [[] for _ in labels] if reasons else None
        if not self.version and names.count(None) == len(names):
            records = thinned(records)
        while start < len(labels):
            numbers = self._next_stretch(names[start : start + REVIEW])
            end = start + len(numbers)
            part = records if len(numbers) == len(labels) else records[start:end]
            encoded, y = self._encode(part, numbers, names[end - 1])
            if encoded.errors or encoded.foreign:
                errors.update({start + row: error for row, error in encoded.errors.items()})
                answers.foreign += [start + row for row in encoded.foreign]
            if self.classes.has_met_variant and "spelling" not in self.warnings:
                self._tell_of_variants(names[start:end], y)
            classes, version = self.classes.labels, self.version
            self.version = count_versions(y, version, answers.versions[start:end])
            explainer = self._explainer(reasons, part) if reasons else None
            came = None if arrivals is None else arrivals[start:end]
            stretch = Stretch(part, encoded, came, explainer)
            if scores := self._advance(stretch, labels[end - 1], y, version, predict):
                answers.add(start, classes, scores, explainer.found if explainer else {})
            start = end
        if strict:
            answers.raise_first_error()
        return answers.predictions(self.classes.labels if predict else (), self.learner.warm_up)

    def _check_weights(self, weights: NDArray[np.float64]) -> None:
        if not isinstance(self.learner, AdaptiveLearner) and not np.isin(weights, (0, 1)).all():
            raise ValueError("only the adaptive model takes a weight other than 0 or 1")

    def _tell_of_variants(self, names: list[str | None], y: Ints) -> None:
        for name, number in zip(names, y.tolist(), strict=True):
            if number >= 0 and self.classes.is_variant(name):
                self.warnings.merged_labels(self.classes.labels[number], str(name))

    def _explainer(self, reasons: Reasons, records: Sequence[Record]) -> Explainer | None:
        """None while the model knows no two classes, or not the one to explain."""
        (label,) = self.classes.numbers([class_name(reasons.of)])
        if label == NEW_CLASS or len(self.classes) < 2:
            return None
        return Explainer(reasons, label, self.learner, self.encoder, records)

    def _next_stretch(self, names: list[str | None]) -> list[int]:
        """Number the labels, up to the next milestone or the first of a new class."""
        due = next_milestone(self.version, self.learner.warm_up) - self.version
        y = self.classes.numbers(names[:due] if len(names) > due and all(names[:due]) else names)
        if len(y) > due:
            labelled = np.flatnonzero(np.array(y) != UNLABELLED)
            return y[: labelled[due - 1] + 1] if len(labelled) >= due else y
        return y

    def _encode(
        self, records: Sequence[Record], numbers: list[int], last_name: str | None
    ) -> tuple[Encoded, Ints]:
        """The rows that are refused have an error, and no class."""
        length = self._vectors.length
        errors = self._vectors.check(records, numbers)
        if self._vectors.length != length:
            self.warnings.new_length()
        if numbers[-1] == NEW_CLASS and self.classes.is_crowded and not errors:
            errors = self._admit_past_limit(str(last_name))
        y = np.frombuffer(bytearray(struct.pack(f"{len(numbers)}i", *numbers)), np.int32)
        if errors:
            y[list(errors)] = UNLABELLED
        encoded = self.encoder.encode(records, y)
        encoded.errors.update(errors)
        return encoded, y

    def _admit_past_limit(self, name: str) -> dict[int, RecordError]:
        """A label that comes a second time is no one-off, and others will make room for it."""
        if name in self.classes.refused and isinstance(self.learner, AdaptiveLearner):
            return {}
        self.classes.refuse(name)
        self.warnings.no_room(name)
        message = f"the label {name!r} is past the limit of {MAX_CLASSES} classes"
        return {0: RecordError("too_many_classes", message)}

    def _advance(
        self, stretch: Stretch, last_label: object, y: Ints, version: int, predict: bool
    ) -> Scores | None:
        warming = version < self.learner.warm_up
        milestone = self.version == next_milestone(version, self.learner.warm_up)

        # The last record is predicted by the old shape, and learned by the new.
        last = int(y[-1])
        held_back = last == NEW_CLASS or (warming and milestone)
        if held_back:
            y[-1] = UNLABELLED
        scores = self._feed(stretch, y, 0, predict) if self.classes.labels else None
        if held_back:
            y[-1] = self._add_class(last_label) if last == NEW_CLASS else last

        if warming:
            self._first.add(stretch.records, y, stretch.arrivals, self.schema)
        if warming and milestone:
            self._start_afresh(stretch.records[-1])
        elif held_back:
            self._resize()
            self._feed(stretch, y, len(y) - 1, predict=False)
        if milestone and not warming:
            self._review(self.version - max(self.version - REVIEW, self.learner.warm_up))
        return scores

    def _feed(self, stretch: Stretch, y: Ints, first: int, predict: bool) -> Scores | None:
        """Give the learner the rows from `first` up to the end of `y`."""
        _, encoded, arrivals, explainer = stretch
        if explainer and predict:
            return explainer.predict_learn(encoded, y, arrivals)
        x, terms = encoded.x, encoded.terms
        if first or len(y) < len(x):
            arrivals = None if arrivals is None else arrivals[first : len(y)]
            x, terms, y = x[first : len(y)], terms.rows(first, len(y)), y[first:]
        if isinstance(self.learner, AdaptiveLearner):
            scores = self.learner.predict_learn(x, y, terms, arrivals)
            return scores if predict else None
        if predict:
            return self.learner.predict_learn(x, y)
        if (labelled := y != UNLABELLED).any():
            self.learner.learn(x[labelled], y[labelled])
        return None

    def _add_class(self, label: object) -> int:
        if self.classes.is_full and isinstance(self.learner, AdaptiveLearner):
            self._keep_classes(self.learner, kept_to_make_room(self.learner.class_history()))
        self.classes.add(label)
        return len(self.classes) - 1

    def _keep_classes(self, learner: AdaptiveLearner, kept: list[int]) -> None:
        self.warnings.dropped_classes(len(self.classes) - len(kept))
        learner.narrow(classes=kept)
        self.classes = self.classes.only(kept)

    def _start_afresh(self, newest: Record) -> None:
        """Fit the fields to all the records so far, and teach those to a new learner."""
        if self.version == 1:
            self._vectors.start_with(newest)
        self.encoder, encoded = self._first.encode_afresh(self.schema)
        if self._vectors.length is not None:  # The first records are kept as maps.
            self._read_by(self.schema)
        stretch = Stretch(self._first.records, encoded, self._first.all_arrivals())
        y, selected = np.array(self._first.classes, np.int32), self.selected
        self.learner = self._new_learner()
        self._resize()
        if len(y) > 1:
            self._feed(stretch, y[:-1], 0, predict=False)
        self._selected_before = selected - self.learner.selected
        self._feed(stretch, y, len(y) - 1, predict=False)
        if self.version == self.learner.warm_up:
            self._first = FirstRecords()

    def _review(self, records: int) -> None:
        learner, kept = self.learner, None
        self.classes.review()
        if isinstance(learner, AdaptiveLearner) and (
            busy := kept_at_review(learner.class_history())
        ):
            self._keep_classes(learner, busy)
        changed = review(self.schema, records)
        if changed:
            self._resize()
        if isinstance(learner, AdaptiveLearner) and (kept := retire_idle(self.schema)):
            learner.narrow(features=kept.columns, groups=kept.groups)
        if changed or kept:
            self._read_by(self.schema)

    def _read_by(self, schema: Schema) -> None:
        self.encoder = Encoder(schema, self._vectors.length is not None)

    def _resize(self) -> None:
        width, classes = len(self.schema.columns), len(self.classes)
        if isinstance(self.learner, AdaptiveLearner):
            self.learner.resize(width, classes, self.schema.kinds_of_groups())
        else:
            self.learner.resize(max(width, 1), classes)

    def flush(self) -> None:
        self.learner.flush()

    def resting_groups(self) -> list[int]:
        return self.learner.resting_groups() if isinstance(self.learner, AdaptiveLearner) else []

    def state(self) -> State:
        return {
            "classes": self.classes.labels,
            "refused_classes": list(self.classes.refused),
            "refusals": self.classes.refusals,
            "version": self.version,
            "selected": self.selected,
            "warnings": list(self.warnings.items()),
            "schema": meaning_of(self.schema),
            "vectors": asdict(self._vectors),
            "first_records": [dict(sorted(each.items())) for each in self._first.records],
            "first_classes": self._first.classes,
            "first_arrivals": self._first.arrivals,
            "learner": self.learner.state() if self.classes else None,
        }

    def restore(self, state: State) -> None:
        is_exact = state["schema"]["types"].get(LABEL) == "categorical"
        refusals = state["refused_classes"], state.get("refusals", 0)
        self.classes = ClassIndex(state["classes"], *refusals, is_exact)
        self.warnings = Notices(state["warnings"])
        self._vectors = Vectors(**state["vectors"])
        self._first = FirstRecords(
            state["first_records"], state["first_classes"], state["first_arrivals"]
        )
        self._read_by(schema_from(state["schema"]))
        if self.classes:
            self.learner.restore(state["learner"])
        self.version = state["version"]
        self._selected_before = state["selected"] - self.learner.selected
