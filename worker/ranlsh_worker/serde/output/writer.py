"""Records out: a batch of predictions as the records of the predictions topic."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ranlsh import Label, Predictions, class_name
from ranlsh_worker.serde.output.columns import (
    Choices,
    Listed,
    OutputColumn,
    Picked,
    Positions,
    Same,
    Shares,
    json_objects,
)
from ranlsh_worker.serde.output.schemas import output_fields
from ranlsh_worker.serde.output.typed import output_encoder
from ranlsh_worker.settings import RecordSettings

_STEPS = 10_000
"""Probabilities are rounded to four decimals."""
_DECIMALS = Choices([step / _STEPS for step in range(_STEPS + 1)])
_STATUSES = Choices(["warming_up", "ready", "unsure"])
_UNSURE = 2
_NOT_JSON = ("msgpack", "connect", "avro")
_FEWEST_BY_COLUMN = 32
"""Fewer rows are written sooner one by one."""

Columns = dict[str, OutputColumn]
"""Under the names of the `output_fields`, in their order."""


class Decisions(NamedTuple):
    """What is made of a batch's probabilities. Positions are among its classes, or -1 for none."""

    listed: NDArray[np.int32]
    probabilities: NDArray[np.float32]
    """Of those listed, with a row for each rank."""
    chosen: NDArray[np.int32]
    confidence: NDArray[np.float64]
    """Rounded."""
    columns: dict[str, list[Any]]
    """The fields that options add."""
    unsure: NDArray[np.bool_] | None = None


def likeliest(predictions: Predictions, top: int) -> Decisions:
    positions, probabilities = predictions.top(top)
    confidence = rounded(probabilities[:, 0])
    return Decisions(positions.T, probabilities.T, positions[:, 0], confidence, {})


class OutputWriter:
    """For the predictions of one partition."""

    def __init__(self, settings: RecordSettings, partition: int, topic: str = "") -> None:
        self._partition, self._topic = Same(partition), Same(topic)
        is_json = (settings.output_format or settings.format) not in _NOT_JSON
        self._by_column = is_json and not settings.copy  # a copy may have to be made portable
        self._encode = output_encoder(settings)
        self._fields = [field.name for field in output_fields(settings)]
        self._struct = msgspec.defstruct("Output", self._fields, gc=False)
        self._know(())

    def columns(
        self,
        predictions: Predictions,
        decided: Decisions,
        ids: list[Any],
        offsets: Sequence[int],
        model_offset: int | None,
    ) -> tuple[Columns, list[str | None]]:
        """Also gives the name of the class that each row predicts."""
        if predictions.classes != self._classes or _types(predictions.classes) != self._types:
            self._know(predictions.classes)
        status: Positions = predictions.ready.view(np.int8)
        if decided.unsure is not None:
            status = np.where(decided.unsure, _UNSURE, status)
        listed = Picked(self._names, decided.listed)
        columns: Columns = {
            "id": Listed(ids),
            "partition": self._partition,
            "offset": Listed(offsets),
            "prediction": Picked(self._labels, decided.chosen),
            "confidence": _decimals(decided.confidence),
            "probabilities": Shares(listed, _decimals(decided.probabilities)),
            "similarity": _decimals(predictions.similarity),
            "status": Picked(_STATUSES, status),
            "model_version": Listed(predictions.versions.tolist()),
            "model_offset": Same(model_offset),
            "topic": self._topic,
            **{name: Listed(each) for name, each in decided.columns.items()},
        }
        names = Picked(self._names, decided.chosen).values()
        return {name: columns[name] for name in self._fields}, names

    def encode(self, columns: Columns, wanted: Sequence[object]) -> list[bytes]:
        if self._by_column and len(wanted) >= _FEWEST_BY_COLUMN:
            return list(compress(json_objects(columns), wanted))
        return self._encode(self.structs(columns, wanted))

    def structs(self, columns: Columns, wanted: Sequence[object]) -> list[Any]:
        rows = map(self._struct, *(column.values() for column in columns.values()))
        return list(compress(rows, wanted))

    def _know(self, classes: tuple[Label, ...]) -> None:
        """Position -1 stands for no class."""
        self._classes, self._types = classes, _types(classes)
        self._labels = Choices([*classes, None])
        self._names = Choices([*map(class_name, classes), None])


def _types(classes: tuple[Label, ...]) -> list[type]:
    """To Python, 1 and True are equal."""
    return list(map(type, classes))


def rounded(probabilities: NDArray[Any]) -> NDArray[np.float64]:
    return _steps(probabilities) / _STEPS


def _decimals(probabilities: NDArray[Any]) -> Picked:
    return Picked(_DECIMALS, _steps(probabilities))


def _steps(probabilities: NDArray[Any]) -> Positions:
    steps: Positions = np.rint(np.fmin(probabilities, 1) * _STEPS).astype(np.intp)
    return steps
