"""A real broker, and programs on it whose CPU time and memory are read from outside (Linux)."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, cycle, islice
from operator import sub
from pathlib import Path
from typing import Any, NamedTuple, Self

from benchmarks.datasets import Rows
from ranlsh_worker.serde.formats.codecs import codec_for
from tests.support.application import Application
from tests.support.broker import LocalKafka, free_port
from tests.support.process import get, samples
from tests.support.waiting import wait_for

Messages = Iterator[tuple[bytes, bytes]]
"""Keys and values."""

LABELLING = {"inline": 0, "late": 1, "rare": 100}
"""Labels come with their records, or late for one record in this many."""
LABEL_DELAY = 20_000
_OF_EACH_JOIN = "ranlsh_join_waiting_records"


@contextmanager
def kafka() -> Iterator[Callable[[int], Application]]:
    """Yields a function that makes an input topic with that many partitions."""
    with tempfile.TemporaryDirectory() as folder, LocalKafka(folder) as broker:
        yield lambda partitions: Application(broker.address, Path(folder), partitions)


def messages(rows: Rows, format: str = "json", labels: str = "inline") -> Messages:
    """The rows round and round, each time under a new id."""
    encode, size = codec_for(format).encode, len(rows.labels)
    every = LABELLING[labels]
    for number, record, label in zip(count(), cycle(rows.records), cycle(rows.labels)):
        fields = {"id": f"r{number}", **record}
        yield b"r%d" % number, encode(fields if every else fields | {"label": label})
        if every and (old := number - LABEL_DELAY) >= 0 and old % every == 0:
            yield b"r%d" % old, encode({"id": f"r{old}", "label": rows.labels[old % size]})


def paced(records: Iterable[Any], rate: int) -> Iterator[list[Any]]:
    """In a hundred batches a second."""
    records, due = iter(records), time.monotonic()
    while batch := list(islice(records, max(rate // 100, 1))):
        time.sleep(max(due - time.monotonic(), 0))
        due += len(batch) / rate
        yield batch


def worker(app: Application, name: str, *options: Any, metrics_port: int = 0) -> list[Any]:
    where = ["--brokers", app.broker, "--input", app.name, "--name", name]
    where += ["--state-dir", app.state_dir, "--metrics-port", metrics_port]
    return [sys.executable, "-m", "ranlsh_worker", "run", *where, *options]


class Program:
    def __init__(self, command: Sequence[Any]) -> None:
        self._command = list(map(str, command))

    def __enter__(self) -> Self:
        self._log = tempfile.TemporaryFile("w+")
        self._process = subprocess.Popen(self._command, stdout=self._log, stderr=self._log)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def cpu_seconds(self) -> float:
        """Of all its threads, the Kafka client's included."""
        fields = self._read("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        return self._status("VmHWM") * 1024 / 1e6

    def own_megabytes(self) -> float:
        """Without mapped files, which the system takes back when it needs the room."""
        return self._status("RssAnon") * 1024 / 1e6

    def threads(self) -> int:
        return self._status("Threads")

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self._process.pid}/fd"))

    def _status(self, name: str) -> int:
        [number] = re.findall(rf"{name}:\s*(\d+)", self._read("status"))
        return int(number)

    def _read(self, name: str) -> str:
        if not self.running:
            self._log.seek(0)
            raise RuntimeError(f"{' '.join(self._command)} ended:\n{self._log.read()}")
        return Path(f"/proc/{self._process.pid}/{name}").read_text()


class Worker(Program):
    """Entering it waits until it is ready."""

    def __init__(self, app: Application, *options: Any, name: str | None = None) -> None:
        port = free_port()
        self._address = f"http://127.0.0.1:{port}"
        super().__init__(worker(app, name or app.name, *options, metrics_port=port))
        app.workers.append(self)

    def __enter__(self) -> Self:
        started = time.monotonic()
        super().__enter__()
        wait_for(self.is_ready, "/readyz", 3600)
        self.seconds_to_ready = time.monotonic() - started
        return self

    def samples(self, name: str) -> list[float]:
        return [sample.value for sample in samples(get(f"{self._address}/metrics"), name)]

    def metric(self, name: str) -> float:
        return sum(self.samples(name))

    def until(self, name: str, at_least: float) -> None:
        """Looks seldom, since a scrape costs the worker CPU time."""
        while self.metric(name) < at_least:
            time.sleep(0.5)

    def until_idle(self) -> None:
        """Until all that it has read is joined and learned."""
        while (
            self.metric("ranlsh_task_lag_records") + self.metric("ranlsh_learning_lag_records") > 10
        ):
            time.sleep(0.5)

    def is_ready(self) -> bool:
        self._read("stat")
        with suppress(OSError):
            return get(f"{self._address}/readyz") is not None
        return False


@contextmanager
def workers(app: Application, count: int, *options: Any) -> Iterator[list[Worker]]:
    """Once they have shared the partitions out."""
    share = len(app.ends(app.name)) // count
    with ExitStack() as stack:
        every = [stack.enter_context(Worker(app, *options)) for _ in range(count)]
        for each in every:
            wait_for(lambda w=each: len(w.samples(_OF_EACH_JOIN)) >= share, "the rebalance")
        wait_for(lambda: all(each.is_ready() for each in every), "the restores")
        yield every


class Pace(NamedTuple):
    per_cpu_second: float
    per_second: float
    peak_megabytes: float


def drain(app: Application, group: str, command: Sequence[Any], seconds: float) -> Pace:
    """Run a program on the backlog, until that is gone or `seconds` have passed.

    It is measured from the first commit seen on every partition to the last, which leaves out
    its start.
    """
    end, commits = sum(app.ends(app.name)), []
    with Program(command) as program:
        while not commits or (commits[-1][0] < end and commits[-1][2] < commits[0][2] + seconds):
            time.sleep(0.02)
            offsets, cpu = app.committed(group), program.cpu_seconds()
            if all(offsets) and not (commits and commits[-1][0] == sum(offsets)):
                commits.append((sum(offsets), cpu, time.monotonic()))
        records, cpu, wall = map(sub, commits[-1], commits[0])
        return Pace(records / cpu, records / wall, program.peak_megabytes())
