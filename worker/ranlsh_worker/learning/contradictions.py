"""Noticing where labels abruptly begin, or cease, to contradict the model. No I/O.

It is Page's CUSUM test between two accounts of the examples: each prediction is wrong as often as
those of its confidence have lately been, or else a share of all labels is wrong on top of that.

The model soon learns wrong labels, and they then contradict it no more. So their end shows as a
second burst, in which the right labels contradict it with the same mistakes in reverse.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import ne
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh_worker.learning.commands import key_of
from ranlsh_worker.learning.examples import Audited, Example

_WRONG_SHARE = 0.25
_IF_RIGHT = np.log1p(-_WRONG_SHARE)
_EVIDENCE = 20.0
"""The log of the likelihood ratio at which one account gives way to the other."""
_EVIDENCE_OF_AN_END = 12.0
"""Less will do for a burst that is expected."""
_BLOCK = 256
"""The usual error rates are revised after this many examples."""
_WARM_UP = 2 * _BLOCK
"""So many only show what is usual, since a young model's confidence says little."""
_DECAY = 0.95
"""Of the counts behind those rates, for each block."""
_BINS = np.array([0.4, 0.6, 0.8, 0.9, 0.97])
_PRIOR_RATES, _PRIOR_EXAMPLES = np.array([0.8, 0.6, 0.4, 0.25, 0.15, 0.05]), 20
_LEAST_RATE = 0.01
_LONGEST_BURST = 100_000
"""After this many examples, the contradictions are what is usual."""
_MOST_STRETCHES = 100
_MOST_MISTAKES = 1000

Flags = NDArray[np.bool_]
Mistake = tuple[str | None, str | None]
"""The class that was served, and the label's."""


class Comparisons(NamedTuple):
    """Examples in the order of the log, each with what its record was served."""

    offsets: Sequence[int]
    labels: Sequence[Any]
    served: Sequence[Any]
    confidence: NDArray[np.float64]
    delays: Sequence[int]

    def where(self, keep: list[bool]) -> "Comparisons":
        offsets, labels, served, delays = (
            list(compress(column, keep)) for column in (*self[:3], self.delays)
        )
        return Comparisons(offsets, labels, served, self.confidence[keep], delays)


class SuspectStretch(NamedTuple):
    """Of NAME.examples."""

    start: int
    stop: int | None = None
    """None while labels still contradict the model."""
    is_settled: bool = False
    """Or else the contradictions may have ended only because the model learned those labels."""

    @property
    def offsets(self) -> str:
        return f"{self.start}:{'' if self.stop is None else self.stop}"

    def forget_command(self, name: str) -> str:
        return f"ranlsh forget --name {name} --offsets {self.offsets} --dry-run"


class _Point(NamedTuple):
    offset: int
    number: int
    """How many examples came before it."""
    known: int
    """And how many of those the model had learned when it served this one."""


@dataclass
class _Run:
    """The examples since the evidence for a change was last nil."""

    first: _Point
    evidence: float = 0.0
    mistakes: Counter[Mistake] = field(default_factory=Counter)

    def note(self, some: Comparisons, rows: list[int]) -> None:
        if len(self.mistakes) < _MOST_MISTAKES:
            self.mistakes.update((key_of(some.served[n]), key_of(some.labels[n])) for n in rows)

    def reverses(self, other: "_Run") -> bool:
        alike = sum(n for (a, b), n in self.mistakes.items() if (b, a) in other.mistakes)
        return 2 * alike >= self.mistakes.total()


class _UsualErrors:
    """How often predictions have lately been wrong, by their confidence."""

    def __init__(self) -> None:
        self._seen, self._wrong = np.zeros((2, len(_PRIOR_RATES)))
        self.revise()

    def count(self, wrong: Flags, bins: NDArray[Any]) -> None:
        self._seen += np.bincount(bins, minlength=len(self._seen))
        self._wrong += np.bincount(bins, wrong, len(self._seen))

    def revise(self) -> None:
        wrong = self._wrong + _PRIOR_EXAMPLES * _PRIOR_RATES
        seen = self._seen + _PRIOR_EXAMPLES
        self._if_wrong = _evidence_of_a_mistake(wrong / seen)
        self._if_wrong_at_all = _evidence_of_a_mistake(wrong.sum() / seen.sum())
        self._seen, self._wrong = self._seen * _DECAY, self._wrong * _DECAY

    def evidence(self, wrong: Flags, bins: NDArray[Any]) -> Any:
        return np.where(wrong, self._if_wrong[bins], _IF_RIGHT)

    def evidence_of_calm(self, wrong: Flags) -> Any:
        """Confidence has no say here, since wrong labels lower it."""
        return -np.where(wrong, self._if_wrong_at_all, _IF_RIGHT)


def _evidence_of_a_mistake(rate: Any) -> Any:
    return np.log1p(_WRONG_SHARE * (1 / np.maximum(rate, _LEAST_RATE) - 1))


