"""`ranlsh serve` on cards with two entities, beside the same framework around River's forest.

At a steady rate, each record's label follows it, so the model learns while it answers.

python -m benchmarks.requests_served DATA
"""

import asyncio
import gc
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import uvloop

from benchmarks import rig
from benchmarks.datasets import Rows, data_argument, load
from benchmarks.river_server import LEARNED
from benchmarks.tables import print_table
from ranlsh_worker.serde.formats.codecs import JSON
from tests.support.application import Application
from tests.support.broker import LocalKafka, free_port
from tests.support.process import get
from tests.support.waiting import wait_for

OPTIONS = ("--entity", "customer,terminal", "--time-field", "time", "--positive", 1, "--http")
RATE = 500
CONNECTIONS = 64
LABELS_AT_ONCE = 100


class Load(NamedTuple):
    title: str
    connections: int
    size: int = 1
    rate: int | None = None
    """Without one, each connection sends as soon as it has its answer."""


LOADS = (
    Load(f"{RATE} requests a second", CONNECTIONS, rate=RATE),
    Load("1 connection", 1),
    Load(f"{CONNECTIONS} connections", CONNECTIONS),
    Load("lists of 100, 4 connections", 4, size=100),
)


class Connection(NamedTuple):
    """As little of a client as will do, since it shares the machine with the server."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def post(self, path: bytes, content: Any) -> None:
        body = JSON.encode(content)
        head = b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        self.writer.write(head % (path, len(body)) + body)
        answer = await self.reader.readuntil(b"\r\n\r\n")
        [length] = re.findall(rb"content-length: (\d+)", answer)
        answer += await self.reader.readexactly(int(length))
        if not answer.startswith(b"HTTP/1.1 20"):
            raise RuntimeError(answer)


def payments(rows: Rows) -> Iterator[tuple[dict[str, Any], Any]]:
    """Those after the learned ones, round and round, each time under a new id."""
    for number in count(LEARNED):
        row = LEARNED + (number - LEARNED) % (len(rows.labels) - LEARNED)
        yield rows.records[row] | {"id": number}, rows.labels[row]


async def delays(
    port: int, source: Iterator[Any], how: Load, seconds: float, with_labels: bool
) -> list[float]:
    """At a rate, each counts from when its request was due, so that a stall hides nothing."""
    connections = [
        Connection(*await asyncio.open_connection("127.0.0.1", port))
        for _ in range(how.connections)
    ]
    found, labels, turns, started = [], [], count(), time.monotonic()

    async def ask(connection: Connection) -> None:
        while (due := started + next(turns) / how.rate if how.rate else time.monotonic()) < end:
            if how.rate:
                await asyncio.sleep(due - time.monotonic())
            records, truths = zip(*islice(source, how.size), strict=True)
            await connection.post(b"/predict", records if how.size > 1 else records[0])
            found.append(time.monotonic() - due)
            if with_labels:
                labels.append({"id": records[0]["id"], "label": truths[0]})
            if len(labels) >= LABELS_AT_ONCE:
                await connection.post(b"/labels", [labels.pop() for _ in range(LABELS_AT_ONCE)])
        connection.writer.close()

    end = started + seconds
    await asyncio.gather(*map(ask, connections))
    return found


def await_ready(program: rig.Program, port: int) -> None:
    def is_ready() -> bool:
        program.cpu_seconds()  # raises if it has ended
        with suppress(OSError):
            return get(f"http://127.0.0.1:{port}/readyz") is not None
        return False

    wait_for(is_ready, "/readyz", 600)


@click.command(help=__doc__)
@data_argument
@click.option("--seconds", default=15, show_default=True, help="At the steady rate.")
@click.option("--brokers", help="Use this Kafka, and start none.")
def main(data: Path, seconds: int, brokers: str | None) -> None:
    ports = {"ranlsh": free_port(), "River": free_port()}
    with ExitStack() as stack:
        peer = [sys.executable, "-m", "benchmarks.river_server", data, ports["River"]]
        servers = {"River": stack.enter_context(rig.Program(peer))}
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        brokers = brokers or stack.enter_context(LocalKafka(folder)).address
        app, rows = Application(brokers, Path(folder), 1), load(data, "cards")
        known = islice(zip(rows.records, rows.labels, strict=True), LEARNED)
        app.send((None, JSON.encode(record | {"label": label})) for record, label in known)
        worker = stack.enter_context(rig.Worker(app, *OPTIONS))
        app.drain()
        own = ["serve", "--brokers", brokers, "--name", app.name, "--port", ports["ranlsh"]]
        program = rig.Program([sys.executable, "-m", "ranlsh_worker", *own])
        servers["ranlsh"] = stack.enter_context(program)
        sources = {name: payments(rows) for name in ports}
        gc.freeze()
        for name, port in ports.items():
            await_ready(servers[name], port)
            uvloop.run(delays(port, sources[name], LOADS[0], 1, with_labels=False))

        table = []
        for how in LOADS:
            for name, port in ports.items():
                lasting, is_ours = seconds / (1 if how.rate else 5), name == "ranlsh"
                before = servers[name].cpu_seconds(), worker.cpu_seconds()
                with_labels = is_ours and bool(how.rate)
                found = uvloop.run(delays(port, sources[name], how, lasting, with_labels))
                cpu, records = servers[name].cpu_seconds() - before[0], len(found) * how.size
                app.drain(f"{app.name}.http")
                worker.until_idle()
                both = cpu + is_ours * (worker.cpu_seconds() - before[1])
                rates = (f"{records / each:,.0f}" for each in (lasting, cpu, both))
                shares = (f"{each:.1f}" for each in 1000 * np.percentile(found, [50, 99, 100]))
                table.append([how.title, name, *rates, *shares])
    header = ["load", "server", "records a second", "a CPU-second", "with the worker's CPU"]
    print_table("HTTP", [*header, "p50, ms", "p99", "longest"], table)


if __name__ == "__main__":
    main()
