"""What a user should be told, once, about how their records are being read."""

import logging
from difflib import get_close_matches

from ranlsh import Label, Model, class_key, class_name
from ranlsh_worker.serde.input.batch import Batch, Rejection
from ranlsh_worker.serde.input.features import Features, plain
from ranlsh_worker.serde.input.labels import quantities_in_place_of_classes
from ranlsh_worker.serde.input.selection import Selection
from ranlsh_worker.settings import RecordSettings, kinds_among, option_for

log = logging.getLogger(__name__)

_MOST_HINTS = 100
_EXAMPLES_OF_ONE_CLASS = 20
_RECORDS_WITHOUT_LABEL = 1000
_LABELS_WITHOUT_POSITIVE = 1000
_RECORDS_WITHOUT_TEXT = 100
_RECORDS_SEARCHED = 251
"""A prime, so that a sample does not fall in step with records that take turns."""


def _advice_on(model: Model) -> list[str]:
    """What to tell of a model, each as a predicate whose subject is the model."""
    advice = [f"ignores the field {name!r}: {why}" for name, why in model.ignored_fields.items()]
    return advice + [f"warns: {text}" for text in model.warnings]


def _on_one_class(label: Label, default: Label | None) -> str:
    finding = f"knows only the class {class_name(label)!r}, so predictions say warming_up"
    if class_name(label) == class_name(default):
        return (
            f"{finding}. That is the --default-label. If other labels have been sent, check "
            "--labels-id-field and --label-wait"
        )
    if default is not None:
        return f"{finding}. No record has had the --default-label yet"
    return (
        f"{finding}. If only positives are labelled, say what silence means with "
        "--default-label, and after how long with --label-wait"
    )


def warn_of_other_fields(former: RecordSettings, now: RecordSettings) -> None:
    for name in ("id_field", "label_field"):
        if (old := getattr(former, name)) != (new := getattr(now, name)):
            log.warning(
                "the application last ran with %s %r, and now has %r. If records still hold %r, it "
                "is a feature from here on, unless --ignore names it",
                *(option_for(name), old, new, old),
            )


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
        self._version = -1

    def expect_labels(self) -> None:
        """They are known to be on their way."""
        self._has_labels = True

    def about_refusals(self, refusals: list[Rejection]) -> None:
        for _, reason, message in refusals:
            self.tell(reason, "refuses to learn some examples (%s): %s", reason, message)

    def about_model(self, model: Model, default_label: Label | None = None) -> None:
        if model.version == self._version:
            return
        if not 0 <= self._version < model.version:
            self._check_entities(model)
        self._version = model.version
        if len(model.classes) == 1 and model.version >= _EXAMPLES_OF_ONE_CLASS:
            self.tell("one class", "%s", _on_one_class(model.classes[0], default_label))
        for text in _advice_on(model):
            self.tell(text, "%s", text)
        if found := quantities_in_place_of_classes(model.classes, model.version, self._settings):
            self.tell("quantities", "warns: %s", found)
        has_scores = model.version >= _LABELS_WITHOUT_POSITIVE and len(model.classes) > 1
        if self._positive is not None and has_scores:
            names = [str(class_name(label)) for label in model.classes]
            if class_key(self._positive) not in map(class_key, names):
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
        if self._settings.ignore:
            self._check_ignored(batch, selection)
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

    def _check_entities(self, model: Model) -> None:
        kinds = kinds_among(model.fields)
        named = {kind.replace(" ", "") for kind in self._settings.entity}
        if lacking := ",".join(sorted(k for k in kinds if k.replace(" ", "") not in named)):
            message = "has learned from a past that it is no longer given. Add --entity %.200s"
            self.tell("entities", message, lacking)

    def _check_ignored(self, batch: Batch, selection: Selection) -> None:
        """It looks at the first records, and then at a sample."""
        before = self._records - len(batch)
        first = batch.features[: max(_RECORDS_SEARCHED - before, 0)]
        sample = batch.features[-before % _RECORDS_SEARCHED :: _RECORDS_SEARCHED]
        for features in filter(None, [*first, *sample]):
            for name, path in selection.namesakes(plain(features)):
                message = "stores and learns %.300r, which --ignore %s does not name. Add that too"
                self.tell(f"ignore {name}", f"{message} if it is to be left out", path, name)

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


def _names(features: Features | None) -> list[str]:
    fields = plain(features or [])
    return (
        [n for n, value in fields.items() if value is not None] if isinstance(fields, dict) else []
    )
