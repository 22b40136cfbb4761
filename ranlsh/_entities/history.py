"""An entity's activity and outcomes: how events change its row, and what the row then says.

Weights fade by the records' own times, and the latest labels are sorted by those. So the order of
arrival makes no difference, and a label can be taken out again.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._entities.lru import Places
from ranlsh._entities.state import COMMONEST, COUNT_HALF_LIVES, DAY, LATEST, RATE_HALF_LIVES
from ranlsh._native.compiler import kernel, step

Doubles = NDArray[np.float64]

GAP, COUNTS = 0, 1
LABELS = COUNTS + len(COUNT_HALF_LIVES)
LAST, RECENT, SINCE_POSITIVE, ODDS = range(LABELS + 1, LABELS + 5)
USUAL_SHARE = ODDS + len(RATE_HALF_LIVES)
LAST_CLASS, USUAL_CLASS, COLUMNS = range(USUAL_SHARE + 1, USUAL_SHARE + 4)
"""The columns of what a row says."""

INSTANT = 0.1
"""Seconds. A span of time is given as log(1 + span / INSTANT)."""
_RECENT_FADE = 0.75
_RESIDUE = 1e-3
"""When a label is taken back and no more than this share of it remains, that is rounding."""


@kernel
def follow(
    entities: NDArray[Any], places: Places, events: NDArray[Any], positive: int, said: Doubles
) -> None:
    """Applies events in order. If `said` has rows, each record's gets its entity's past first."""
    for i in range(len(events)):
        event, entity = events[i], entities[places[i]]
        if not places[i]:
            continue
        if event.row < 0:
            if event.sign:
                _label(entity, event.time, event.label, event.sign, positive)
            continue
        if len(said):
            _say_activity(entity, event.time, said[event.row])
            if event.label:  # A record that comes again must not see its own label.
                entities[0] = entity
                _label(entities[0], event.own_time, event.label, -1, positive)
            _say_outcomes(entities[0] if event.label else entity, event, positive, said[event.row])
        if event.sign:
            _count(entity, event.time)


def shift(entities: NDArray[Any], seconds: int) -> None:
    for name in ("seen", "labelled", "positive"):
        entities[name] += seconds
    latest = entities["latest_seconds"]
    moved = np.clip(latest.astype(np.int64) + seconds, 0, 2**32 - 1)
    latest[:] = np.where(entities["latest_classes"], moved, 0)


@step
def _faded(span: float, half_life: float) -> float:
    return math.exp2(-min(span / half_life, 100.0)) if span > 0 else 1.0


@step
def _count(entity: Any, time: float) -> None:
    is_late = time < entity.seen - DAY
    if entity.counts[-1] == 0:
        entity.seen = time
    elif is_late and entity.was_late:
        _turn_back(entity, time)
    for i, half_life in enumerate(COUNT_HALF_LIVES):
        kept = entity.counts[i] * _faded(time - entity.seen, half_life)
        entity.counts[i] = kept + _faded(entity.seen - time, half_life)
    entity.seen, entity.was_late = max(entity.seen, time), is_late


@step
def _turn_back(entity: Any, time: float) -> None:
    """Two records in a row show that an earlier one was dated in the future."""
    entity.seen = time
    entity.labelled, entity.positive = min(entity.labelled, time), min(entity.positive, time)
    for i in range(LATEST):
        entity.latest_seconds[i] = min(entity.latest_seconds[i], _second(time))


@step
def _second(time: float) -> int:
    return int(min(max(time, 0.0), 2.0**32 - 1))


@step
def _label(entity: Any, time: float, label: int, sign: int, positive: int) -> None:
    if entity.labels[-1] == 0:
        entity.labelled = time
    ahead, kept, weight = time - entity.labelled, 1.0, 1.0
    for i, half_life in enumerate(RATE_HALF_LIVES):
        kept, weight = _faded(ahead, half_life), sign * _faded(-ahead, half_life)
        entity.labels[i] = _sum(entity.labels[i] * kept, weight)
        entity.positives[i] = _sum(entity.positives[i] * kept, weight * (label == positive))
    entity.labelled = max(entity.labelled, time)
    _weigh_class(entity, label, kept, weight)
    if sign > 0:
        _add_latest(entity, _second(time), label)
        if label == positive and (time > entity.positive or not entity.has_positive):
            entity.positive, entity.has_positive = time, True
    else:
        _remove_latest(entity, _second(time), label)
        if label == positive and _second(time) >= _second(entity.positive):
            _find_positive(entity, positive)


@step
def _sum(total: float, weight: float) -> float:
    return total + weight if total + weight > _RESIDUE * abs(weight) else 0.0


@step
def _weigh_class(entity: Any, label: int, kept: float, weight: float) -> None:
    """A class without a place takes that of the lightest."""
    classes, weights, place = entity.common_classes, entity.common_weights, 0
    for i in range(COMMONEST):
        weights[i] *= kept
        if classes[i] == label or (classes[place] != label and weights[i] < weights[place]):
            place = i
    if classes[place] == label:
        weights[place] = _sum(weights[place], weight)
    elif weight > 0:
        classes[place], weights[place] = label, weight


@step
def _add_latest(entity: Any, second: int, label: int) -> None:
    seconds, classes, place = entity.latest_seconds, entity.latest_classes, LATEST
    while place and seconds[place - 1] <= second:
        place -= 1
        if place + 1 < LATEST:
            seconds[place + 1], classes[place + 1] = seconds[place], classes[place]
    if place < LATEST:
        seconds[place], classes[place] = second, label


@step
def _remove_latest(entity: Any, second: int, label: int) -> None:
    seconds, classes, is_found = entity.latest_seconds, entity.latest_classes, False
    for i in range(LATEST):
        if is_found:
            seconds[i - 1], classes[i - 1] = seconds[i], classes[i]
        is_found |= seconds[i] == second and classes[i] == label
    if is_found:
        seconds[-1] = classes[-1] = 0


@step
def _find_positive(entity: Any, positive: int) -> None:
    entity.has_positive = False
    for i in range(LATEST - 1, -1, -1):
        if entity.latest_classes[i] == positive:
            entity.positive, entity.has_positive = entity.latest_seconds[i], True


@step
def _say_activity(entity: Any, time: float, said: Doubles) -> None:
    if entity.counts[-1]:
        said[GAP] = math.log1p(abs(time - entity.seen) / INSTANT)
    for i, half_life in enumerate(COUNT_HALF_LIVES):
        said[COUNTS + i] = math.log1p(entity.counts[i] * _faded(time - entity.seen, half_life))


@step
def _say_outcomes(entity: Any, event: Any, positive: int, said: Doubles) -> None:
    age, prior = event.time - entity.labelled, event.prior
    total = entity.labels[-1]
    said[LABELS] = math.log1p(total * _faded(age, RATE_HALF_LIVES[-1]))
    if total == 0:
        return
    # The prior weighs as much as half a label of the rarer class, so a rare one needs many.
    strength = 0.5 / min(prior, 1 - prior)
    for i, half_life in enumerate(RATE_HALF_LIVES):
        weight = _faded(age, half_life) / strength
        positives = weight * entity.positives[i] / prior
        others = weight * max(entity.labels[i] - entity.positives[i], 0) / (1 - prior)
        said[ODDS + i] = math.log((1 + positives) / (1 + others))
    if entity.has_positive:
        said[SINCE_POSITIVE] = math.log1p(abs(event.time - entity.positive) / INSTANT)
    if entity.latest_classes[0]:
        said[LAST_CLASS] = entity.latest_classes[0]
        said[LAST] = entity.latest_classes[0] == positive
        said[RECENT] = _recent_share(entity, positive, prior)
    heaviest = 0
    for i in range(COMMONEST):
        heaviest = i if entity.common_weights[i] > entity.common_weights[heaviest] else heaviest
    if entity.common_weights[heaviest]:
        said[USUAL_CLASS] = entity.common_classes[heaviest]
        weight = _faded(age, RATE_HALF_LIVES[-1])
        said[USUAL_SHARE] = weight * entity.common_weights[heaviest] / (weight * total + 1)


@step
def _recent_share(entity: Any, positive: int, prior: float) -> float:
    positives, labels, weight = prior / 4, 1 / 4, 1.0
    for i in range(LATEST):
        if entity.latest_classes[i]:
            positives += weight * (entity.latest_classes[i] == positive)
            labels += weight
            weight *= _RECENT_FADE
    return positives / labels
