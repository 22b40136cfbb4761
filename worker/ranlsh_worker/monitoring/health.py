"""The HTTP endpoints: /metrics, /healthz and /readyz."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from ranlsh_worker.errors import UserError


class Health:
    """What the loop tells the probes."""

    def __init__(self, patience: float = 120.0) -> None:
        self._patience = patience
        self.ready = False
        self._last_beat = math.inf
        """Loading the model may take any time. A startup probe on /readyz sets the limit."""

    def beat(self) -> None:
        """The loop has turned once more."""
        self._last_beat = time.monotonic()

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._last_beat < self._patience


@contextmanager
def serving(metrics: CollectorRegistry, health: Health, host: str, port: int) -> Iterator[int]:
    """Answer from a background thread. Yields the port, which for 0 is any free one."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    super().do_GET()
                case "/healthz":
                    self.answer(HTTPStatus.OK if health.alive else HTTPStatus.SERVICE_UNAVAILABLE)
                case "/readyz":
                    self.answer(HTTPStatus.OK if health.ready else HTTPStatus.SERVICE_UNAVAILABLE)
                case _:
                    self.answer(HTTPStatus.NOT_FOUND)

        def answer(self, status: HTTPStatus) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{status.phrase}\n".encode())

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise UserError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Choose another --metrics-port or --metrics-host."
        ) from None
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    with server:
        try:
            yield server.server_port
        finally:
            server.shutdown()
