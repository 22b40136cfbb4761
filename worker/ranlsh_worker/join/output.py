"""The examples that a join has made, with what they say of the predictions that were served."""

from collections import Counter

from msgspec import Raw

from ranlsh_worker.join.pending import PendingRecords
from ranlsh_worker.join.resolution import Resolution
from ranlsh_worker.learning.examples import Written
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.serving.checks import Checks, from_bytes
from ranlsh_worker.serving.outcome import Outcome

_Check = tuple[str, str | None, bytes]


class JoinOutput:
    def __init__(self) -> None:
        self.keys: list[bytes | None] = []
        self.examples: list[bytes] = []
        self.sources: Counter[str] = Counter()
        self.events: Counter[str] = Counter()
        self._checks: list[_Check] = []
        self._retracted: list[_Check] = []

    def add(self, records: PendingRecords, row: int, lessons: list[Resolution]) -> None:
        for (label, name, source), replaces in lessons:
            example = Written(
                *(Raw(records.ids[row]), Raw(records.features[row]), label, source),
                *(Raw(records.outputs[row]), replaces and replaces.label),
            )
            self.keys.append(records.keys[row])
            self.examples.append(codec_for(records.format).encode(example))
            self.sources[source] += 1
            self._checks.append((name, records.classes[row], records.stated[row]))
            if replaces:
                self._retracted.append((replaces.name, records.classes[row], records.stated[row]))

    def outcome(self) -> Outcome:
        truths, served, stated = _in_columns(self._checks)
        return Outcome(
            label_events=self.events,
            truths=truths,
            served=served,
            stated=stated,
            retracted=_in_columns(self._retracted),
        )


def _in_columns(checks: list[_Check]) -> Checks:
    truths, served, stated = zip(*checks, strict=True) if checks else ((), (), ())
    return Checks(list(truths), list(served), from_bytes(stated))
