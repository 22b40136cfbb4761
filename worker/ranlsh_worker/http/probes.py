"""`/healthz`, `/readyz` and `/metrics` of a server."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from math import inf

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.service import Service

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, inf)


class ServerMetrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service, self.registry = service, CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        self._answers: dict[tuple[str, int], int] = Counter()
        self._seconds: dict[str, float] = defaultdict(float)
        self._buckets: dict[str, list[int]] = defaultdict(lambda: [0] * len(_SECONDS))

    def count(self, route: str, status: int, seconds: float) -> None:
        """All on the event loop, so it needs none of the client's locks."""
        self._answers[route, status] += 1
        self._seconds[route] += seconds
        self._buckets[route][bisect_left(_SECONDS, seconds)] += 1

    def collect(self) -> Iterator[Metric]:
        text, labels = "Requests answered", ["route", "status"]
        answers = CounterMetricFamily("ranlsh_http_requests", text, labels=labels)
        for (route, status), count in self._answers.items():
            answers.add_metric([route, str(status)], count)
        name, text = "ranlsh_http_request_duration_seconds", "Time from a request to its answer"
        durations = HistogramMetricFamily(name, text, labels=["route"])
        for route, counts in self._buckets.items():
            buckets = zip(map(floatToGoString, _SECONDS), accumulate(counts), strict=True)
            durations.add_metric([route], list(buckets), self._seconds[route])
        yield from (answers, durations)

        service, replica = self._service, self._service.live.replica
        text = "Records and labels that Kafka has taken"
        recorded = CounterMetricFamily("ranlsh_http_recorded", text, labels=["kind"])
        for kind, count in service.recorded.items():
            recorded.add_metric([kind], count)
        yield recorded
        for name, text, value in (
            ("ready", "1 while Kafka takes records", service.is_ready),
            ("model_offset", "How far this server's model has read the examples", replica.offset),
            ("model_lag_records", "Offsets of the examples that it has yet to read", replica.lag),
            ("model_rebuilding", "1 while it is rebuilt for a command", replica.is_rebuilding),
        ):
            yield GaugeMetricFamily(f"ranlsh_http_{name}", text, value)


def routes(service: Service, gates: Gates, metrics: ServerMetrics) -> list[Route]:
    """The probes need no token. They tell no more than an open port does."""

    async def alive(request: Request) -> Response:
        return PlainTextResponse("OK\n")

    async def ready(request: Request) -> Response:
        is_ready = service.is_ready
        return await alive(request) if is_ready else PlainTextResponse("Kafka is away\n", 503)

    async def scrape(request: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return [
        Route("/healthz", alive),
        Route("/readyz", ready),
        Route("/metrics", gates.either(scrape)),
    ]
