"""The examples that a join has made, with what they say of the predictions that were served."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from ranlsh import class_name
from ranlsh_worker.entities.traces import TracedLabel
from ranlsh_worker.join.pending import PendingRecords, selection_of
from ranlsh_worker.learning.commands import Install
from ranlsh_worker.learning.examples import Written
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.serving.checks import Checks, from_bytes
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings

_Check = tuple[str, str | None, bytes, float]
"""The true class, the one that was served, the numbers that went with it, and the weight."""


class NamedLabel(NamedTuple):
    value: Any
    name: str


@lru_cache(4096)
def label_of(encoded: bytes) -> NamedLabel:
    value = msgspec.json.decode(encoded)
    return NamedLabel(value, str(class_name(value)))


class Joined(NamedTuple):
    keys: list[bytes | None]
    examples: list[bytes]
    outcome: Outcome


class _Taught(NamedTuple):
    records: PendingRecords
    rows: Sequence[int]
    label: bytes
    source: str
    replaces: bytes
    weights: Sequence[int] | None
    """For how many each stands. One of weight 0 is scored, and makes no example."""


class JoinOutput:
    def __init__(self, settings: RecordSettings) -> None:
        self.events: Counter[str] = Counter()
        self._taught: list[_Taught] = []
        self._selection = selection_of(settings)
        self._narrowing = Install("", settings.ignore, settings.features)
        self._traced: list[TracedLabel] = []

    def __bool__(self) -> bool:
        return bool(self._taught or self._traced or self.events)

    def add(
        self,
        records: PendingRecords,
        rows: Sequence[int],
        label: bytes,
        source: str,
        replaces: bytes = b"",
        weights: Sequence[int] | None = None,
    ) -> None:
        self._taught.append(_Taught(records, rows, label, source, replaces, weights))

    def trace(
        self,
        records: PendingRecords,
        row: int,
        label: bytes,
        source: str,
        known: int | None,
        sign: int = 1,
    ) -> None:
        """From the event time `known` on, the label is in the past of the record's entities."""
        if records.traces and label:
            about = records.keys[row], source, records.outputs[row]
            name = label_of(label).name
            self._traced.append(TracedLabel(records.traces[row], name, sign, known, *about))

    def take(self, version: int) -> Joined:
        """`version` is the one that the model will have when it comes to the first example."""
        keys, examples, outcome = list[bytes | None](), list[bytes](), Outcome()
        checks, retracted = list[_Check](), list[_Check]()
        for taught in self._taught:
            records, rows, label, source, replaces, weights = taught
            own = records.weights
            served = [(records.classes[n], records.stated[n], own[n] if own else 1) for n in rows]
            checks += [(label_of(label).name, *each) for each in served]
            retracted += [(label_of(replaces).name, *each) for each in served if replaces]
            made = self._examples(taught, version + len(examples))
            keys += [records.keys[row] for row in (compress(rows, weights) if weights else rows)]
            examples += made
            outcome.sources[source] += len(made)
            self.events["sampled_out"] += len(rows) - len(made)
        outcome.checks, outcome.retracted = _in_columns(checks), _in_columns(retracted)
        outcome.label_events = +self.events
        outcome.traced = self._traced
        self.clear()
        return Joined(keys, examples, outcome)

    def _examples(self, taught: _Taught, version: int) -> list[bytes]:
        records, label = taught.records, label_of(taught.label).value
        former = label_of(taught.replaces).value if taught.replaces else None
        weighted = zip(taught.rows, taught.weights or repeat(1), strict=False)
        return codec_for(records.format).encode_all(
            Written(
                Raw(records.ids[row]),
                self._features(records, row),
                label,
                taught.source,
                Raw(records.outputs[row]),
                now - records.versions[row] if 0 <= records.versions[row] <= now else 0,
                weight * records.weights[row] if records.weights else weight,
                records.traces[row] if records.traces else None,
                former,
            )
            for now, (row, weight) in enumerate(filter(itemgetter(1), weighted), version)
        )

    def _features(self, records: PendingRecords, row: int) -> Any:
        """A field that the options have left out since the record was served is not learned."""
        if records.selection == self._selection:
            return Raw(records.features[row])
        features = codec_for(records.format).decoder(Any)(records.features[row])
        return self._narrowing.narrowed([features])[0] or {}

    def clear(self) -> None:
        self.events.clear()
        self._taught.clear()
        self._traced = []


def _in_columns(checks: list[_Check]) -> Checks:
    truths, served, stated, weights = zip(*checks, strict=True) if checks else ((), (), (), ())
    weighted = None if weights.count(1) == len(weights) else np.array(weights, np.float64)
    return Checks(list(truths), list(served), from_bytes(stated), weighted)
