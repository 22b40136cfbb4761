"""The worker's metrics, on a registry of their own."""

from functools import cache

from prometheus_client import Histogram, ProcessCollector, disable_created_metrics

from ranlsh import Model
from ranlsh_worker.entities.metrics import EntityMetrics
from ranlsh_worker.monitoring.fields import FieldGauges
from ranlsh_worker.monitoring.learning import LearningMetrics
from ranlsh_worker.monitoring.quality import Quality
from ranlsh_worker.monitoring.registry import Registry, remove
from ranlsh_worker.monitoring.status.period import Period
from ranlsh_worker.serving.asking import DOUBT, RANDOM
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.serving.profile import FieldWatch

STAGES = ("decode", "model", "encode", "publish", "commit", "checkpoint")
LABEL_EVENTS = (
    *("joined", "early", "unmatched", "no_id", "second_label", "corrected", "outdated"),
    *("too_late", "repeated_id", "expired", "sampled_out", "unreadable"),
)
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, positive: str | None = None, has_exact_labels: bool = False) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = Registry()
        ProcessCollector(registry=self.registry)
        self._quality, self.fields = Quality(positive, has_exact_labels), FieldGauges()
        self.registry.register(self._quality)
        self.registry.register(self.fields)
        self._considered = 0
        self._reported: dict[str, float] = {}
        self.entities = EntityMetrics()
        self.registry.register(self.entities)
        counter, gauge = self.registry.counter, self.registry.gauge

        text = "Selected over labelled records, in the last chunk with labels"
        self.selection_ratio = gauge("selection_ratio", text)
        self.chunk_duration = self._histogram("chunk", "Time from a chunk's closing to its commit")
        self.stage_duration = self._histogram("stage", "Time spent in each stage", "stage")

        self.records = counter("records", "Input records committed")
        self.labelled = counter("labelled_records", "Labels that met their record")
        self.selected = counter("selected_records", "Labelled records selected for learning")
        self.rejected = counter("rejected_records", "Records that could not be used", "reason")
        self.unfamiliar = counter("unfamiliar_records", "Records unlike anything learned")
        self.unsure = counter("unsure_records", "Predictions below the least confidence")
        self.requests = counter("label_requests", "Records whose labels were asked for", "why")
        self.label_events = counter("label_events", "What befell late labels and ids", "event")
        self.replayed = counter("replayed_records", "Records read again to restore a task")
        self.replay_gaps = counter("replay_gaps", "Restores whose records to replay had expired")
        self.checkpoints = counter("checkpoints", "Checkpoints committed")
        self.damaged_checkpoints = counter("damaged_checkpoints", "Checkpoints found unreadable")
        self.recoveries = counter("recoveries", "Partitions restored after a failed transaction")

        self.units = gauge("units", "Units in the model", "partition")
        self.buckets = gauge("buckets", "Buckets in the model's hash table", "partition")
        text = "Offsets between the input's end and the worker"
        self.lag = gauge("consumer_lag_records", text, "partition")
        self.restoring = gauge("restoring", "1 while the partition is being restored", "partition")
        text = "1 for a partition that the worker has stopped reading"
        self.halted = gauge("halted", text, "topic", "partition")
        text = "The lag on a topic of labels, or on NAME.pending"
        self.task_lag = gauge("task_lag_records", text, "topic", "partition")
        self.learning = LearningMetrics(self.registry)

        # A series that starts at zero lets rate() see its first increase.
        self.rejected.labels("format")
        for why in (DOUBT, RANDOM):
            self.requests.labels(why)
        self._event, self._stage = (
            cache(self.label_events.labels),
            cache(self.stage_duration.labels),
        )
        for event in LABEL_EVENTS:
            self._event(event)
        for stage in STAGES:
            self._stage(stage)

    def count(self, outcome: Outcome) -> None:
        """Account for a chunk whose outputs have been committed."""
        self.records.inc(outcome.records)
        self._quality.add(outcome)
        for counter, amount in (
            (self.labelled, len(outcome.checks.truths)),
            (self.selected, outcome.selected),
            (self.unfamiliar, outcome.unfamiliar),
            (self.unsure, outcome.unsure),
        ):
            if amount:
                counter.inc(amount)
        if outcome.considered:
            self._considered += outcome.considered
            self.selection_ratio.set(outcome.selected / outcome.considered)
        for rejection in outcome.rejections:
            self.rejected.labels(rejection.reason).inc()
        for why in outcome.asked:
            self.requests.labels(why).inc()
        for event, count in outcome.label_events.items():
            self._event(event).inc(count)
        for source, count in outcome.sources.items():
            self.learning.examples.labels(source).inc(count)
        for stage, seconds in outcome.seconds.items():
            self._stage(stage).observe(seconds)

    def take_period(self) -> Period:
        """What has been counted since the last call."""
        totals: dict[str, float] = {"considered": self._considered}
        counters = (self.records, self.labelled, self.selected, self.rejected, self.label_events)
        for metric in (*counters, self.learning.contradictions, self.chunk_duration):
            for sample in (sample for family in metric.collect() for sample in family.samples):
                name = sample.name.removeprefix("ranlsh_").removesuffix("_total")
                totals[":".join((name, *sample.labels.values()))] = sample.value
        period = self._quality.take_period()
        period.add(Period({key: n - self._reported.get(key, 0) for key, n in totals.items()}))
        self._reported = totals
        return period

    def describe(self, partition: int, watch: FieldWatch, model: Model) -> None:
        """Set the gauges of the model's size, and of the health of a partition's fields."""
        self.units.labels(partition).set(model.units)
        self.buckets.labels(partition).set(model.buckets)
        self.fields.look(partition, watch, model)

    def forget(self, number: int) -> None:
        """Drop the series of a partition that has gone to another worker."""
        self.fields.forget(number)
        remove((self.units, self.buckets, self.lag, self.restoring), number)

    def forget_task(self, topic: str, partition: int) -> None:
        remove((self.halted, self.task_lag), topic, partition)

    def _histogram(self, name: str, text: str, *labels: str) -> Histogram:
        full_name = f"ranlsh_{name}_duration_seconds"
        return Histogram(full_name, text, labels, buckets=SECONDS, registry=self.registry)
