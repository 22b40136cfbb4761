"""A worker's copy of the model, kept in step with NAME.examples."""

import logging
import threading
from collections import deque
from collections.abc import Sequence

from ranlsh import Model
from ranlsh_worker.kafka.client.source import Source
from ranlsh_worker.kafka.transactions.state import OutputRange
from ranlsh_worker.learning.contradiction_alarm import ContradictionAlarm
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.learn import learn
from ranlsh_worker.learning.model_store import ModelStore
from ranlsh_worker.learning.rebuilder import Rebuilder
from ranlsh_worker.serde.input.batch import Chunk, cut
from ranlsh_worker.serving.checks import Checks
from ranlsh_worker.serving.outcome import Outcome

log = logging.getLogger(__name__)

_LONGEST_TURN = 0.25
_EXAMPLES_AT_ONCE = 1000
_WORTH_NOT_FETCHING = 200
_SECONDS_AFTER_A_RIVAL = 60


class Replica:
    """At a command it stops learning, and serves on while its successor is built beside it.

    The only task that writes examples may teach it before they are in the log. It then skips them
    there. If anything else turns out to lie before them, or they are aborted, it is rebuilt.
    """

    def __init__(
        self,
        models: ModelStore,
        stopping: threading.Event,
        *,
        is_awaited: bool,
        alarm: ContradictionAlarm | None = None,
    ) -> None:
        """`is_awaited` says whether commands wait until this one has carried them out."""
        self.current = models.model_at(models.held().stop)
        self.is_sound = True
        """False while the model holds examples that may never reach the log."""
        self.seconds_learning = 0.0
        self._clock, self._stopping = models.settings.cluster.clock, stopping
        self._source = Source(models.settings, models.examples.topic, _EXAMPLES_AT_ONCE, stopping)
        self._rebuilder = Rebuilder(models, self.offset, is_awaited)
        self._alarm, self._checks = alarm, list[Checks]()
        self._expected = 0
        self._unwritten = 0
        self._written: deque[range] = deque()
        """The offsets of what it has learned ahead, and has yet to skip."""
        self._marker = -2
        """The offset after the last that it skipped, where that transaction's marker lies."""
        self._has_skipped_much = False
        self._alone_from = 0.0

    @property
    def model(self) -> Model:
        return self.current.model

    @property
    def offset(self) -> int:
        return self.current.offset

    @property
    def point(self) -> int | None:
        """The offset at which the log gives this very model, if there is one yet."""
        return None if self._unwritten or self._written else self.offset

    @property
    def is_rebuilding(self) -> bool:
        return self._rebuilder.is_busy

    @property
    def may_learn_ahead(self) -> bool:
        return not self.is_rebuilding and self._clock.monotonic() >= self._alone_from

    @property
    def lag(self) -> int:
        return max(self._source.end(0) - self.offset, 0) if self._source.open else 0

    @property
    def expected_version(self) -> int:
        """About the one that the model will have when it comes to an example that is made now."""
        return self.model.version + max(self._expected, self.lag)

    def expect(self, examples: int) -> None:
        self._expected += examples

    def learned_ahead(self, examples: int, outcome: Outcome) -> None:
        self._unwritten += examples
        self._checks.append(outcome.checks)
        self.seconds_learning += outcome.seconds["model"]

    def written(self, where: Sequence[OutputRange], examples: int) -> None:
        """So many of those that it learned ahead have been committed there."""
        checks, self._checks = self._checks, []
        if self.is_rebuilding or not self._unwritten:
            return
        offsets = range(where[0].first, where[0].last + 1) if where else range(0)
        if len(offsets) == examples == self._unwritten and offsets.start >= self.offset:
            self._unwritten = 0
            self._written.append(offsets)
            self._skip_written()
            if self._alarm:
                self._alarm.see_checks(offsets, checks)
        else:
            self._rebuilder.start()

    def discard(self) -> None:
        """What it learned ahead may or may not have been committed."""
        self.is_sound, self._checks = False, []
        if not self._stopping.is_set():
            self._rebuilder.start()

    def poll(self) -> list[Outcome]:
        """Learn what has come, for a short while."""
        if successor := self._rebuilder.finished():
            self._source.stop([0])
            self.current, self.is_sound, self._marker = successor, True, -2
            self._unwritten, self._written = 0, deque()
            log.info("the rebuilt model serves from offset %d on", self.offset)
        outcomes, deadline = [], self._clock.monotonic() + _LONGEST_TURN
        while self._source.open and not self.is_rebuilding and self._clock.monotonic() < deadline:
            reading = self._source.read(0)
            if chunk := reading.chunks.get(0):
                outcomes += self._take(chunk)
            if reading.out_of_range:  # this worker was away for longer than the history lasts
                self._rebuilder.start()
            if not (self.is_rebuilding or self._written):
                self.current.offset = max(self.offset, reading.ends.get(0, 0))
            if not reading.full:
                break
        return outcomes

    def listen(self) -> None:
        """At the end of a step. While it skips all that is written, it need not fetch it."""
        if self.is_rebuilding or self._has_skipped_much:
            self._source.stop([0])
        elif not self._source.open:
            self._source.start({0: self.offset})
        self._has_skipped_much = False

    def close(self) -> None:
        self._rebuilder.close()
        self._source.close()

    def _skip_written(self) -> None:
        while self._written and self._written[0].start <= max(self.offset, self._marker + 1):
            skipped = self._written.popleft()
            self.current.offset = self._marker = skipped.stop
            self.current.unread = skipped[-1]
            self._has_skipped_much = len(skipped) >= _WORTH_NOT_FETCHING

    def _take(self, chunk: Chunk) -> list[Outcome]:
        for row, offset in enumerate(chunk.offsets):
            if self._written and offset == self._written[0].start:
                self.current.offset = offset
                self._skip_written()
            elif offset >= self.offset:
                if self.point is not None:
                    return [self._learn(cut(chunk, row))]
                if read_examples(cut(chunk, row, row + 1), Example)[0].command is None:
                    self._alone_from = self._clock.monotonic() + _SECONDS_AFTER_A_RIVAL
                self._rebuilder.start()
                break
        return []

    def _learn(self, chunk: Chunk) -> Outcome:
        current, examples = self.current, read_examples(chunk, Example)
        commands = [at for at, each in enumerate(examples) if each.command is not None]
        count = commands[0] if commands else len(examples)
        outcome = learn(current.model, chunk.offsets[:count], examples[:count], current.commands)
        if self._alarm:
            self._alarm.see(chunk.offsets[:count], examples[:count])
        current.offset = chunk.offsets[count] if commands else chunk.offsets[-1] + 1
        self._expected = max(self._expected - count, 0)
        self.seconds_learning += outcome.seconds["model"]
        if commands:
            log.info("rebuilding the model for the command at offset %d", current.offset)
            self._rebuilder.start()
        return outcome
