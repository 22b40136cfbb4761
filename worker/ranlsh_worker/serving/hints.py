"""What a user should be told, once, about how their records are being read."""

import logging
from difflib import get_close_matches
from typing import Any

from ranlsh import MODELS, Model, class_name
from ranlsh_worker.serde.input.batch import Batch
from ranlsh_worker.serde.input.features import Features, plain
from ranlsh_worker.serde.input.selection import Selection
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_MOST_HINTS = 100
_IDS_WATCHED = 256
_RECORDS_WITHOUT_LABEL = 1000
_LABELS_WITHOUT_POSITIVE = 1000
_RECORDS_WITHOUT_TEXT = 100


def _advice_on(model: Model) -> list[str]:
    """What to tell of a model, each as a predicate whose subject is the model."""
    advice = [f"ignores the field {name!r}: {why}" for name, why in model.ignored_fields.items()]
    if advice and model.kind == MODELS[0]:
        advice.append(
            "reads fields as the release that made it did. A new model would read these too: "
            "make one with `evaluate --save` or `backtest --afresh --save`, and import it"
        )
    return advice + [f"warns: {text}" for text in model.warnings]


class Hints:
    def __init__(self, who: str, settings: RecordSettings) -> None:
        """`who` is the subject of each sentence."""
        self._who = who
        self._settings = settings
        self._told: set[str] = set()
        self._records = 0
        self._has_labels = not settings.learn
        self._positive = settings.positive
        self._unembedded = settings.embeddings
        self._unlabelled: dict[Any, Features] = {}

    def expect_labels(self) -> None:
        """They are known to be on their way."""
        self._has_labels = True

    def about_model(self, model: Model) -> None:
        for text in _advice_on(model):
            self.tell(text, "%s", text)
        has_scores = model.version >= _LABELS_WITHOUT_POSITIVE and len(model.classes) > 1
        if self._positive is not None and has_scores:
            if self._positive not in (names := list(map(class_name, model.classes))):
                message = "has learned no class %r, so every score is 0. Its classes are %.300r"
                self.tell("positive", message, self._positive, names)
            self._positive = None

    def about_embeddings(self, batch: Batch) -> None:
        for name, vector in list(self._unembedded.items()):
            if any(isinstance(each, dict) and vector in each for each in batch.features):
                del self._unembedded[name]
            elif self._records >= _RECORDS_WITHOUT_TEXT:
                self.tell(f"embed {name}", "finds no text in the field %r. Check --embed.", name)

    def about_records(self, batch: Batch, selection: Selection, model: Model) -> None:
        """For a batch whose late labels have not been joined yet."""
        self._records += len(batch)
        self._has_labels = self._has_labels or model.version > 0 or any(batch.truths)
        if not self._has_labels:
            self._check_label_field(batch)
        self._check_late_labels(batch)
        if selection.hidden:
            self.tell(
                "hidden",
                "uses only the map in 'features', and not %.300r. Name what it should use with "
                "--features, as in --features features,%.100s",
                *(selection.hidden, ",".join(selection.hidden[:3])),
            )

    def tell(self, subject: str, message: str, *arguments: object) -> None:
        if subject not in self._told and len(self._told) < _MOST_HINTS:
            self._told.add(subject)
            log.warning(f"%s {message}", self._who, *arguments)

    def _check_label_field(self, batch: Batch) -> None:
        if "no labels" in self._told:
            return
        wanted, names = self._settings.label_field, _names(batch.features[0])[:100]
        alike = get_close_matches(wanted, names, 1, 0.75) or [n for n in names if n == "label"]
        if alike or self._records >= _RECORDS_WITHOUT_LABEL:
            self.tell(
                "no labels",
                "has seen no label in the field %r, so it learns nothing. %s",
                wanted,
                f"Did you mean --label-field {alike[0]}?" if alike else "Check --label-field.",
            )

    def _check_late_labels(self, batch: Batch) -> None:
        """Watch a few unlabelled records, and see whether their labels come bare."""
        watched = self._unlabelled
        has_room = len(watched) < _IDS_WATCHED and not all(batch.truths)
        if not has_room and (not watched or watched.keys().isdisjoint(batch.ids)):
            return
        for record_id, features, truth in zip(batch.ids, batch.features, batch.truths, strict=True):
            if truth is None:
                if features and record_id is not None and len(watched) < _IDS_WATCHED:
                    watched[record_id] = features
            elif (record := watched.pop(record_id, None)) and features:
                extra, usual = _names(features), set(_names(record))
                if 2 * len(usual.intersection(extra)) < len(usual):
                    self.tell(
                        "not bare",
                        "takes the label of %.100r for a new record, because it has other fields "
                        "too. If it is a late label, add --ignore %.300s",
                        *(record_id, ",".join(extra)),
                    )


def _names(features: Features | None) -> list[str]:
    fields = plain(features or [])
    return (
        [n for n, value in fields.items() if value is not None] if isinstance(fields, dict) else []
    )
