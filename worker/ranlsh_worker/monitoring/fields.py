"""The health of the fields that matter most, which shows without any label."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ranlsh import Model
from ranlsh_worker.serving.profile import RECENT, FieldHealth, FieldWatch

_MOST_FIELDS = 20
_MOST_UNKNOWN = 10
_COMMON = 0.2
"""An unknown field is named once this share of the records has it, so junk makes no series."""
_CPU_SHARE = 0.003
_LEAST_PAUSE = 1.0
_STALE_SECONDS = 600


class FieldsSummary(NamedTuple):
    relevance: dict[str, float]
    """Of the fields that matter most, the greatest first."""
    health: dict[str, FieldHealth]
    unknown: dict[str, float]
    """The share of the records that have each of the common fields that the model lacks."""


class _Inspection(NamedTuple):
    time: float
    summary: FieldsSummary
    unknown: int


def mean_summary(summaries: Sequence[FieldsSummary]) -> FieldsSummary:
    relevance = _largest([each.relevance for each in summaries], _MOST_FIELDS)
    health = {}
    for name in relevance:
        found = [each.health[name] for each in summaries if name in each.health]
        health[name] = FieldHealth(*map(fmean, zip(*found, strict=True)))
    unknown = _largest([each.unknown for each in summaries], _MOST_UNKNOWN)
    return FieldsSummary(relevance, health, unknown)


class FieldGauges(Collector):
    """Looks at one partition's latest records at a time, and shows the mean over the partitions."""

    def __init__(self) -> None:
        self._findings: dict[int, _Inspection] = {}
        self._pause = self._next_look = 0.0

    def look(self, number: int, watch: FieldWatch, model: Model) -> None:
        """Returns at once, unless it is this partition's turn and enough records are new."""
        if len(watch.recent) < RECENT or (now := time.monotonic()) < self._next_look:
            return
        last = self._findings.get(number)
        if last and now < last.time + self._pause * len(self._findings):
            return
        started = time.thread_time()
        if model.version:
            self._findings[number] = _examine(watch, model, now)
        self._pause = max(_LEAST_PAUSE, (time.thread_time() - started) / _CPU_SHARE)
        self._next_look = now + self._pause

    def forget(self, number: int) -> None:
        self._findings.pop(number, None)

    def summary(self) -> FieldsSummary:
        return mean_summary([each.summary for each in self._fresh()])

    def collect(self) -> Iterator[GaugeMetricFamily]:
        relevance, health, unknown = self.summary()
        yield _gauge("field_relevance", "The field's share of what the model relies on", relevance)
        for name, text, measure in (
            ("missing_ratio", "The share of the latest records that lack it", "missing"),
            ("learned_missing_ratio", "That share while the model learned", "usually_missing"),
            ("shift", "How far its values have moved since, from 0 to 1", "shift"),
        ):
            means = {field: getattr(each, measure) for field, each in health.items()}
            yield _gauge(f"field_{name}", text, means)
        yield _gauge("unknown_field_ratio", "The share of the latest records that have it", unknown)
        yield GaugeMetricFamily(
            "ranlsh_unknown_fields",
            "Fields of the latest records that the model does not know",
            max((each.unknown for each in self._fresh()), default=0),
        )

    def _fresh(self) -> list[_Inspection]:
        findings = list(self._findings.values())
        newest = max((each.time for each in findings), default=0)
        return [each for each in findings if each.time > newest - _STALE_SECONDS]


def _examine(watch: FieldWatch, model: Model, now: float) -> _Inspection:
    rows, known = watch.take_recent(), model.fields
    by_source: defaultdict[str, float] = defaultdict(float)
    for name, share in model.relevance().items():
        by_source[watch.source_of(name)] += share
    relevance = _largest([by_source], _MOST_FIELDS)
    unknown = Counter(name for name in chain.from_iterable(rows) if name not in known)
    shares = ((name, count / len(rows)) for name, count in unknown.most_common(_MOST_UNKNOWN))
    health = {name: watch.health(name, rows) for name in relevance}
    common = {name: share for name, share in shares if share >= _COMMON}
    return _Inspection(now, FieldsSummary(relevance, health, common), len(unknown))


def _largest(shares: list[dict[str, float]], count: int) -> dict[str, float]:
    """By their means, in which absence counts as 0."""
    names = dict.fromkeys(chain.from_iterable(shares))
    means = {name: fmean(each.get(name, 0) for each in shares) for name in names}
    return dict(sorted(means.items(), key=lambda item: -item[1])[:count])


def _gauge(name: str, text: str, values: dict[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"ranlsh_{name}", text, labels=["field"])
    for field, value in values.items():
        gauge.add_metric([field], value)
    return gauge
