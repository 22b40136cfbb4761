"""One pass of a shared model over a file of records, and files of labels."""

import logging
import tempfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.event_time import milliseconds
from ranlsh_worker.join.join import LEAST_MEMORY, Join, JoinCursor
from ranlsh_worker.join.pending import PendingLabels, PendingRecords, decode, keys_of, scatter
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.join.store import JoinStore
from ranlsh_worker.join.watermarks import Watermark
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.learn import learn
from ranlsh_worker.offline.files import DataFile, Row
from ranlsh_worker.offline.log import chunks
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving.hints import Hints
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.serving.server import Server
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_STEP = 100
"""Rows between two visits to the join. It stands in for the worker's timing, so it is fixed."""
_NOW = 2**52
"""A file has no clock: this is later than any time in it."""
_ALL = 2**62

_Label = tuple[int, bytes, bytes | None]
"""Its time, its record's key, and its class as JSON."""


class JoinedPass:
    """Serves, joins and learns in turn, with the labels merged among the records by their times.

    Without times, all labels have come before the first record, and no record waits.
    """

    def __init__(
        self, settings: RecordSettings, join: JoinSettings, model: Model, like: DataFile
    ) -> None:
        self._join_settings, self._model = join, model
        self.has_label_files = bool(join.topics)
        self._server = Server(0, settings, join, lag=_NOW)
        self._hints = Hints("the model", settings)
        self._only_asked = settings.only_asked
        self._is_timed = bool(settings.time_field)
        files = [replace(like, path=Path(name)) for name in join.topics]
        labels = [label for file in files for label in self._read_labels(file)]
        self._labels = deque(sorted(labels, key=itemgetter(0)))
        self._pending = self._examples = 0
        """The ends of the two logs."""

    def run(self, rows: Iterable[Row]) -> Iterator[Outcome]:
        if state_dir := self._join_settings.state_dir:
            state_dir.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=state_dir) as folder,
            closing(JoinStore(Path(folder, "join"), "", 0)) as self._store,
            self._store.explained(),
        ):
            self._join = Join(self._store, self._join_settings, JoinCursor(0, 0, 0))
            for chunk in chunks(rows, _STEP):
                passed = self._server.serve(chunk, self._model, self._examples, _NOW)
                yield passed.outcome
                for message in passed.pending:
                    self._append(message)
                if passed.times:
                    yield from self._catch_up(min(passed.times[-4:]) if self._is_timed else _ALL)
            yield from self._catch_up(_ALL)

    def review(self, events: Counter[str]) -> None:
        if (lost := events["unmatched"] - events["early"]) > 0:
            log.warning("%d labels found no record with their id", lost)
        if late := events["too_late"]:
            log.warning("%d labels came after the --label-wait of their records", late)
        self._hints.about_model(self._model)
        if len(self._model.classes) == 1:
            log.warning("all labels are of one class. Say what silence means with --default-label")

    def _catch_up(self, time: int) -> Iterator[Outcome]:
        due = []
        while self._labels and self._labels[0][0] <= time:
            due.append(self._labels.popleft())
        if due:
            times, keys, labels = map(list, zip(*due, strict=True))
            self._append(PendingLabels(_NOW, self._is_timed, keys, times, labels))
        watermark, is_more = Watermark(time, _NOW + LEAST_MEMORY), True
        while is_more:
            is_more = self._join.release(watermark, self._pending, 10 * _STEP)
            yield from self._learn()
        if self._is_timed and time < _ALL:
            self._join.forget(watermark, _ALL)
            self._store.drop_before(self._join.cursor.forgotten)
        self._store.save(self._pending)

    def _append(self, whole: PendingRecords | PendingLabels) -> None:
        for _, value in scatter(whole, 1):
            message = decode(value)
            assert isinstance(message, PendingRecords | PendingLabels)
            self._store.add(self._pending, value, message)
            self._join.meet(self._pending, message)
            self._pending += 1

    def _learn(self) -> Iterator[Outcome]:
        output = self._join.take_output()
        yield output.outcome()
        chunk = Chunk(output.examples, range(len(output.examples)), ())
        examples = read_examples(chunk, Example) if output.examples else []
        if self._only_asked:
            examples = [each for each in examples if each.served and each.served.ask]
        if examples:
            offsets = range(self._examples, self._examples + len(examples))
            self._examples = offsets.stop
            yield learn(self._model, offsets, examples)

    def _read_labels(self, file: DataFile) -> Iterator[_Label]:
        settings = self._join_settings.labels
        reader = RecordReader(settings)
        rows = iter(file.rows(settings.id_field, [settings.label_field]))
        first = list(islice(rows, 1))
        for name, given in self._fields_needed().items():
            if first and isinstance(first[0], dict) and file.lacks(name, first[0]):
                raise UserError(
                    f"{file.path} has no field {name!r}, only {list(first[0])!r:.300}. "
                    f"Give {given}."
                )
        rejected = []
        for chunk in chunks(chain(first, rows), 1000):
            batch, rejections = reader.read(chunk)
            rejected += rejections[:1] * len(rejections)
            times = [milliseconds(time) or 0 if self._is_timed else 0 for time in batch.times]
            yield from zip(times, keys_of(batch.ids), map(JSON.encode, batch.labels), strict=True)
        if rejected:
            log.warning(
                "%s: %d rejected; the first: %s", file.path, len(rejected), rejected[0].message
            )

    def _fields_needed(self) -> dict[str, str]:
        settings = self._join_settings.labels
        needed = {settings.id_field: "--labels-id-field"}
        if settings.label_value is None:
            needed[settings.label_field] = "--labels-label-field, or --labels-value"
        if self._is_timed and settings.time_field:
            needed[settings.time_field] = "--labels-time-field"
        return {} if settings.envelope else needed
