"""A real broker, and programs on it whose CPU time and memory are read from outside (Linux)."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, cycle
from operator import sub
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.datasets import Rows
from ranlsh_worker.serde.codecs import codec_for
from tests.support.application import Application
from tests.support.broker import LocalKafka

Messages = Iterator[tuple[bytes, bytes]]
"""Keys and values."""

LABELLING = {"inline": 0, "late": 1, "rare": 100}
"""Labels come with their records, or late for one record in this many."""
LABEL_DELAY = 20_000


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


def worker(app: Application, name: str, *options: Any) -> list[Any]:
    where = ["--brokers", app.broker, "--input", app.name, "--name", name]
    return [sys.executable, "-m", "ranlsh_worker", "run", *where, "--metrics-port", 0, *options]


class Program:
    def __init__(self, command: Sequence[Any]) -> None:
        self._command = list(map(str, command))

    def __enter__(self) -> "Program":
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
        [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", self._read("status"))
        return int(kilobytes) * 1024 / 1e6

    def _read(self, name: str) -> str:
        if not self.running:
            self._log.seek(0)
            raise RuntimeError(f"{' '.join(self._command)} ended:\n{self._log.read()}")
        return Path(f"/proc/{self._process.pid}/{name}").read_text()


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
