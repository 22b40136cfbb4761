"""Kafka Connect, from Maven."""

import shutil
import subprocess
from pathlib import Path

from tests.support.broker import COPY_JARS, JARS, Unavailable

POM = Path(__file__).with_name("pom.xml")


def java(profile=None):
    """The start of a command that has Connect's classes."""
    folder = fetch(POM, JARS.with_name(profile or "connect"), profile)
    return ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{folder}/*"]


def fetch(pom, folder, profile=None):
    fetched = folder / pom.name
    if not (shutil.which("javac") and shutil.which("mvn")):
        raise Unavailable(f"{folder.name} needs a JDK and Maven")
    if not (fetched.exists() and fetched.read_bytes() == pom.read_bytes()):
        shutil.rmtree(folder, ignore_errors=True)
        command = ["mvn", "--batch-mode", "--quiet", "-f", pom, COPY_JARS]
        options = [f"-DoutputDirectory={folder}", *([f"-P{profile}"] if profile else [])]
        subprocess.run(command + options, check=True)
        shutil.copy(pom, fetched)
    return folder
