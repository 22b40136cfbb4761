"""The examples that a join has made, with what they say of the predictions that were served."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ranlsh import class_name
from ranlsh_worker.join.pending import PendingRecords
from ranlsh_worker.learning.examples import Written
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.serving.checks import Checks, from_bytes
from ranlsh_worker.serving.outcome import Outcome

_Check = tuple[str, str | None, bytes]
"""The true class, the one that was served, and the numbers that went with it."""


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


class JoinOutput:
    def __init__(self) -> None:
        self.events: Counter[str] = Counter()
        self._taught: list[tuple[PendingRecords, Sequence[int], bytes, str, bytes]] = []

    def __bool__(self) -> bool:
        return bool(self._taught or self.events)

    def add(
        self,
        records: PendingRecords,
        rows: Sequence[int],
        label: bytes,
        source: str,
        replaces: bytes = b"",
    ) -> None:
        self._taught.append((records, rows, label, source, replaces))

    def take(self, version: int) -> Joined:
        """`version` is the one that the model will have when it comes to the first example."""
        joined = Joined([], [], Outcome(label_events=self.events.copy()))
        checks, retracted, versions = list[_Check](), list[_Check](), count(version)
        for records, rows, encoded, source, replaces in self._taught:
            (label, name), former = label_of(encoded), label_of(replaces) if replaces else None
            encode = codec_for(records.format).encode
            for row, now in zip(rows, versions, strict=False):
                then, served = records.versions[row], (records.classes[row], records.stated[row])
                example = Written(
                    Raw(records.ids[row]),
                    Raw(records.features[row]),
                    label,
                    source,
                    Raw(records.outputs[row]),
                    now - then if 0 <= then <= now else 0,
                    records.weights[row] if records.weights else 1,
                    former and former.value,
                )
                joined.keys.append(records.keys[row])
                joined.examples.append(encode(example))
                checks.append((name, *served))
                if former:
                    retracted.append((former.name, *served))
            joined.outcome.sources[source] += len(rows)
        joined.outcome.checks, joined.outcome.retracted = map(_in_columns, (checks, retracted))
        self.clear()
        return joined

    def clear(self) -> None:
        self.events.clear()
        self._taught.clear()


def _in_columns(checks: list[_Check]) -> Checks:
    truths, served, stated = zip(*checks, strict=True) if checks else ((), (), ())
    return Checks(list(truths), list(served), from_bytes(stated))
