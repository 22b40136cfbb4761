"""The metrics of the tables of entities."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ranlsh_worker.entities.follower import EntityFollower

_BY_KIND = (
    (GaugeMetricFamily, "entities", "Entities whose past is held"),
    (GaugeMetricFamily, "entity_capacity", "The most entities whose past is held"),
    (CounterMetricFamily, "entity_evictions", "Entities whose past went, for being longest idle"),
    (GaugeMetricFamily, "entities_with_usual_values", "Entities whose usual values are held too"),
)
"""In the order of the members of a `fill`."""


class EntityMetrics(Collector):
    """A scrape comes on another thread, so it gets only what `look` has copied."""

    def __init__(self) -> None:
        self.snapshots = 0
        self._fill: dict[str, tuple[int, ...]] = {}
        self._records = self._held = self._lag = 0
        self._delay = 0.0

    def look(self, follower: EntityFollower) -> None:
        tables, self._lag, self._delay = follower.base, follower.lag, follower.delay
        self._fill, self._records, self._held = dict(tables.fill), tables.records, tables.held

    def collect(self) -> Iterator[Metric]:
        if not (fill := self._fill):
            return
        for position, (family, name, text) in enumerate(_BY_KIND):
            metric = family(f"ranlsh_{name}", text, labels=["kind"])
            for kind, figures in fill.items():
                metric.add_metric([kind], figures[position])
            yield metric
        yield CounterMetricFamily("ranlsh_entity_records", "Records in the past", self._records)
        text = "Labels that are dated after the last record, and so do not count yet"
        yield GaugeMetricFamily("ranlsh_entity_held_labels", text, self._held)
        text = "From the writing of the last entry of NAME.entities to its folding here"
        yield GaugeMetricFamily("ranlsh_entity_freshness_seconds", text, self._delay)
        text = "Offsets of NAME.entities that are not folded yet"
        yield GaugeMetricFamily("ranlsh_entity_lag_records", text, self._lag)
        yield CounterMetricFamily("ranlsh_entity_snapshots", "Snapshots written", self.snapshots)
