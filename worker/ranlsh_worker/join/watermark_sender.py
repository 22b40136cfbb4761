"""Telling every join how far this worker's logs of records and labels have been read."""

import logging
import threading
import time
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import OFFSET_END, Consumer, KafkaException

from ranlsh_worker.join.pending import LogWatermark, WatermarkBatch, encode
from ranlsh_worker.join.watermarks import LogClock
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, describe
from ranlsh_worker.kafka.client.offsets import UNCOMMITTED, Log, offsets_at
from ranlsh_worker.runtime.outbox import Outbox, Records
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

_BUSY_MS, _IDLE_MS = 250, 1000
"""Between marks."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class _Probe(NamedTuple):
    at: int
    ends: dict[Log, int]
    partitions: dict[str, int]


class WatermarkSender:
    """WatermarkBatch tell of committed positions only, so any task's outbox may carry them all."""

    def __init__(self, settings: WorkerSettings, pending: list[Log]) -> None:
        self.clocks: dict[Log, LogClock] = {}
        self._settings = settings
        self._pending = pending
        self._probe: _Probe | None = None
        self._interval = _BUSY_MS
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_probing, name="probe", daemon=True)
        self._thread.start()

    def mark(self, outbox: Outbox) -> None:
        """Once for each probe."""
        probe, self._probe = self._probe, None
        if probe is None:
            return
        marks, now = [], now_ms()
        for where in self.clocks.keys() & probe.ends.keys():
            clock = self.clocks[where]
            clock.probed(probe.at, probe.ends[where])
            if reading := clock.reading(now):
                marks.append(LogWatermark(*where, probe.partitions[where.topic], *reading))
        heard_at = max((clock.heard_at for clock in self.clocks.values()), default=0)
        self._interval = _BUSY_MS if now - heard_at < 20 * _IDLE_MS else _IDLE_MS
        message = encode(WatermarkBatch(marks))
        for where in self._pending if marks else ():
            outbox.add(Records(where, [None], [message]))

    def close(self) -> None:
        self._closed.set()

    def _keep_probing(self) -> None:
        while not self._closed.is_set():
            with closing(
                self._settings.cluster.consumer(self._settings.name, UNCOMMITTED)
            ) as client:
                try:
                    while not self._closed.wait(self._interval / 1000):
                        if logs := list(self.clocks):
                            self._probe = _probe(client, logs)
                except KafkaException as error:
                    log.debug("the logs' ends are unknown: %s", describe(error))


def _probe(client: Consumer, logs: list[Log]) -> _Probe:
    at = now_ms()
    partitions = {
        topic: len(client.list_topics(topic, REQUEST_SECONDS).topics[topic].partitions)
        for topic in {each.topic for each in logs}
    }
    return _Probe(at, offsets_at(client, logs, OFFSET_END), partitions)
