"""The examples that a join has made, with what they say of the predictions that were served."""

from collections import Counter

from msgspec import Raw

from ranlsh_worker.processing.outcome import Outcome
from ranlsh_worker.processing.served import Checks, from_bytes
from ranlsh_worker.processing.shared.examples import Written
from ranlsh_worker.processing.shared.pending import Served
from ranlsh_worker.processing.shared.verdicts import Lesson
from ranlsh_worker.serde.codecs import codec_for

_Check = tuple[str, str | None, bytes]


class Harvest:
    def __init__(self) -> None:
        self.keys: list[bytes | None] = []
        self.examples: list[bytes] = []
        self.sources: Counter[str] = Counter()
        self.events: Counter[str] = Counter()
        self._checks: list[_Check] = []
        self._retracted: list[_Check] = []

    def add(self, records: Served, row: int, lessons: list[Lesson]) -> None:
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
