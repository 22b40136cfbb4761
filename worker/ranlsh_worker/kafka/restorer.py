"""Restoring partitions in the background, while the loop serves the others."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaException

from ranlsh_worker.kafka.claim import Claim
from ranlsh_worker.kafka.cluster import describe, stop_if_hopeless

log = logging.getLogger(__name__)

_AT_ONCE = 8
RETRY_SECONDS = 1.0
"""Long enough for a former owner to learn that it is one, before it fences its successor."""


class Restorer:
    def __init__(self, restore: Callable[[int], Claim]) -> None:
        self._restore = restore
        self._threads = ThreadPoolExecutor(_AT_ONCE, "restore")
        self._jobs: dict[int, tuple[Future[Claim | None], threading.Event]] = {}

    def start(self, number: int, delay: float = 0) -> None:
        cancelled = threading.Event()
        job = self._threads.submit(self._persist, number, delay, cancelled)
        self._jobs[number] = job, cancelled

    def cancel(self, number: int) -> None:
        if number in self._jobs:
            self._jobs.pop(number)[1].set()

    def finished(self) -> Iterator[Claim]:
        """Raises what a restore raised."""
        for number in [number for number, (job, _) in self._jobs.items() if job.done()]:
            if claim := self._jobs.pop(number)[0].result():
                yield claim

    def close(self) -> None:
        for number in list(self._jobs):
            self.cancel(number)
        self._threads.shutdown()

    def _persist(self, number: int, delay: float, cancelled: threading.Event) -> Claim | None:
        while not cancelled.wait(delay):
            try:
                return self._restore(number)
            except KafkaException as error:
                stop_if_hopeless(error.args[0])
                log.warning("partition %d cannot be restored yet: %s", number, describe(error))
                delay = RETRY_SECONDS
        return None
