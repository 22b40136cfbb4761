"""A real worker in the test's own thread, on the embedded broker, with a clock that can jump."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace

from ranlsh_worker.clock import Clock
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.client.embedded import embedded_cluster
from ranlsh_worker.monitoring.health import Health
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.monitoring.status.summary import StatusReader
from ranlsh_worker.runtime.loop import Worker
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.settings import RecordSettings
from tests.support.waiting import wait_for


class JumpingClock(Clock):
    ahead = 0

    def now(self):
        return super().now() + 1000 * self.ahead


class EmbeddedApplication(ExitStack):
    name = "orders"

    def __init__(self, folder):
        super().__init__()
        self.clock, self._folder = JumpingClock(), folder
        self.cluster = replace(self.enter_context(embedded_cluster()), clock=self.clock)
        self._producer = self.cluster.producer()
        self._reader = self.enter_context(closing(StatusReader(self.cluster, self.name)))
        self._running = self.enter_context(ExitStack())
        self.worker = None

    def start(self, join=None, **records):
        self.settings = WorkerSettings(
            self.cluster,
            self.name,
            (self.name,),
            manage_topics=False,
            records=RecordSettings(**records),
            join=JoinSettings(state_dir=self._folder, **join or {}),
            chunk_wait=0.01,
        )
        self.metrics, health = Metrics(records.get("positive")), Health()
        self.worker = self._running.enter_context(Worker(self.settings, self.metrics, health))
        self.run_until(lambda: health.ready)

    def stop(self):
        self._running.close()
        self.worker = None

    def send(self, records, topic=name):
        for record in records:
            self._producer.produce(topic, json.dumps(record), timestamp=self.clock.now())
        assert not self._producer.flush(30)

    def run_until(self, is_done):
        return wait_for(lambda: (self.worker and self.worker.step()) or is_done(), "the worker")

    def counted(self, metric, **labels):
        return self.metrics.registry.get_sample_value(f"ranlsh_{metric}_total", labels)

    def status(self, is_done=bool):
        """Lets periods end until the status is as expected."""

        def check():
            status = self._reader.read().summary()
            if is_done(status):
                return status
            self.clock.ahead += 5 * (self.clock.ahead < 600)

        return self.run_until(check)
