"""Making metrics under the project's names, and dropping their series."""

from collections.abc import Iterable
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge


class Registry(CollectorRegistry):
    def counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"ranlsh_{name}_total", text, labels, registry=self)

    def gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"ranlsh_{name}", text, labels, registry=self)


def remove(gauges: Iterable[Gauge], *labels: object) -> None:
    for gauge in gauges:
        with suppress(KeyError):
            gauge.remove(*labels)
