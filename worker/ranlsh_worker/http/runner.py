"""Running the server: its socket, its event loop, and its end."""

import asyncio
import logging
import socket
import sys
from contextlib import closing

import uvicorn

from ranlsh_worker.allocation import tune_for_chunks
from ranlsh_worker.errors import UserError
from ranlsh_worker.http.app import create_app
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.service import Service
from ranlsh_worker.kafka.client.cluster import Cluster, explained

log = logging.getLogger(__name__)

_SWITCH_SECONDS = 0.0005
"""The loop gives way at each read and write, and waits this long while another thread is busy."""
_SECONDS_TO_FINISH = 5
_KEEP_ALIVE_SECONDS = 75
"""Longer than a load balancer keeps an idle connection, or it would send into a closed one."""


def bound(host: str, port: int) -> socket.socket:
    """It refuses connections until the server has its model."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"Cannot serve on {host}:{port}: {error}. Choose another --port or --host."
        ) from None
    return listener


def serve_http(cluster: Cluster, name: str, listener: socket.socket, gates: Gates) -> None:
    """Until a signal comes. It is raised again once the requests that have begun are answered."""
    with explained(), closing(Service(cluster, name)) as service:
        config = uvicorn.Config(
            create_app(service, gates),
            interface="asgi3",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        listener.listen(config.backlog)
        host, port, *_ = listener.getsockname()
        sys.setswitchinterval(_SWITCH_SECONDS)
        tune_for_chunks()
        log.info("serving %s on http://%s:%d", name, f"[{host}]" if ":" in host else host, port)
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(_run(uvicorn.Server(config), listener, service))


async def _run(server: uvicorn.Server, listener: socket.socket, service: Service) -> None:
    duties = asyncio.ensure_future(service.run())
    duties.add_done_callback(lambda _: setattr(server, "should_exit", True))
    await server.serve([listener])
    if duties.done():
        duties.result()
