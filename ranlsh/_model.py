"""The public model."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from ranlsh._entities.entities import Entities
from ranlsh._explain.explainer import checked
from ranlsh._explain.relevance import relevance_by_field
from ranlsh._features.describe import describe_fields, doubts_about, nearest_record
from ranlsh._features.frames import as_labels, as_records
from ranlsh._features.labels import Label
from ranlsh._features.schema import check_types
from ranlsh._features.values import Record
from ranlsh._learners.catalogue import build_learner, complete_settings
from ranlsh._pipeline.pipeline import Pipeline
from ranlsh._results import Explanation, Prediction, Predictions, Reasons, Unit
from ranlsh._storage import modelfile

Records = Sequence[Record] | NDArray[Any]
Labels = Sequence[Label | None] | NDArray[Any]
_EXPLAINED_REASONS = 10
_ENOUGH_TO_DOUBT = 32


class Model:
    """A classifier that learns record by record, whatever batches the records come in.

    A record is a dict, which may nest, or a vector. A label of None means "predict only".

    >>> model = Model()
    >>> model.learn([{"kg": 4, "says": "miaow"}, {"kg": 30, "says": "woof"}], ["cat", "dog"])
    >>> model.predict_one({"kg": 25, "says": "woof"}).label
    'dog'

    A record that cannot be used changes nothing. The rest of its batch is processed, and then a
    `RecordError` is raised; under `strict=False` it is listed in the result's `errors` instead.
    A model is for one thread at a time.
    """

    def __init__(
        self, kind: str = "adaptive", *, types: Mapping[str, str] | None = None, **settings: Any
    ) -> None:
        self._kind = kind
        self._settings = complete_settings(kind, settings)
        self._pipeline = Pipeline(partial(build_learner, kind, self._settings), check_types(types))

    def __repr__(self) -> str:
        return f"<Model {self.kind}: {len(self.classes)} classes, {self.units} units>"

    def predict(
        self, records: Records, *, strict: bool = True, reasons: int | Reasons = 0
    ) -> Predictions:
        """Predict each record, and change nothing."""
        return self.predict_learn(records, [None] * len(records), strict=strict, reasons=reasons)

    def predict_learn(
        self,
        records: Records,
        labels: Labels,
        *,
        strict: bool = True,
        delay: ArrayLike = 0,
        asked: ArrayLike = False,
        weight: ArrayLike = 1,
        reasons: int | Reasons = 0,
    ) -> Predictions:
        """Predict each record, and then learn it before the next.

        It leaves the same model as `learn`, and takes the same `delay`, `asked` and `weight`.
        `reasons` is how many to give for each record, or `Reasons`.
        A record whose label has a delay has had its answer, and gets none.
        """
        return self._pipeline.run(
            as_records(records),
            as_labels(labels),
            strict=strict,
            predict=True,
            delay=delay,
            asked=asked,
            weight=weight,
            reasons=None if reasons == 0 else checked(reasons),
        )

    def learn(
        self,
        records: Records,
        labels: Labels,
        *,
        delay: ArrayLike = 0,
        asked: ArrayLike = False,
        weight: ArrayLike = 1,
    ) -> None:
        """Learn the records in order. One whose label is None is passed over.

        `delay` is how many labels the model has learned since it predicted the record: its
        `version` now, less that of the prediction. Give it, or late labels make it too sure.
        `asked` marks a label that came because the model was in doubt. It is learned, but does
        not count towards the confidence. `weight` is how many records this one stands for, such
        as 10 where one in ten was kept; with 0 it is passed over.
        Each is one value, or one for each record.
        """
        self._pipeline.run(
            as_records(records),
            as_labels(labels),
            strict=True,
            predict=False,
            delay=delay,
            asked=asked,
            weight=weight,
        )

    def predict_one(self, record: Record) -> Prediction:
        """Predict one record, and change nothing."""
        return self.predict([record])[0]

    def predict_learn_one(self, record: Record, label: Label | None) -> Prediction:
        """Predict one record, and then learn it unless its label is None."""
        return self.predict_learn([record], [label])[0]

    def learn_one(
        self,
        record: Record,
        label: Label,
        *,
        delay: int = 0,
        asked: bool = False,
        weight: float = 1,
    ) -> None:
        """Learn one record."""
        self.learn([record], [label], delay=delay, asked=asked, weight=weight)

    def flush(self) -> None:
        """Learn the `pending` records now. Only models that learn in blocks have any."""
        self._pipeline.flush()

    def explain(self, record: Record) -> Explanation:
        """The prediction, the units, fields and words behind it, and each field's relevance."""
        answer = self.predict([record], reasons=_EXPLAINED_REASONS)
        prediction, units = answer[0], []
        if prediction.label is not None:
            pipeline, classes = self._pipeline, self.classes
            x = pipeline.encoder.encode([record]).x
            units = [
                Unit(classes[number], float(share), nearest_record(pipeline.schema, centre))
                for centre, number, share in zip(*pipeline.learner.active_units(x[0]), strict=True)
            ]
        why = Explanation(prediction, sorted(units, key=lambda u: -u.share), self.relevance())
        why.reasons = answer.reasons[0] if answer.reasons else []
        return why

    def relevance(self) -> dict[str, float]:
        """Each field's share in what the fields contribute to right answers, largest first."""
        return relevance_by_field(self._pipeline.schema, self._pipeline.learner)

    def to_bytes(self) -> bytes:
        """The bytes of a model file, from which the model goes on exactly as it would have."""
        state = {"kind": self.kind, "settings": self.settings, **self._pipeline.state()}
        return modelfile.pack(state)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The model that `to_bytes` gave, here or in an earlier release; or `ModelFileError`."""
        state = modelfile.unpack(data)
        try:
            model = cls(state["kind"], **state["settings"])
            model._pipeline.restore(state)
        except (LookupError, TypeError, ValueError) as error:
            message = f"the model file holds no model that this release knows ({error})"
            raise modelfile.ModelFileError(message) from error
        return model

    def save(self, path: str | os.PathLike[str], entities: Entities | None = None) -> None:
        """Write a model file. One that is there already is replaced whole or not at all.

        `entities` go into the same file, from which `Entities.load` reads them.
        """
        draft = Path(f"{os.fspath(path)}.{os.getpid()}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(self.to_bytes())
                file.writelines(entities.pieces() if entities else ())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file. Raises `ModelFileError` if it is damaged or too new."""
        return cls.from_bytes(Path(path).read_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies, and other libraries' pickles, go through the model file's bytes."""
        return self.from_bytes, (self.to_bytes(),)

    @property
    def kind(self) -> str:
        """One of `MODELS`."""
        return self._kind

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting of this kind of model, defaults included."""
        return dict(self._settings)

    @property
    def classes(self) -> tuple[Label, ...]:
        """Each class as its label first came, in order of arrival."""
        return self._pipeline.classes.labels

    @property
    def version(self) -> int:
        """Labelled records seen."""
        return self._pipeline.version

    @property
    def selected(self) -> int:
        """Labelled records that were worth learning."""
        return self._pipeline.selected

    @property
    def pending(self) -> int:
        """Labelled records that wait for their block to fill."""
        return self._pipeline.learner.pending

    @property
    def units(self) -> int:
        """The size of the network: at most the setting `max_units`."""
        return self._pipeline.learner.units

    @property
    def buckets(self) -> int:
        """The hash buckets in use."""
        return self._pipeline.learner.buckets

    @property
    def types(self) -> dict[str, str]:
        """The fields that were declared as text, categorical or numeric."""
        return dict(self._pipeline.schema.types)

    @property
    def fields(self) -> dict[str, str]:
        """How each field is read now, in a few words."""
        return describe_fields(self._pipeline.schema, self._pipeline.resting_groups())

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a user should be told once, oldest first."""
        doubts = doubts_about(self._pipeline.schema) if self.version >= _ENOUGH_TO_DOUBT else []
        return (*self._pipeline.warnings.values(), *doubts)

    @property
    def ignored_fields(self) -> dict[str, str]:
        """The fields that the model does not use, or only in part, each with the reason."""
        return dict(self._pipeline.schema.ignored)
