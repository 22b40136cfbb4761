"""A long run of random faults against workers on three brokers: `python -m tests.soak`."""
