"""What a replay has to share with the first run, to be the same to the bit."""

import platform
from functools import cache
from importlib.metadata import version

from ranlsh import compiled_for


@cache
def this_build() -> str:
    """A wheel's kernels are not this CPU's own, and may round differently."""
    return f"ranlsh {version('ranlsh')} on {platform.machine()} {compiled_for()}"
