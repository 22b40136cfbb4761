"""A worker's copy of the shared model, kept in step with NAME.examples."""

import logging
import threading
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaException

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless
from ranlsh_worker.kafka.client.source import Source
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.history import Rebuilding, Serving
from ranlsh_worker.learning.learn import learn
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.outcome import Outcome

log = logging.getLogger(__name__)

_LONGEST_TURN = 0.25
_RETRY_SECONDS = 5.0
_REPORT_SECONDS = 1.0
_EXAMPLES_AT_ONCE = 1000


class Replica:
    """At a command it stops learning, and serves on while its successor is built beside it."""

    def __init__(self, models: ModelStore, stopping: threading.Event) -> None:
        self._models = models
        self.copy = models.model_at(models.held().stop)
        self._source = Source(models.settings, models.examples.topic, _EXAMPLES_AT_ONCE, stopping)
        self._source.start({0: self.copy.offset})
        self._thread = ThreadPoolExecutor(1, "rebuild")
        self._successor: Future[ModelAtOffset] | None = None
        self._id = uuid.uuid4().hex
        self._next_report = 0.0
        self._thread.submit(self._tell, Serving, self.copy.offset)

    @property
    def is_rebuilding(self) -> bool:
        return self._successor is not None

    @property
    def lag(self) -> int:
        return max(self._source.end(0) - self.copy.offset, 0)

    def poll(self) -> list[Outcome]:
        """Learn what has come, for a short while."""
        if self._successor and self._successor.done():
            self.copy, self._successor = self._successor.result(), None
            self._source.start({0: self.copy.offset})
            log.info("the rebuilt model serves from offset %d on", self.copy.offset)
            self._thread.submit(self._tell, Serving, self.copy.offset)
        outcomes, deadline = [], time.monotonic() + _LONGEST_TURN
        while not self._successor and time.monotonic() < deadline:
            reading = self._source.read(0)
            if chunk := reading.chunks.get(0):
                outcomes.append(self._learn(chunk))
            if reading.out_of_range:  # this worker was away for longer than the history lasts
                self._rebuild()
            if not self._successor:
                self.copy.offset = max(self.copy.offset, reading.ends.get(0, 0))
            if not reading.full:
                break
        return outcomes

    def close(self) -> None:
        self._models.stopping.set()
        self._thread.shutdown()
        self._source.close()

    def _learn(self, chunk: Chunk) -> Outcome:
        examples = read_examples(chunk, Example)
        commands = [at for at, each in enumerate(examples) if each.command is not None]
        count = commands[0] if commands else len(examples)
        outcome = learn(
            self.copy.model, chunk.offsets[:count], examples[:count], self.copy.commands
        )
        self.copy.offset = chunk.offsets[count] if commands else chunk.offsets[-1] + 1
        if commands:
            log.info("rebuilding the model for the command at offset %d", self.copy.offset)
            self._rebuild()
        return outcome

    def _rebuild(self) -> None:
        self._source.stop([0])
        self._successor = self._thread.submit(self._build_successor)

    def _build_successor(self) -> ModelAtOffset:
        """Each attempt reads on to the end, where a command that cures a failure may be by now."""
        models = self._models
        while True:
            try:
                self._next_report = time.monotonic() + _REPORT_SECONDS
                return models.model_at(models.held().stop, self._report)
            except (KafkaException, UserError) as error:
                if isinstance(error, KafkaException):
                    stop_if_hopeless(error.args[0])
                if models.stopping.is_set():
                    raise
                log.error(
                    "the model cannot be rebuilt yet, and learns nothing until then: %s", error
                )
                models.stopping.wait(_RETRY_SECONDS)

    def _report(self, offset: int) -> None:
        if time.monotonic() > self._next_report:
            self._tell(Rebuilding, offset)
            self._next_report = time.monotonic() + _REPORT_SECONDS

    def _tell(self, kind: type[Serving | Rebuilding], offset: int) -> None:
        """For whoever has given a command, and waits."""
        try:
            self._models.history.add(kind(id=self._id, offset=offset, timestamp=time.time()))
        except KafkaException as error:
            log.warning("a command that waits for this worker was not told: %s", describe(error))
