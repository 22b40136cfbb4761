"""Strike workers and their three brokers under load, and then check every topic."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.soak.cluster import Cluster
from tests.soak.shapes import SHAPES
from tests.support.application import Application
from tests.support.outputs import settle


def strike(cluster, shape, rng):
    """Half of the faults meet workers that have yet to get over the one before."""
    if rng.random() < 0.5:
        settle(shape.app)
    time.sleep(rng.random())
    weights = shape.weights | cluster.weights
    [fault] = rng.choices(list(weights), list(weights.values()))
    print(time.strftime("%X"), fault.__name__, flush=True)
    if fault in cluster.weights:  # a worker that is just starting would report that, and exit
        for host in shape.hosts:
            host.worker.await_log(" reads ")
    shape.assert_healthy()
    return fault() or fault.__name__


def soak(cluster, shape, rng, wanted):
    faults = Counter()
    for host in shape.hosts:
        host.start()
    for host in shape.hosts:
        host.worker.await_ready()
    with shape.app.under_load(wanted.rate, makes_up=True):
        while faults.total() < wanted.faults:
            faults[strike(cluster, shape, rng)] += 1
    settle(shape.app)
    shape.assert_healthy()
    return faults


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--rate", type=int, default=100, help="records a second")
    wanted = parser.parse_args()
    folder, rng = Path(tempfile.mkdtemp(prefix="ranlsh-soak-")), random.Random(wanted.seed)
    print(f"Logs and data are kept in {folder}", flush=True)
    kind = SHAPES[wanted.shape]
    with Cluster(folder, rng) as cluster:
        app = Application(cluster.address, folder, kind.partitions, wanted.seed, kind.late)
        app.connection = ["--brokers", cluster.proxied_address]
        with closing(app):
            shape = kind(app, rng)
            faults = soak(cluster, shape, rng, wanted)
            found = shape.violations()
            records = sum(sum(app.ends(topic)) for topic in (app.name, *app.label_topics))
    print(f"{records:,} records, {faults.total()} faults: {dict(faults.most_common())}")
    print(f"Violations: {dict(found) or 'none'}")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
