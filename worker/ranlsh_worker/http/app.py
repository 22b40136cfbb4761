"""The ASGI application: every route, and one shape for every error."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from ranlsh_worker.http import api, inference, openapi, probes
from ranlsh_worker.http.bodies import reply
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.page.routes import Page
from ranlsh_worker.http.service import Service


def create_app(service: Service, gates: Gates) -> Starlette:
    metrics = probes.ServerMetrics(service)
    page = Page(service)
    routes = [
        *api.routes(service, gates),
        *inference.routes(service, gates),
        *openapi.routes(service, gates),
        *probes.routes(service, gates, metrics),
        *page.routes(gates),
    ]
    middleware = [Middleware(probes.Measured, metrics)]
    return Starlette(
        routes=routes,
        middleware=middleware,
        exception_handlers={HTTPException: _error},
        lifespan=page.running,
    )


async def _error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return reply({"error": error.detail}, error.status_code, error.headers)
