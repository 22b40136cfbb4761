"""From probabilities to what a team acts on: a score, a class, and whether to trust it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh import Predictions, Reason, Reasons, class_key, class_name
from ranlsh_worker.errors import UserError
from ranlsh_worker.serde.output.writer import Decisions, likeliest, rounded
from ranlsh_worker.settings import RecordSettings, option_for

_LONGEST_VALUE = 100
_ROUNDING = 1e-5
"""A score may have been rounded up by this much of itself."""


def check_decisions(settings: RecordSettings) -> None:
    if settings.threshold is not None and settings.positive is None:
        raise UserError("--threshold is for the score of one class. Name it with --positive.")
    for name in ("threshold", "min_confidence", "ask"):
        if math.isnan(getattr(settings, name) or 0):
            raise UserError(f"{option_for(name)} must be a number from 0 to 1.")


def decide(
    predictions: Predictions, settings: RecordSettings, unscored: int
) -> tuple[Decisions, NDArray[np.float64] | None]:
    """Also returns the scores, with NaN for null. The first `unscored` rows have none."""
    decisions, scores = likeliest(predictions, settings.top), None
    if settings.positive is not None:
        positive = position_of(settings.positive, predictions)
        scores = _scores(predictions, positive)
        scores[:unscored] = scores[decisions.chosen < 0] = np.nan
        decisions.columns["score"] = [None if s != s else s for s in scores.tolist()]
        if settings.threshold is not None and positive is not None:
            chosen = np.where(scores >= settings.threshold, positive, _other(predictions, positive))
            stated = predictions.probabilities[np.arange(len(chosen)), chosen] * (chosen >= 0)
            decisions = decisions._replace(chosen=chosen, confidence=rounded(stated))
    if settings.min_confidence is not None:
        decisions = decisions._replace(unsure=decisions.confidence < settings.min_confidence)
    if settings.reasons:
        due = [True] * len(predictions)
        if scores is not None and settings.threshold is not None:
            due = (scores >= settings.threshold).tolist()
        rows = zip(predictions.reasons or [[]] * len(due), due, strict=True)
        texts = {vector: name for name, vector in settings.embeddings.items()}
        decisions.columns["reasons"] = [
            [_shown(reason, texts) for reason in row] if ok else [] for row, ok in rows
        ]
    return decisions, scores


def reasons_wanted(settings: RecordSettings) -> Reasons | int:
    """They explain the score where there is one. Under a threshold, only what is flagged."""
    least = (settings.threshold or 0) * (1 - _ROUNDING)
    return settings.reasons and Reasons(settings.reasons, settings.positive, least)


def _shown(reason: Reason, texts: Mapping[str, str]) -> dict[str, Any]:
    """An embedding goes by the name of its text."""
    field = texts.get(reason.field, reason.field)
    value = reason.value[:_LONGEST_VALUE] if isinstance(reason.value, str) else reason.value
    return {"field": field, "value": value, "effect": round(reason.effect, 4)}


def position_of(name: str, predictions: Predictions) -> int | None:
    """Of the class that is spelled so, or else of one that the model takes this spelling for."""
    names = [str(class_name(label)) for label in predictions.classes]
    if name not in names:
        name, names = class_key(name), list(map(class_key, names))
    return names.index(name) if name in names else None


def rows_before_two_classes(
    predictions: Predictions, truths: Sequence[str | None], known_before: int
) -> int:
    """How many rows of a batch were predicted by a model that knew one class at most."""
    if known_before >= 2:
        return 0
    if len(predictions.classes) < 2:
        return len(predictions)
    second = class_name(predictions.classes[1])
    teachers = (at for at, truth in enumerate(truths) if truth == second)
    return next((at for at in teachers if at not in predictions.errors), len(predictions) - 1) + 1


def _scores(predictions: Predictions, positive: int | None) -> NDArray[np.float64]:
    """Significant digits, not decimals: the scores of a rare class are all small."""
    if positive is None:
        return np.zeros(len(predictions))
    return np.array([float(f"{p:.6g}") for p in predictions.probabilities[:, positive].tolist()])


def _other(predictions: Predictions, positive: int) -> NDArray[np.int32]:
    """The likeliest class but the positive one, or -1."""
    positions, _ = predictions.top(2)
    runner_up = positions[:, 1] if positions.shape[1] > 1 else -1
    return np.where(positions[:, 0] == positive, runner_up, positions[:, 0])
