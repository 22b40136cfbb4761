"""Records out: a batch of predictions as the records of the predictions topic."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ranlsh import Label, Predictions, class_name
from ranlsh_worker.serde.schemas import output_fields
from ranlsh_worker.serde.typed import output_encoder
from ranlsh_worker.settings import PartitionSettings

_STEPS = 10_000
"""Probabilities are rounded to four decimals."""

Output = Any
"""A struct with the `output_fields` of the writer's settings."""


class Decisions(NamedTuple):
    """What is made of a batch's probabilities. Positions are among its classes, or -1 for none."""

    listed: NDArray[np.int32]
    probabilities: NDArray[np.float64]
    """Of those listed, with a row for each rank."""
    chosen: NDArray[np.int32]
    confidence: NDArray[np.float64]
    columns: dict[str, Iterable[Any]]
    """The fields that options add or change."""


def likeliest(predictions: Predictions, top: int) -> Decisions:
    positions, probabilities = predictions.top(top)
    by_rank = rounded(probabilities.T)
    return Decisions(positions.T, by_rank, positions[:, 0], by_rank[0], {})


class OutputWriter:
    """For the predictions of one partition."""

    def __init__(self, settings: PartitionSettings, partition: int) -> None:
        self._top = settings.top
        self._partition = partition
        self.encode = output_encoder(settings)
        self._fields = [field.name for field in output_fields(settings)]
        self._struct = msgspec.defstruct("Output", self._fields, gc=False)
        self._know(())

    def outputs(
        self,
        predictions: Predictions,
        ids: Iterable[Any],
        offsets: Iterable[int],
        model_offset: int | None = None,
        decisions: Decisions | None = None,
    ) -> tuple[list[Output], list[str | None]]:
        """Each row's output, and the name of the class that it predicts."""
        if predictions.classes != self._classes or _types(predictions.classes) != self._types:
            self._know(predictions.classes)
        decided = decisions or likeliest(predictions, self._top)
        names_by_rank = self._names.take(decided.listed).tolist()
        columns: dict[str, Iterable[Any]] = {
            "id": ids,
            "partition": repeat(self._partition),
            "offset": offsets,
            "prediction": self._labels.take(decided.chosen).tolist(),
            "confidence": decided.confidence.tolist(),
            "probabilities": _by_class(names_by_rank, decided.probabilities.tolist()),
            "similarity": rounded(predictions.similarity).tolist(),
            "status": ["ready" if ready else "warming_up" for ready in predictions.ready.tolist()],
            "model_version": predictions.versions.tolist(),
            "model_offset": repeat(model_offset),
            **decided.columns,
        }
        outputs = list(map(self._struct, *(columns[name] for name in self._fields)))
        return outputs, self._names.take(decided.chosen).tolist()

    def _know(self, classes: tuple[Label, ...]) -> None:
        """Position -1 stands for no class."""
        self._classes, self._types = classes, _types(classes)
        self._labels = np.array([*classes, None], object)
        self._names = np.array([*map(class_name, classes), None], object)


def _types(classes: tuple[Label, ...]) -> list[type]:
    """To Python, 1 and True are equal."""
    return list(map(type, classes))


def rounded(probabilities: NDArray[Any]) -> NDArray[np.float64]:
    steps: NDArray[np.float64] = np.rint(probabilities * _STEPS).astype(float)
    return steps / _STEPS


def _by_class(names: list[list[str]], probabilities: list[list[float]]) -> list[dict[str, float]]:
    """Turn ranks into rows. A class of probability 0 is left out: it may not have come yet."""
    rows: list[dict[str, float]] = [{} for _ in names[0]]
    for rank in zip(names, probabilities, strict=True):
        for row, name, probability in zip(rows, *rank, strict=True):
            if probability:
                row[name] = probability
    return rows
