"""`/healthz`, `/readyz` and `/metrics` of a server."""

from collections.abc import Iterator
from functools import cache
from time import perf_counter

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.service import Service

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class ServerMetrics(Collector):
    def __init__(self, service: Service) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._service, self.registry = service, CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        name, text = "ranlsh_http_requests_total", "Requests answered"
        self.requests = cache(
            Counter(name, text, ["route", "status"], registry=self.registry).labels
        )
        name, text = "ranlsh_http_request_duration_seconds", "Time from a request to its answer"
        duration = Histogram(name, text, ["route"], buckets=_SECONDS, registry=self.registry)
        self.duration = cache(duration.labels)

    def collect(self) -> Iterator[Metric]:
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


class Measured:
    """Middleware that counts requests by their routes' patterns, of which there are few."""

    def __init__(self, app: ASGIApp, metrics: ServerMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests(route, status).inc()
            self._metrics.duration(route).observe(perf_counter() - started)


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
