"""The examples that a join has made, with what they say of the predictions that were served."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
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
        checks, retracted, sources = list[_Check](), list[_Check](), list[str]()
        for records, rows, encoded, source, replaces, weights in self._taught:
            label, former = label_of(encoded), label_of(replaces) if replaces else None
            encode = codec_for(records.format).encode
            for row, share in zip(rows, weights or repeat(1), strict=False):
                weight = records.weights[row] if records.weights else 1
                checks.append((label.name, records.classes[row], records.stated[row], weight))
                if former:
                    retracted.append((former.name, *checks[-1][1:]))
                if not share:
                    continue
                now, then = version + len(examples), records.versions[row]
                example = Written(
                    Raw(records.ids[row]),
                    self._features(records, row),
                    label.value,
                    source,
                    Raw(records.outputs[row]),
                    now - then if 0 <= then <= now else 0,
                    share * weight,
                    records.traces[row] if records.traces else None,
                    former and former.value,
                )
                keys.append(records.keys[row])
                examples.append(encode(example))
                sources.append(source)
        self.events["sampled_out"] += len(checks) - len(examples)
        outcome.checks, outcome.retracted = _in_columns(checks), _in_columns(retracted)
        outcome.sources, outcome.label_events = Counter(sources), +self.events
        outcome.traced = self._traced
        self.clear()
        return Joined(keys, examples, outcome)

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
