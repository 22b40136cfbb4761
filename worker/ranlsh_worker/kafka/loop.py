"""The worker: read chunks, run them through their partitions' models, commit, and again."""

import logging
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Self

from confluent_kafka import KafkaException

from ranlsh_worker.errors import Pause
from ranlsh_worker.health import Health
from ranlsh_worker.kafka.claim import Claim
from ranlsh_worker.kafka.cluster import describe, explained, stop_if_hopeless
from ranlsh_worker.kafka.follow import Learner
from ranlsh_worker.kafka.group import Group
from ranlsh_worker.kafka.recovery import Recovery
from ranlsh_worker.kafka.restorer import RETRY_SECONDS, Restorer
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.source import Source
from ranlsh_worker.kafka.writer import Outdated
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.processing.models import warm_up

__all__ = ["Worker", "WorkerSettings"]

log = logging.getLogger(__name__)

_TRANSACTION_SECONDS = 0.1
"""While chunks come full, this long a run of them shares a transaction."""
_FOLLOW_UP_SECONDS = 0.01
"""After a full chunk, outputs are waiting, so the next one gets only this long to fill."""
_COMMITS_AT_ONCE = 32
_PAUSE_SECONDS = 2.0


class Worker:
    """A context manager. Leaving it without an exception checkpoints every partition."""

    def __init__(
        self, settings: WorkerSettings, metrics: Metrics, health: Health | None = None
    ) -> None:
        self._settings = settings
        self._metrics = metrics
        self._health = health or Health()
        self._stopping = threading.Event()
        self._claims: dict[int, Claim] = {}
        self._restoring_since: dict[int, float] = {}
        self._paused_until: dict[int, float] = {}
        self._learner: Learner | None = None

    def __enter__(self) -> Self:
        settings = self._settings
        with explained(), ExitStack() as stack:
            self._recovery = Recovery(settings, self._metrics)
            if settings.follow:
                learner = Learner(settings.follow, self._recovery.admin, settings)
                self._learner = stack.enter_context(closing(learner))
            self._committers = stack.enter_context(ThreadPoolExecutor(_COMMITS_AT_ONCE, "commit"))
            self._source = stack.enter_context(closing(Source(settings, self._stopping)))
            warm_up(settings.partition.model)  # before joining, so that no partition waits for it
            group = Group(settings, self._restore, self._hand_over, self._drop)
            self._group = stack.enter_context(closing(group))
            self._restorer = stack.enter_context(closing(Restorer(self._claim)))
            self._resources = stack.pop_all()
        log.info("%s reads %s and writes %s", settings.name, settings.input, settings.predictions)
        return self

    def __exit__(self, exception: type[BaseException] | None, *_: object) -> None:
        self.stop()
        self._health.ready = False
        with self._resources:
            try:
                if exception is None:
                    self._hand_over(list(self._claims))
            finally:
                self._drop(list(self._claims))

    def run(self) -> None:
        while not self._stopping.is_set():
            self.step()

    def stop(self) -> None:
        """Make `run` return after the current step. For signal handlers and other threads."""
        self._stopping.set()

    def step(self) -> None:
        """One transaction for each partition that has news."""
        with explained():
            self._group.poll()
            self._take_up_partitions()
            self._follow()
            self._process_chunks()
            self._restore(self._commit(self._claims), RETRY_SECONDS)
            self._report()

    def _process_chunks(self) -> None:
        wait = self._settings.chunk_wait
        deadline = time.monotonic() + _TRANSACTION_SECONDS
        full = self._process_chunk(wait if self._health.ready else _TRANSACTION_SECONDS)
        while full and time.monotonic() < deadline:
            full = self._process_chunk(min(wait, _FOLLOW_UP_SECONDS))

    def _process_chunk(self, wait: float) -> bool:
        """Returns whether the chunk was full."""
        reading = self._source.read(wait)
        closed_at = time.monotonic()
        for number, messages in reading.records.items():
            try:
                self._claims[number].process(messages, closed_at)
            except Pause as reason:
                log.warning("partition %d is paused: %s", number, reason)
                self._source.stop(number)
                self._paused_until[number] = time.monotonic() + _PAUSE_SECONDS
        for number in reading.ends.keys() - self._paused_until.keys():
            self._claims[number].advance(reading.ends[number])
        if reading.out_of_range:  # a restore finds out what was lost, and what to do about it
            self._hand_over(reading.out_of_range)
            self._restore(reading.out_of_range, RETRY_SECONDS)
        return reading.full

    def _commit(self, numbers: Iterable[int], final: bool = False) -> list[int]:
        """Returns the partitions whose transactions failed. They have been dropped."""
        self._group.refresh()
        claims = [self._claims[number] for number in numbers if number in self._claims]
        commits = {
            claim.number: self._committers.submit(claim.commit, final)
            for claim in claims
            if claim.has_news(final)
        }
        failed = []
        for number, commit in commits.items():
            # Raised here, the error would keep a spent producer alive until a garbage collection.
            error = commit.exception()
            if isinstance(error, Outdated):
                level = logging.WARNING if final else logging.DEBUG
                then = "its next owner will replay" if final else "it will commit again"
                log.log(level, "partition %d met a rebalance; %s", number, then)
            elif isinstance(error, KafkaException):
                stop_if_hopeless(error.args[0])
                log.warning("partition %d: a transaction failed: %s", number, describe(error))
                self._metrics.recoveries.inc()
                failed.append(number)
            elif error:
                raise error
        self._drop(failed)
        return failed

    def _restore(self, numbers: Iterable[int], delay: float = 0) -> None:
        for number in numbers:
            self._restoring_since[number] = time.monotonic()
            self._metrics.restoring.labels(number).set(1)
            self._restorer.start(number, delay)

    def _claim(self, number: int) -> Claim:
        recovered = self._recovery.recover(number, self._group.metadata)
        forward_to = self._learner.input if self._learner else None
        return Claim(number, recovered, self._settings, self._metrics, forward_to)

    def _take_up_partitions(self) -> None:
        for claim in self._restorer.finished():
            self._claims[claim.number] = claim
            self._source.start(claim.number, claim.position)
        for number, until in list(self._paused_until.items()):
            if until <= time.monotonic():
                del self._paused_until[number]
                self._source.start(number, self._claims[number].position)

    def _follow(self) -> None:
        if learner := self._learner:
            learner.poll()
            for number, claim in self._claims.items():
                claim.partition.model = learner.model
                self._metrics.model_age.labels(number).set(time.time() - learner.saved_at)

    def _hand_over(self, numbers: Iterable[int]) -> None:
        """Leave a checkpoint, so that the next owner has nothing to replay."""
        self._commit(numbers, final=True)
        self._drop(numbers)

    def _drop(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._restorer.cancel(number)
            self._source.stop(number)
            self._claims.pop(number, None)
            self._restoring_since.pop(number, None)
            self._paused_until.pop(number, None)
            self._metrics.forget(number)

    def _report(self) -> None:
        for number, claim in self._claims.items():
            self._metrics.describe(claim.partition)
            self._metrics.unsaved.labels(number).set(claim.unsaved)
            if (end := self._source.end(number)) >= 0:
                self._metrics.lag.labels(number).set(max(end - claim.position, 0))
            if number in self._restoring_since and not claim.replaying:
                seconds = time.monotonic() - self._restoring_since.pop(number)
                self._metrics.restoring.labels(number).set(0)
                log.info(
                    "partition %d is ready at offset %d in %.2f s", number, claim.position, seconds
                )
        self._health.ready = self._group.joined and not self._restoring_since
        self._health.beat()
