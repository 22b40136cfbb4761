"""Files of labels, held in memory and handed to the join as their times come."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

from ranlsh_worker.errors import UserError
from ranlsh_worker.join.event_time import NO_CLOCK
from ranlsh_worker.join.pending import PendingLabels, keys_of
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.offline.files import DataFile
from ranlsh_worker.offline.log import chunks
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serde.input.times import milliseconds
from ranlsh_worker.serving.outcome import Outcome

log = logging.getLogger(__name__)


class _FileLabel(NamedTuple):
    time: int | None
    key: bytes
    label: bytes
    source: str


class LabelFiles:
    """A label that is dated before its record stays here until that comes."""

    def __init__(self, join: JoinSettings, like: DataFile, is_timed: bool) -> None:
        self._settings, self._is_timed = join.labels, is_timed
        files = [replace(like, path=Path(name)) for name in join.topics]
        labels = [label for file in files for label in self._read(file)]
        self._labels = deque(sorted(labels, key=lambda each: each.time or 0))
        self._early: dict[bytes | None, list[_FileLabel]] = defaultdict(list)
        self._first_key: bytes | None = None
        while self._labels and self._labels[0].time is None:
            self._early[self._labels[0].key].append(self._labels.popleft())

    def due(self, time: int, known: Callable[[list[bytes]], set[bytes]]) -> list[PendingLabels]:
        """Those up to that time whose ids are `known` to the join."""
        due = []
        while self._labels and (self._labels[0].time or 0) <= time:
            due.append(self._labels.popleft())
        served = known([each.key for each in due])
        for each in due:
            if each.key not in served:
                self._early[each.key].append(each)
        return _messages(each for each in due if each.key in served)

    def waiting_for(self, keys: Sequence[bytes | None]) -> list[PendingLabels]:
        self._first_key = self._first_key or next(filter(None, keys), None)
        return _messages(each for key in keys if self._early for each in self._early.pop(key, ()))

    def outcome(self) -> Outcome:
        """At the end."""
        outcome = Outcome()
        outcome.label_events["unmatched"] = sum(map(len, self._early.values()))
        return outcome

    def mismatch(self) -> str:
        """A sentence that shows how each side writes its ids, if some label found no record."""
        if not (self._first_key and (lost := next(iter(self._early), None))):
            return ""
        label, row = (key.decode(errors="replace") for key in (lost, self._first_key))
        return f" No row has a label's id {label!r}. The first row's is {row!r}."

    def _read(self, file: DataFile) -> Iterator[_FileLabel]:
        settings, reader = self._settings, RecordReader(self._settings)
        rows = iter(file.rows(settings.id_field, [settings.label_field]))
        first = list(islice(rows, 1))
        for name, given in self._fields_needed().items():
            if first and isinstance(first[0], dict) and file.lacks(name, first[0]):
                raise UserError(
                    f"{file.path} has no field {name!r}, only {list(first[0])!r:.300}. "
                    f"Give {given}."
                )
        rejected, usable = [], 0
        for chunk in chunks(chain(first, rows), 1000):
            batch, rejections = reader.read(chunk)
            rejected += [each.message for each in rejections if each.reason != "no_id"]
            usable += len(batch)
            keys = keys_of(batch.ids, settings.exact_ids)
            for time, key, label in zip(batch.times, keys, batch.labels, strict=True):
                when = milliseconds(time) if self._is_timed else None
                yield _FileLabel(when, key, JSON.encode(label), str(file.path))
        if rejected and not usable:
            raise UserError(f"No label in {file.path} can be read: {rejected[0]}")
        if rejected:
            log.warning("%s: %d rejected; the first: %s", file.path, len(rejected), rejected[0])

    def _fields_needed(self) -> dict[str, str]:
        settings = self._settings
        needed = {settings.id_field: "--labels-id-field"}
        if settings.label_value is None:
            needed[settings.label_field] = "--labels-label-field, or --labels-value"
        if self._is_timed and settings.time_field:
            needed[settings.time_field] = "--labels-time-field"
        return {} if settings.envelope else needed


def _messages(labels: Iterable[_FileLabel]) -> list[PendingLabels]:
    messages = []
    for (source, is_timed), run in groupby(
        labels, lambda each: (each.source, each.time is not None)
    ):
        times, keys, values, _ = map(list, zip(*run, strict=True))
        times = times if is_timed else [0] * len(keys)
        messages.append(PendingLabels(NO_CLOCK, is_timed, keys, times, values, source))
    return messages
