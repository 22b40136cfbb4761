"""Asking, in the background, where logs end and how many partitions their topics have."""

import logging
import threading
from collections.abc import Collection, Iterable
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import OFFSET_END, Consumer, KafkaException

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, describe
from ranlsh_worker.kafka.client.offsets import UNCOMMITTED, Log, offsets_at

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_COUNTS = 5.0


class Probe(NamedTuple):
    """All records that had come by `at`, in milliseconds, lie before these ends."""

    at: int
    ends: dict[Log, int]
    partitions: dict[str, int]


class LogEnds:
    def __init__(self, application: Application, partitions: dict[str, int]) -> None:
        self.partitions = partitions
        """Of each topic that it was given, as of a few seconds ago."""
        self._application = application
        self._wanted: list[Log] = []
        self._probe: Probe | None = None
        self._is_closed = False
        self._doubts = self._doubts_settled = 0
        self._woken = threading.Event()
        threading.Thread(target=self._run, name="probe", daemon=True).start()

    @property
    def is_counting(self) -> bool:
        return self._doubts_settled < self._doubts

    def count_anew(self) -> None:
        """Partitions may have been added."""
        self._doubts += 1
        self._woken.set()

    def ask(self, logs: Collection[Log]) -> None:
        """`answer` will have their ends before long."""
        self._wanted = list(logs)
        self._woken.set()

    def answer(self) -> Probe | None:
        """Each is given once."""
        probe, self._probe = self._probe, None
        return probe

    def close(self) -> None:
        self._is_closed = True
        self._woken.set()

    def _run(self) -> None:
        cluster, group = self._application.cluster, self._application.name
        while not self._is_closed:
            try:
                with closing(cluster.consumer(group, UNCOMMITTED)) as client:
                    while not self._is_closed:
                        self._look(client)
            except KafkaException as error:
                log.debug("the logs' ends are unknown: %s", describe(error))

    def _look(self, client: Consumer) -> None:
        self._woken.wait(0.1 if self.is_counting else _SECONDS_BETWEEN_COUNTS)
        self._woken.clear()
        if self._is_closed:
            return
        logs, self._wanted, at = self._wanted, [], self._application.cluster.clock.now()
        doubts, counts = self._doubts, _count(client, self.partitions)
        self.partitions = {topic: n or self.partitions[topic] for topic, n in counts.items()}
        self._doubts_settled = doubts
        if logs:
            self._probe = Probe(at, offsets_at(client, logs, OFFSET_END), counts)


def _count(client: Consumer, topics: Iterable[str]) -> dict[str, int]:
    return {t: len(client.list_topics(t, REQUEST_SECONDS).topics[t].partitions) for t in topics}
