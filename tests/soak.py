"""A long run of random faults against three workers: `python -m tests.soak`."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from signal import SIGKILL, SIGTERM

from rich.progress import track

from tests.support import shared
from tests.support.application import QUICK_TAKEOVER, Application
from tests.support.broker import LocalKafka
from tests.support.checker import finish, violations
from tests.support.faults import STEPS, After
from tests.support.waiting import wait_for

OPTIONS = (*QUICK_TAKEOVER, "-X", "transaction.timeout.ms=8000", "--checkpoint-interval", 2)


class Soak:
    steps = STEPS

    def __init__(self, kafka, app, seed, *options):
        self.kafka, self.app, self.rng = kafka, app, random.Random(seed)
        self.options = (*OPTIONS, *options)
        self.workers = [app.start(*self.options) for _ in range(3)]
        self.weights = {
            self.kill: 7,
            self.kill_after_a_step: 5,
            self.leave_and_join: 3,
            self.freeze: 3,
            self.restart_broker: 1,
            self.broker_outage: 1,
        }

    def strike(self):
        time.sleep(self.rng.uniform(0, 3))
        self.rng.shuffle(self.workers)
        [fault] = self.rng.choices(list(self.weights), list(self.weights.values()))
        fault()
        for worker in self.workers:
            assert worker.running, f"a worker gave up:\n{worker.output}"
        return fault.__name__

    def kill(self):
        self.workers[0].kill()
        self.workers[0] = self.app.start(*self.options)

    def kill_after_a_step(self):
        doomed = self.app.start(*self.options, fault=After(self.rng.choice(self.steps), SIGKILL))
        doomed.await_log(" reads ")
        patience = time.monotonic() + 15  # it may have been given no task that takes this step
        wait_for(lambda: not doomed.running or time.monotonic() > patience, "the step")
        doomed.kill()
        assert doomed.wait() == -SIGKILL, doomed.output

    def leave_and_join(self):
        self.workers[0].stop()
        self.workers[0] = self.app.start(*self.options)

    def freeze(self):
        with self.workers[0].frozen():
            time.sleep(self.rng.uniform(3, 6))

    def restart_broker(self):
        self._interrupt_broker(SIGTERM, 0)

    def broker_outage(self):
        self._interrupt_broker(SIGKILL, 10)

    def _interrupt_broker(self, how, seconds):
        for worker in self.workers:  # one that is just starting would report the broker and exit
            worker.await_log(" reads ")
        self.kafka.stop(how)
        time.sleep(seconds)
        self.kafka.start()
        self.app.drain()

    def violations(self):
        finish(self.app)
        return violations(self.app)


class SharedSoak(Soak):
    """Most late labels come on a topic of their own, and now and then some are forgotten."""

    steps = ("begin", "prediction", "rejection", "pending", "example", "head", "offsets", "commit")

    def __init__(self, kafka, app, seed):
        super().__init__(kafka, app, seed, "--labels", app.add_label_topic(2))
        self.weights[self.kill_during_a_forget] = 1
        self.workers[0].await_ready()

    def kill_during_a_forget(self):
        shared.settle(self.app)
        [end] = self.app.ends(self.app.examples)
        start = max(end - self.rng.randint(100, 20_000), 0)
        offsets = f"{start}:{(start + end) // 2}"
        command = self.app.command("forget", "--name", self.app.name, "--offsets", offsets)
        command.await_log("The command is at offset")
        self.kill()
        assert command.wait() == 0, command.output

    def violations(self):
        shared.settle(self.app)
        return shared.violations(self.app)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--records", type=int, default=2_000_000)
    parser.add_argument("--rate", type=int, default=20_000, help="records a second, at most")
    parser.add_argument("--shared", action="store_true", help="one model for all partitions")
    wanted = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="ranlsh-soak-"))
    print(f"Logs and data are kept in {folder}", flush=True)
    with (
        LocalKafka(folder) as kafka,
        closing(Application(kafka.address, folder, partitions=6, seed=wanted.seed)) as app,
    ):
        soak = (SharedSoak if wanted.shared else Soak)(kafka, app, wanted.seed)
        with app.under_load(wanted.rate):
            faults = Counter(soak.strike() for _ in track(range(wanted.faults), "Faults"))
            while sum(app.ends(app.name)) < wanted.records:
                faults[soak.strike()] += 1
        found = soak.violations()
        print(f"{sum(app.ends(app.name)):,} records, {faults.total()} faults: {dict(faults)}")
    print(f"Violations: {dict(found) or 'none'}")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
