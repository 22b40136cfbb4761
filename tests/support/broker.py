"""A real single-node Apache Kafka on loopback, from Maven. `make kafka` runs this file."""

import argparse
import fcntl
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
JARS = Path(__file__).parents[2] / ".kafka" / "jars"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]

# One node, and short waits so that rebalances and compaction happen within a test.
SINGLE_NODE = {
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
}


class Unavailable(Exception):
    """This machine cannot run a broker."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch_jars():
    fetched = JARS / POM.name
    if not shutil.which("java"):
        raise Unavailable("Kafka needs Java 17 or newer, and `java` is not on the PATH")
    if fetched.exists() and fetched.read_bytes() == POM.read_bytes():
        return
    if not shutil.which("mvn"):
        raise Unavailable("Kafka is fetched with Maven, and `mvn` is not on the PATH")
    shutil.rmtree(JARS, ignore_errors=True)
    _run(["mvn", "--batch-mode", "--quiet", "-f", POM, COPY_JARS, f"-DoutputDirectory={JARS}"])
    shutil.copy(POM, fetched)


def _run(command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{command[0]} failed: {(done.stdout + done.stderr)[-2000:]}")


class LocalKafka:
    """Keeps its data in `folder`, so that it can be stopped and started again."""

    def __init__(self, folder, port=None):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._controller = f"127.0.0.1:{free_port()}"
        self._file = self.folder / "server.properties"
        self._java = [*JAVA, "-cp", f"{JARS}/*:{self.folder}"]  # plug-ins may lie in the folder
        self._log = self.folder / "server.log"

    def configure(self):
        return SINGLE_NODE | {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{self._controller}",
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 6000,
            "log.dirs": self.folder / "data",
        }

    def __enter__(self):
        with POM.open() as lock:  # test processes start their brokers at the same time
            fcntl.flock(lock, fcntl.LOCK_EX)
            fetch_jars()
        self._file.write_text("".join(f"{k}={v}\n" for k, v in self.configure().items()))
        _run([*self._java, "kafka.tools.StorageTool", "format", "-t", "ranlsh", "-c", self._file])
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        with self._log.open("w") as log:
            command = [*self._java, "kafka.Kafka", self._file]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in (log := self._log.read_text()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise Unavailable(f"Kafka did not start on {self.address}:\n{log[-2000:]}")
            time.sleep(0.2)

    def stop(self, how=signal.SIGTERM):
        self._process.send_signal(how)
        self._process.wait()

    @contextmanager
    def down(self, how=signal.SIGTERM):
        """It comes back after a failure too, for the tests that follow."""
        self.stop(how)
        try:
            yield
        finally:
            self.start()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            suppress(KeyboardInterrupt),
            tempfile.TemporaryDirectory(prefix="ranlsh-kafka-") as folder,
            LocalKafka(folder, port) as kafka,
        ):
            print(f"Kafka is on {kafka.address} (Ctrl-C stops it and deletes its data)", flush=True)
            signal.pause()
    except Unavailable as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
