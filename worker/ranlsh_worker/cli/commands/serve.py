"""`ranlsh serve`: predictions and labels over HTTP."""

import os
import signal
import sys
from contextlib import closing

import click

from ranlsh_worker.cli.options.application import application_options
from ranlsh_worker.cli.options.declare import option
from ranlsh_worker.errors import UserError
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.runner import bound, serve_http
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import Cluster


@click.command()
@application_options
@option("--host", default="127.0.0.1", help="Where to listen. Off loopback, set a token.")
@option("--port", type=click.IntRange(0, 65535), default=8080, help="0 takes a free port.")
def serve(cluster: Cluster, name: str, input: str | None, host: str, port: int) -> None:
    """Answer POST /predict from an application's live model, and take POST /labels.

    It goes by the options that the workers have stored. What it answers goes to NAME.http, and
    from there a worker publishes it and joins it with its label. Several servers may run.

    RANLSH_API_TOKEN guards the API, and RANLSH_PAGE_TOKEN the page. Off loopback, a part whose
    token is not set is not served.
    """
    Application(cluster, name, ())  # refuses a bad name
    tokens = (os.environ.get(f"RANLSH_{part}_TOKEN", "").strip() for part in ("API", "PAGE"))
    gates = Gates.of(host, *tokens)
    if not (gates.api.is_served or gates.page.is_served):
        raise UserError(
            f"--host {host} is not loopback, so nothing is served without a token. Set "
            "RANLSH_API_TOKEN for the API, or RANLSH_PAGE_TOKEN for the page."
        )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with closing(bound(host, port)) as listener:
        serve_http(cluster, name, listener, gates)
