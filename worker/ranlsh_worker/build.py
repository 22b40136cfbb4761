"""What a replay has to share with the first run, to be the same to the bit."""

import hashlib
import platform
from dataclasses import replace
from functools import cache
from importlib.metadata import version

import msgspec
from llvmlite.binding import get_host_cpu_name

from ranlsh_worker.settings import RecordSettings


@cache
def this_build() -> str:
    return f"ranlsh {version('ranlsh')} on {platform.machine()} {get_host_cpu_name()}"


def maker_of(settings: RecordSettings) -> str:
    public = msgspec.msgpack.encode(replace(settings, schema_registry=None), order="sorted")
    return f"{this_build()}, settings {hashlib.sha256(public).hexdigest()[:16]}"
