"""Reasons: the model answers a record again without each of its fields or words.

That takes in every part of every kind of model, and gives what a user would find by trying it.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._explain.pieces import Piece, Splitter, without
from ranlsh._features.values import Record
from ranlsh._learners.contract import Floats
from ranlsh._results import Reason

MOST_TRIALS = 48
"""A record with more pieces loses them a block at a time, and only the strongest blocks are split.
So its cost grows with the logarithm of their number."""
TRIALS_A_CALL = 512
_LEAST_PROBABILITY = 1e-30

Predict = Callable[[Sequence[Record]], Floats]


class _Case(NamedTuple):
    fields: dict[str, Any]
    label: int
    log_odds: float
    blocks: list[Sequence[Piece]]
    """Those to try next."""
    reasons: list[Reason]


def find_reasons(
    predict: Predict,
    splitter: Splitter,
    records: Sequence[Record],
    stated: Floats,
    labels: NDArray[np.intp],
    count: int,
) -> list[list[Reason]]:
    """For each record, of the probability that was stated for its class in `labels`."""
    found: list[list[Reason]] = []
    cases: list[_Case] = []
    trials = 0
    answers = zip(records, labels.tolist(), _log_odds(stated, labels).tolist(), strict=True)
    for record, label, log_odds in answers:
        fields, pieces = splitter.split(record)
        cases.append(_Case(fields, label, log_odds, _blocks(pieces, MOST_TRIALS), []))
        found.append(cases[-1].reasons)
        trials += len(cases[-1].blocks)
        if trials >= TRIALS_A_CALL or len(found) == len(records):
            while cases := [case for case in cases if case.blocks]:
                _try_blocks(predict, cases, count)
            trials = 0
    return found


def _try_blocks(predict: Predict, cases: list[_Case], count: int) -> None:
    trials = [without(case.fields, block) for case in cases for block in case.blocks]
    labels = np.repeat([case.label for case in cases], [len(case.blocks) for case in cases])
    results: Iterator[float] = iter(_log_odds(predict(trials), labels).tolist())
    for case in cases:
        effects = [case.log_odds - each for each in islice(results, len(case.blocks))]
        tried = sorted(zip(effects, case.blocks, strict=True), key=lambda pair: -abs(pair[0]))
        case.blocks.clear()
        for effect, block in tried[:count]:
            if len(block) > 1:
                case.blocks.extend(_blocks(block, MOST_TRIALS // 4))
            elif effect:
                case.reasons.append(Reason(block[0].field, block[0].value, effect))
        case.reasons.sort(key=lambda reason: -abs(reason.effect))
        del case.reasons[count:]


def _blocks(pieces: Sequence[Piece], most: int) -> list[Sequence[Piece]]:
    size = max(-(-len(pieces) // most), 1)
    return [pieces[start : start + size] for start in range(0, len(pieces), size)]


def _log_odds(probabilities: Floats, labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """Against the sum of the others, as 1 - p has few digits left when p is near 1."""
    rows, others = np.arange(len(labels)), probabilities.astype(np.float64)
    own, others[rows, labels] = others[rows, labels], 0
    odds = (own + _LEAST_PROBABILITY) / (others.sum(axis=1) + _LEAST_PROBABILITY)
    return np.asarray(np.log(odds), np.float64)
