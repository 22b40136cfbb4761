"""The join for a file. The records' own times are its watermarks."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.event_time import NO_CLOCK
from ranlsh_worker.join.join import LEAST_MEMORY, Join
from ranlsh_worker.join.pending import PendingLabels, PendingRecords, Rows, decode, scatter
from ranlsh_worker.join.sampling import Sampler
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.join.state import NEVER, JoinState
from ranlsh_worker.join.store import JoinStore
from ranlsh_worker.join.watermarks import Watermark
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.offline.label_files import LabelFiles
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.outcome import Outcome

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 1000
_ROWS_TO_JUDGE_ORDER = 200
_END = NEVER - 1

JoinedExamples = tuple[list[Example], Outcome]


class FileJoin:
    """Without times, all labels of other files have come first, and no default label waits."""

    def __init__(
        self,
        settings: JoinSettings,
        labels: LabelFiles | None,
        is_timed: bool,
        resources: ExitStack,
        sampler: Sampler | None,
    ) -> None:
        self._settings, self._labels, self._is_timed = settings, labels, is_timed
        self._has_default = settings.default_label is not None
        self._resources, self._sampler = resources, sampler
        self._position = self._saved = 0
        self._at = NO_CLOCK
        self._latest = -NEVER
        self._rows = self._behind = self._overtaken = self._descents = 0
        self._has_warned = False

    @cached_property
    def _join(self) -> Join:
        if state_dir := self._settings.state_dir:
            state_dir.mkdir(parents=True, exist_ok=True)
        folder = self._resources.enter_context(TemporaryDirectory(dir=state_dir))
        store = self._resources.enter_context(
            closing(JoinStore(Path(folder, "join"), "", range(1)))
        )
        self._resources.enter_context(store.explained())
        return Join(store, self._settings, JoinState(), 0, self._sampler)

    def known(self, keys: Iterable[bytes | None]) -> set[bytes]:
        return self._join.store.known(keys)

    def add(self, records: PendingRecords, labels: PendingLabels | None) -> None:
        early = self._labels.waiting_for(records.keys) if self._labels else []
        self._append([*early, records, labels])

    def take(self, model: Model) -> tuple[list[bytes | None], list[Example], Outcome]:
        keys, values, outcome = self._join.output.take(model.version)
        examples = read_examples(Chunk(values, range(len(values)), ()), Example) if values else []
        return keys, examples, outcome

    def catch_up(self, times: Sequence[int], model: Model) -> Iterator[JoinedExamples]:
        """The records up to these have been added."""
        time = _END if self._has_default else -NEVER
        if self._is_timed and times:
            self._check_order(times)
            time = min(times[-4:])
        elif self._is_timed:
            return
        yield from self._advance(time, model)
        if (outage := self._join.outage) and not self._has_warned:
            self._has_warned = True
            log.warning(
                "default labels are held back from here on until labels come: %s", outage.cause
            )

    def finish(self, model: Model) -> Iterator[JoinedExamples]:
        """What a default label would teach after the file's last time is only scored."""
        if not self._position:
            return
        if self._is_timed:
            yield from self._advance(self._latest, model)
        self._append(self._labels.due(_END, self.known) if self._labels else [])
        self._join.resume({})
        is_due = not (self._has_default and self._is_timed)
        for examples, outcome in self._advance(_END, model):
            outcome.traced = outcome.traced if is_due else ()
            yield examples * is_due, outcome
        if self._labels:
            yield [], self._labels.outcome()

    def _advance(self, time: int, model: Model) -> Iterator[JoinedExamples]:
        if self._labels:
            self._append(self._labels.due(time, self.known))
        self._at += LEAST_MEMORY
        watermark, is_more = Watermark(time, self._at), True
        if not self._is_timed and time == _END:  # waits end, and no id is forgotten
            watermark = Watermark(NO_CLOCK + self._settings.wait, self._at)
        while is_more:
            is_more = self._join.advance(watermark, self._position, _ROWS_AT_ONCE, {})
            if self._join.output:
                yield self.take(model)[1:]
            if self._join.state.deadline == NEVER and time < _END:
                break

    def _append(self, messages: Iterable[Rows | None]) -> None:
        for whole in filter(None, messages):
            for _, value in scatter(whole, 1):
                message = decode(value)
                assert isinstance(message, PendingRecords | PendingLabels)
                self._join.meet(self._position, value, message)
                self._position += 1
        if self._position >= self._saved + 16:
            self._saved = self._position
            self._join.store.save(self._position)

    def _check_order(self, times: Sequence[int]) -> None:
        before, self._latest = self._latest, max(self._latest, *times)
        self._rows += len(times)
        reached = accumulate(times, max, initial=before)
        pairs = zip(times, reached, strict=False)
        self._behind += len(times) * (max(times) < self._latest - self._settings.wait)
        self._overtaken += sum(time < latest - self._settings.wait for time, latest in pairs)
        self._descents += sum(later < earlier for earlier, later in pairwise(times))
        is_disordered = self._behind > self._rows / 2 or self._descents > 0.8 * self._rows
        is_disordered |= self._overtaken > self._rows / 2 and self._descents > self._rows / 4
        matters = self._has_default or self._labels
        if matters and is_disordered and self._rows >= _ROWS_TO_JUDGE_ORDER:
            raise UserError(
                "The records are not in order of time. Sort them by the --time-field, oldest first."
            )
