"""Building the model anew from the log, in the background."""

import logging
import uuid
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaException

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless
from ranlsh_worker.learning.history import Rebuilding, Serving
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5.0
_REPORT_SECONDS = 1.0


class Rebuilder:
    def __init__(self, models: ModelStore, offset: int, is_awaited: bool) -> None:
        self._models, self._is_awaited = models, is_awaited
        self._clock = models.settings.cluster.clock
        self._thread = ThreadPoolExecutor(1, "rebuild")
        self._successor: Future[ModelAtOffset] | None = None
        self._id = uuid.uuid4().hex
        self._next_report = 0.0
        self._thread.submit(self._tell, Serving, offset)

    @property
    def is_busy(self) -> bool:
        return self._successor is not None

    def start(self) -> None:
        if not (self._successor or self._models.stopping.is_set()):
            self._successor = self._thread.submit(self._build)

    def finished(self) -> ModelAtOffset | None:
        if not (self._successor and self._successor.done()):
            return None
        successor, self._successor = self._successor.result(), None
        self._thread.submit(self._tell, Serving, successor.offset)
        return successor

    def close(self) -> None:
        self._models.stopping.set()
        self._thread.shutdown()

    def _build(self) -> ModelAtOffset:
        """Each attempt reads on to the end, where a command that cures a failure may be by now."""
        models = self._models
        while True:
            try:
                self._next_report = self._clock.monotonic() + _REPORT_SECONDS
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
        if self._clock.monotonic() > self._next_report:
            self._tell(Rebuilding, offset)
            self._next_report = self._clock.monotonic() + _REPORT_SECONDS

    def _tell(self, kind: type[Serving | Rebuilding], offset: int) -> None:
        """For whoever has given a command, and waits."""
        if not self._is_awaited:
            return
        try:
            entry = kind(id=self._id, offset=offset, timestamp=self._clock.now() / 1000)
            self._models.history.add(entry)
        except KafkaException as error:
            log.warning("a command that waits for this worker was not told: %s", describe(error))
