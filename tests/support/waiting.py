"""Tests wait for conditions, never for fixed times."""

import os
import time

PATIENCE = int(os.environ.get("TEST_PATIENCE", 60))
"""In seconds. A busy machine needs more."""


def wait_for(condition, what, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value
