"""The ASGI application: every route, and one shape for every error."""

from time import perf_counter

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ranlsh_worker.http import api, inference, openapi, probes
from ranlsh_worker.http.bodies import reply
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.page.routes import Page
from ranlsh_worker.http.service import Service


def create_app(service: Service, gates: Gates) -> ASGIApp:
    metrics, page = probes.ServerMetrics(service), Page(service)
    busiest = api.routes(service, gates)
    routes = [
        *busiest,
        *inference.routes(service, gates),
        *openapi.routes(service, gates),
        *probes.routes(service, gates, metrics),
        *page.routes(gates),
    ]
    handlers = {HTTPException: _error}
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=page.running)
    return _Front(app, busiest, metrics).answer


class _Front:
    """Measures each request. Posts to the busiest routes skip the framework's layers."""

    def __init__(self, app: ASGIApp, busiest: list[Route], metrics: probes.ServerMetrics) -> None:
        self._app, self._metrics = app, metrics
        self._posts = {route.path: route for route in busiest}

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 500
        try:
            if scope["method"] == "POST" and (route := self._posts.get(scope["path"])):
                scope["route"], request = route, Request(scope, receive)
                try:
                    response = await route.endpoint(request)
                except HTTPException as error:
                    response = await _error(request, error)
                status = response.status_code
                await response(scope, receive, send)
                return None

            async def noting(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            await self._app(scope, receive, noting)
        finally:
            path = getattr(scope.get("route"), "path", "other")
            self._metrics.count(path, status, perf_counter() - started)


async def _error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return reply({"error": error.detail}, error.status_code, error.headers)
