"""The metrics of the joins, of how far learning is behind, and of the model's checkpoints."""

from collections.abc import Callable

from ranlsh_worker.learning.examples import SOURCES
from ranlsh_worker.monitoring.registry import Registry, remove

_THE_MODEL = "shared"
"""The `partition` of the checkpoints' gauges."""


class LearningMetrics:
    """The join's gauges go by the partitions of NAME.pending."""

    def __init__(self, registry: Registry) -> None:
        counter, gauge = registry.counter, registry.gauge
        self.labels_read = counter("label_records", "Records read from topics of labels")
        self.examples = counter("examples", "Examples committed", "source")
        self.contradictions = counter(
            "contradictions",
            "Points at which labels abruptly began to contradict the model, or turned back",
        )
        for source in SOURCES:
            self.examples.labels(source)
        self._joins: dict[int, tuple[int, bool]] = {}
        self._of_joins = [
            gauge(name, text, "partition")
            for name, text in (
                ("waiting_records", "Records that await their labels"),
                ("join_waiting_records", "Records that await their labels"),
                ("join_store_bytes", "The size of the store on disk"),
                ("join_defaults_held", "1 while default labels are held back for missing labels"),
                ("join_watermark_timestamp_seconds", "The event time up to which waits have ended"),
            )
        ]
        self._of_checkpoints = [
            gauge(name, text, "partition")
            for name, text in (
                ("checkpoint_timestamp_seconds", "When the model was last saved"),
                ("checkpoint_size_bytes", "Size of the last checkpoint"),
                ("unsaved_records", "Offsets of examples learned since the last checkpoint"),
            )
        ]
        self._offset = gauge("model_offset", "How far the model has read its examples")
        self._lag = gauge("learning_lag_records", "Offsets of examples that are not learned yet")
        self._rebuilding = gauge("rebuilding", "1 while a command is being carried out")

    @property
    def waiting(self) -> int:
        return sum(waiting for waiting, _ in self._joins.values())

    @property
    def holds_defaults(self) -> bool:
        return any(is_held for _, is_held in self._joins.values())

    def describe_join(
        self, number: int, waiting: int, size: int, is_held: bool, watermark: Callable[[], float]
    ) -> None:
        self._joins[number] = waiting, is_held
        *plain, timed = self._of_joins
        for gauge, value in zip(plain, (waiting, waiting, size, is_held), strict=True):
            gauge.labels(number).set(value)
        timed.labels(number).set_function(watermark)

    def forget_join(self, number: int) -> None:
        self._joins.pop(number, None)
        remove(self._of_joins, number)

    def describe_model(self, offset: int, lag: int, is_rebuilding: bool) -> None:
        self._offset.set(offset)
        self._lag.set(lag)
        self._rebuilding.set(is_rebuilding)

    def checkpointed(self, timestamp: float, size: int) -> None:
        for gauge, value in zip(self._of_checkpoints, (timestamp, size), strict=False):
            gauge.labels(_THE_MODEL).set(value)

    def unsaved(self, offsets: int) -> None:
        self._of_checkpoints[-1].labels(_THE_MODEL).set(max(offsets, 0))

    def forget_checkpoint(self) -> None:
        remove(self._of_checkpoints, _THE_MODEL)
