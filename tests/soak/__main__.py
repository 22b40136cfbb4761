"""Strike workers and their three brokers under load, and then check every topic."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from tests.release.released import Release
from tests.soak.cluster import Cluster
from tests.soak.shapes import SHAPES
from tests.support.application import Application


def strike(cluster, shape, rng):
    """Half of the faults meet workers that have yet to get over the one before."""
    if rng.random() < 0.5:
        shape.catch_up()
    time.sleep(rng.uniform(0, 2))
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
    if wanted.upgrade:
        wanted.upgrade.mkdir(exist_ok=True)
        release = Release.from_git(wanted.upgrade)
    for host in reversed(shape.hosts):
        host.start_released(release) if wanted.upgrade else host.start()
    for host in shape.hosts:
        host.worker.await_ready()
    with shape.app.under_load(wanted.rate, makes_up=True):
        if wanted.upgrade:
            time.sleep(10)
            shape.upgrade()
            faults["upgrade"] += 1
        while faults.total() < wanted.faults:
            faults[strike(cluster, shape, rng)] += 1
        shape.catch_up()
        time.sleep(5)  # for the followers to take up the last model
    shape.catch_up()
    shape.assert_healthy()
    return faults


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--rate", type=int, default=200, help="records a second")
    parser.add_argument(
        "--upgrade",
        type=Path,
        metavar="DIR",
        help="begin with the release's workers, unpacked there. For own and follower",
    )
    wanted = parser.parse_args()
    folder, rng = Path(tempfile.mkdtemp(prefix="ranlsh-soak-")), random.Random(wanted.seed)
    print(f"Logs and data are kept in {folder}", flush=True)
    with Cluster(folder, rng) as cluster, ExitStack() as apps:

        def new_app(partitions):
            app = Application(cluster.address, folder, partitions, wanted.seed)
            app.connection = ["--brokers", cluster.proxied_address]
            return apps.enter_context(closing(app))

        shape = SHAPES[wanted.shape](new_app, rng)
        faults = soak(cluster, shape, rng, wanted)
        found = shape.violations()
        records = sum(shape.app.ends(shape.app.name))
    print(f"{records:,} records, {faults.total()} faults: {dict(faults.most_common())}")
    print(f"Violations: {dict(found) or 'none'}")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
