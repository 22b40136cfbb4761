"""Kafka Connect, from Maven."""

import shutil
import subprocess
from pathlib import Path

from tests.support.broker import COPY_JARS, JARS, Unavailable

POM = Path(__file__).with_name("pom.xml")


def java(profile=None):
    """The start of a command that has Connect's classes."""
    folder = JARS.with_name(profile or "connect")
    fetched = folder / POM.name
    if not (shutil.which("javac") and shutil.which("mvn")):
        raise Unavailable("Kafka Connect needs a JDK and Maven")
    if not (fetched.exists() and fetched.read_bytes() == POM.read_bytes()):
        shutil.rmtree(folder, ignore_errors=True)
        command = ["mvn", "--batch-mode", "--quiet", "-f", POM, COPY_JARS]
        options = [f"-DoutputDirectory={folder}", *([f"-P{profile}"] if profile else [])]
        subprocess.run(command + options, check=True)
        shutil.copy(POM, fetched)
    return ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{folder}/*"]
