"""From the answers that were given over HTTP to what a worker publishes and counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ranlsh import class_name
from ranlsh_worker.http.messages import Posted
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.formats.codecs import Fields, output_codec
from ranlsh_worker.serde.input.batch import OutputRecords
from ranlsh_worker.serde.output.schemas import output_fields
from ranlsh_worker.serde.output.typed import output_encoder
from ranlsh_worker.serving.asking import DOUBT, RANDOM
from ranlsh_worker.serving.checks import Stated, stated_numbers
from ranlsh_worker.serving.outcome import Outcome

_FAMILIAR = 0.5


class Republished(NamedTuple):
    """Beside the records."""

    outputs: list[bytes]
    """In the format of an example."""
    classes: list[str | None]
    stated: Stated
    versions: list[int]


class Republisher:
    """For one partition. An answer may be from before the options changed."""

    def __init__(self, settings: WorkerSettings, partition: int) -> None:
        self._settings, self._partition = settings.records, partition
        self._codec, self._encode = output_codec(settings.records), output_encoder(settings.records)
        fields = output_fields(settings.records)
        self._blank = {each.name: False if each.type == "boolean" else None for each in fields}

    def publish(
        self, records: dict[int, Posted], offsets: Sequence[int], outcome: Outcome
    ) -> Republished:
        """`offsets` are those of the chunk, in which the records have their rows."""
        answers = [
            (each.answer or {}) | {"partition": self._partition, "offset": offsets[row]}
            for row, each in records.items()
        ]
        outputs = published = self._codec.encode_all(answers)
        if self._settings.output_format in ("connect", "avro"):
            published = self._encode(map(self._fitted, answers))
        outcome.predictions = OutputRecords(list(records), published)
        outcome.predicted = classes = [class_name(each["prediction"]) for each in answers]
        statuses = [each["status"] for each in answers if each["status"] != "warming_up"]
        outcome.unsure = statuses.count("unsure")
        outcome.unfamiliar = sum(
            each["status"] != "warming_up" and each["similarity"] < _FAMILIAR for each in answers
        )
        confidence, scores = (
            np.array([each.get(name) for each in answers], np.float64)
            for name in ("confidence", "score")
        )
        stated = stated_numbers([each["offset"] for each in answers], confidence, scores)
        if self._settings.ask:
            self._ask(records, answers, stated, outcome)
        return Republished(outputs, classes, stated, [each["model_version"] for each in answers])

    def _ask(
        self, records: dict[int, Posted], answers: list[Fields], stated: Stated, outcome: Outcome
    ) -> None:
        asked = [RANDOM if a.get("random") else DOUBT if a.get("ask") else None for a in answers]
        pairs = zip(asked, records.values(), strict=True)
        stated["fair"] = [why == RANDOM or bool(class_name(each.label)) for why, each in pairs]
        stated["picked"] = [why == DOUBT for why in asked]
        requests = {
            row: self._codec.encode(answer | {"features": self._shown(records[row].features)})
            for row, answer, why in zip(records, answers, asked, strict=True)
            if why
        }
        outcome.asked = list(filter(None, asked))
        outcome.requests = OutputRecords(list(requests), list(requests.values()))

    def _shown(self, features: Any) -> Any:
        if not isinstance(features, dict):
            return features
        vectors = self._settings.embeddings.values()
        return {n: value for n, value in features.items() if value is not None and n not in vectors}

    def _fitted(self, answer: Fields) -> Fields:
        """With just the fields of today's schema."""
        fitted = {name: answer.get(name, blank) for name, blank in self._blank.items()}
        if "fields" in fitted:
            fitted["fields"] = {n: (fitted["fields"] or {}).get(n) for n in self._settings.copy}
        if reasons := fitted.get("reasons"):
            names = ("field", "value", "effect", *["text"] * bool(self._settings.entity))
            fitted["reasons"] = [{n: each.get(n) for n in names} for each in reasons]
        return fitted
