"""A long run of random faults against workers on three brokers: `python -m tests.soak`."""

import os

os.environ.setdefault("TEST_PATIENCE", "300")