class ContradictionDetector:
    """What it finds does not depend on the chunks that the examples come in."""

    def __init__(self) -> None:
        self.stretches: deque[SuspectStretch] = deque(maxlen=_MOST_STRETCHES)
        self._changes: list[SuspectStretch] = []
        self._count = 0
        self._usual = _UsualErrors()
        self._run: _Run | None = None
        self._burst: _Run | None = None
        """The contradictions that are going on."""
        self._opening: _Run | None = None
        """Those with which the last stretch began, until their reverse has been seen."""
        self._ceased = 0
        """The count at which those ended."""

    def see(
        self, offsets: Sequence[int], examples: Sequence[Example | Audited]
    ) -> list[SuspectStretch]:
        """Returns stretches as they were each time that they began or ended among these."""
        # Corrections contradict the model by nature, and come in batches.
        served = [None if e.source == "correction" else e.served.prediction for e in examples]
        labels, delays = [e.label for e in examples], [e.delay or 0 for e in examples]
        confidence = np.array([each.served.confidence for each in examples])
        return self.compare(Comparisons(offsets, labels, served, confidence, delays))

    def compare(self, some: Comparisons) -> list[SuspectStretch]:
        """As `see`, for examples that are at hand in columns."""
        if None in some.served:
            some = some.where([each is not None for each in some.served])
        wrong = np.frombuffer(bytearray(map(ne, some.labels, some.served)), np.bool_)
        for row in np.flatnonzero(wrong).tolist():
            wrong[row] = key_of(some.served[row]) != key_of(some.labels[row])
        bins, start = np.searchsorted(_BINS, some.confidence), 0
        while start < len(wrong):
            rows = slice(start, start + _BLOCK - self._count % _BLOCK)
            start += self._weigh(some, start, wrong[rows], bins[rows])
            if self._count % _BLOCK == 0 and not self._burst:
                self._usual.revise()
        changes, self._changes = self._changes, []
        return changes

    def _weigh(self, some: Comparisons, first: int, wrong: Flags, bins: NDArray[Any]) -> int:
        """Up to the first change among these rows. Returns how many it has taken."""
        steps = (
            self._usual.evidence_of_calm(wrong)
            if self._burst
            else self._usual.evidence(wrong, bins) * (self._count >= _WARM_UP)
        )
        evidence = np.cumsum(steps) + (self._run.evidence if self._run else 0)
        evidence -= np.minimum.accumulate(np.minimum(evidence, 0))
        awaits_end = self._opening and not (self._burst or self.stretches[-1].is_settled)
        enough = _EVIDENCE_OF_AN_END if awaits_end else _EVIDENCE
        size = int(np.argmax(np.append(evidence[:-1] >= enough, True))) + 1
        since = int(np.flatnonzero(np.append(True, evidence[:size] == 0))[-1])
        if since or not self._run:
            self._run = None if since == size else _Run(self._point(some, first, since))
        if noted := self._burst or self._run:
            rows = first + np.flatnonzero(wrong[:size])
            noted.note(some, rows[rows >= first + (0 if self._burst else since)].tolist())
        if not self._burst:
            self._usual.count(wrong[:size], bins[:size])
        self._count += size
        if self._run:
            self._run.evidence = float(evidence[size - 1])
            is_end = self._opening and self._run.reverses(self._opening)
            if self._run.evidence >= (enough if is_end else _EVIDENCE):
                (self._cease if self._burst else self._begin)(self._run)
                self._run = None
        if (
            self._burst
            and self._count - self._burst.first.number > _LONGEST_BURST
            and self._count % _BLOCK == 0
        ):
            self._burst, self._run, self._usual = None, None, _UsualErrors()
        return size

    def _point(self, some: Comparisons, first: int, row: int) -> _Point:
        count = self._count + row
        return _Point(some.offsets[first + row], count, count - some.delays[first + row])

    def _begin(self, run: _Run) -> None:
        opening, self._burst, self._opening = self._opening, run, None
        if opening and run.reverses(opening):
            if not self.stretches[-1].is_settled:
                self._end_stretch(run.first.offset, is_settled=True)
                return
            if run.first.known <= self._ceased + _BLOCK:  # served by the model that was misled
                return
        self._opening = run
        self.stretches.append(SuspectStretch(run.first.offset))
        self._changes.append(self.stretches[-1])

    def _cease(self, run: _Run) -> None:
        burst, self._burst = self._burst, None
        if burst and burst is self._opening:
            self._ceased = run.first.number
            self._end_stretch(run.first.offset, is_settled=run.first.known <= burst.first.number)

    def _end_stretch(self, stop: int, is_settled: bool) -> None:
        self.stretches[-1] = SuspectStretch(self.stretches[-1].start, stop, is_settled)
        self._changes.append(self.stretches[-1])
