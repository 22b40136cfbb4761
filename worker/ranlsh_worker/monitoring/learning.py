"""The metrics of a shared model: of its joins, and of how far learning is behind."""

from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge

from ranlsh_worker.learning.examples import SOURCES


class LearningMetrics:
    """The join's gauges go by the partitions of NAME.pending.

    Every shape has the two gauges of checkpoints. There this model counts as partition `shared`.
    """

    def __init__(
        self, registry: CollectorRegistry, checkpoint_time: Gauge, checkpoint_size: Gauge
    ) -> None:
        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"ranlsh_{name}", text, labels, registry=registry)

        self.labels_read = Counter(
            "ranlsh_label_records_total", "Records read from topics of labels", registry=registry
        )
        self.examples = Counter(
            "ranlsh_examples_total", "Examples committed", ["source"], registry=registry
        )
        for source in SOURCES:
            self.examples.labels(source)
        self._waiting = gauge(
            "join_waiting_records", "Records that await their labels", "partition"
        )
        self._store = gauge("join_store_bytes", "The size of the store on disk", "partition")
        self._watermark = gauge(
            "join_watermark_timestamp_seconds",
            "The event time up to which all records and labels have been read; 0 if unknown",
            "partition",
        )
        self._offset = gauge("model_offset", "How far the shared model has read its examples")
        self._lag = gauge("learning_lag_records", "Offsets of examples that are not learned yet")
        self._rebuilding = gauge("rebuilding", "1 while a command is being carried out")
        self._checkpoint_time, self._checkpoint_size = checkpoint_time, checkpoint_size

    def describe_join(self, number: int, waiting: int, size: int, watermark: int | None) -> None:
        self._waiting.labels(number).set(waiting)
        self._store.labels(number).set(size)
        self._watermark.labels(number).set((watermark or 0) / 1000)

    def forget_join(self, number: int) -> None:
        for gauge in (self._waiting, self._store, self._watermark):
            with suppress(KeyError):
                gauge.remove(number)

    def describe_model(self, offset: int, lag: int, is_rebuilding: bool) -> None:
        self._offset.set(offset)
        self._lag.set(lag)
        self._rebuilding.set(is_rebuilding)

    def checkpointed(self, timestamp: float, size: int) -> None:
        self._checkpoint_time.labels("shared").set(timestamp)
        self._checkpoint_size.labels("shared").set(size)

    def forget_checkpoint(self) -> None:
        for gauge in (self._checkpoint_time, self._checkpoint_size):
            with suppress(KeyError):
                gauge.remove("shared")
