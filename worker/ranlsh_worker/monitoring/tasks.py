"""The metrics of tasks on any topic."""

from contextlib import suppress

from prometheus_client import CollectorRegistry, Gauge


class TaskMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"ranlsh_{name}", text, ["topic", "partition"], registry=registry)

        self.halted = gauge("halted", "1 for a partition that the worker has stopped reading")
        self.lag = gauge("task_lag_records", "The lag on a topic of labels, or on NAME.pending")

    def forget(self, topic: str, partition: int) -> None:
        for gauge in (self.halted, self.lag):
            with suppress(KeyError):
                gauge.remove(topic, partition)
