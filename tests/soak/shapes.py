"""An application of each shape, and the faults of its workers."""

import re
import shutil
import time
from collections import Counter
from signal import SIGKILL, SIGTERM

from tests.soak import oracles
from tests.support import shared
from tests.support.checker import finish
from tests.support.faults import STEPS, After
from tests.support.traffic import is_late_label
from tests.support.waiting import wait_for

_QUICK = (
    *("-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=300"),
    *("-X", "transaction.timeout.ms=8000", "--checkpoint-interval", 2),
)
_THRIFTY = ("--chunk-wait", 0.25, "-X", "fetch.wait.max.ms=500")
"""Fewer requests, so that several soaks fit one machine."""
_WORKERS, _PARTITIONS, _MOST_PARTITIONS = 3, 6, 12
_WAIT_SECONDS = 3
_WATERMARK = "ranlsh_join_watermark_timestamp_seconds"
_SECONDS_TO_STRIKE = 12
"""A worker may have been given no task that meets its fault."""


class Host:
    """Where one worker runs at a time, with a disk of its own."""

    def __init__(self, app, number, *options):
        self.app, self._options = app, (*_QUICK, *_THRIFTY, *options)
        self.disk = app.state_dir / str(number)
        self.worker = None

    def start(self, fault=None):
        self.worker = self.app.start(*self._options, "--state-dir", self.disk, fault=fault)

    def start_released(self, release):
        """On three brokers, that one may exit because a topic was only just made."""
        while not (self.worker and self.worker.running):
            self.worker = worker = release.start(self.app, *self._options)
            wait_for(lambda w=worker: " reads " in w.output or not w.running, "the release")

    def is_struck(self):
        """Whether a fault ends the worker before long."""
        self.worker.await_log(" reads ")
        deadline = time.monotonic() + _SECONDS_TO_STRIKE
        wait_for(lambda: not self.worker.running or time.monotonic() > deadline, "the fault")
        return not self.worker.running

    def restart(self, fault=None):
        self.worker.kill()
        self.start(fault)


class Own:
    """A fault that turns out to be another returns that one's name."""

    steps = STEPS

    def __init__(self, new_app, rng):
        self.app, self._rng = new_app(_PARTITIONS), rng
        self.hosts = self._hosts(new_app)
        self._handovers = {}
        self.weights = {
            self.kill: 4,
            self.kill_after_a_step: 4,
            self.stop: 2,
            self.freeze: 3,
            self.add_a_partition: 1,
        }

    def _hosts(self, new_app):
        return [Host(self.app, number) for number in range(_WORKERS)]

    def kill(self):
        self._rng.choice(self.hosts).restart()

    def kill_after_a_step(self):
        host = self._rng.choice(self.hosts)
        fault = After(self._rng.choice(self.steps), SIGKILL, writes=self._rng.randint(1, 300))
        host.restart(fault)
        has_struck = host.is_struck()
        assert not has_struck or host.worker.wait() == -SIGKILL, host.worker.output
        host.restart()
        return None if has_struck else "kill"

    def stop(self):
        host = self._rng.choice(self.hosts)
        host.worker.stop()
        host.start()

    def freeze(self):
        host = self._rng.choice(self.hosts)
        host.worker.await_log(" reads ")
        with host.worker.frozen():
            time.sleep(self._rng.uniform(2, 10))

    def add_a_partition(self):
        count = len(self.app.partitions(self.app.name)) + 1
        self.app.add_partitions(count)
        if count == _MOST_PARTITIONS:
            del self.weights[self.add_a_partition]

    def assert_healthy(self):
        for host in self.hosts:
            output = host.worker.output
            assert host.worker.running, f"a worker gave up:\n{output}"
            assert not re.search("Traceback|is halted", output), output

    def upgrade(self):
        """One host at a time. An old worker that is handed a newer checkpoint gives up."""
        for host in self.hosts:
            old = host.worker
            if old.running:
                old.signal(SIGTERM)
            assert old.wait() == 0 or re.search("(?i)format.*upgrade", old.error())
            host.start()
            host.worker.await_ready()
            self.catch_up()
        self._handovers = {app: oracles.handovers(app) for app in {h.app for h in self.hosts}}

    def catch_up(self):
        self.app.drain()

    def violations(self):
        finish(self.app)
        return oracles.own_violations(self.app, self._handovers.get(self.app, {}))


class Following(Own):
    def _hosts(self, new_app):
        self._learner = learner = new_app(1)
        followers = [Host(self.app, n, "--follow", learner.name) for n in range(_WORKERS)]
        return [*followers, Host(learner, 0)]

    def catch_up(self):
        self.app.drain()
        self._learner.drain()

    def violations(self):
        self.app.drain()
        finish(self._learner)
        handovers = self._handovers.get(self._learner, {})
        found = oracles.follower_violations(self.app, self._learner, handovers)
        of_learner = oracles.own_violations(self._learner, handovers)
        return found + Counter({f"{what} by the learner": n for what, n in of_learner.items()})


class Shared(Own):
    """Most late labels come on a topic of their own."""

    steps = ("begin", "prediction", "rejection", "pending", "example", "head", "offsets", "commit")
    options = ()
    default = None

    def __init__(self, new_app, rng):
        super().__init__(new_app, rng)
        self._forgets, self._forgotten = [], 0
        self.weights |= {self.lose_a_disk: 2, self.fill_a_disk: 1.5, self.kill_during_a_forget: 2}

    def _hosts(self, new_app):
        options = ("--labels", self.app.add_label_topic(2), *self.options)
        return [Host(self.app, number, *options) for number in range(_WORKERS)]

    def lose_a_disk(self):
        host = self._host_of_a_join()
        host.worker.kill()
        shutil.rmtree(host.disk)
        host.start()

    def fill_a_disk(self):
        """There is room for the log's last lines. A rebalance may take the store away first."""
        host = self._host_of_a_join()
        host.worker.limit_files(len(host.worker.output) + 10_000)
        has_struck = host.is_struck()
        assert not has_struck or "Nothing is lost" in host.worker.error()
        host.restart()
        return None if has_struck else "kill"

    def _host_of_a_join(self):
        def hosts():
            return [host for host in self.hosts if host.worker.metric("ranlsh_join_store_bytes")]

        return self._rng.choice(wait_for(hosts, "a join"))

    def kill_during_a_forget(self):
        """Or while one is taken back."""
        shared.settle(self.app)
        [end] = self.app.ends(self.app.examples)
        start = self._rng.randint(self._forgotten, (self._forgotten + end) // 2)
        if self._forgets and self._rng.random() < 0.3:
            which = ("--undo", self._forgets.pop(self._rng.randrange(len(self._forgets))))
        elif end - start < 1000:
            self.kill()
            return "kill"
        else:
            self._forgotten = self._rng.randint(start + 500, end)
            which = ("--offsets", f"{start}:{self._forgotten}")
        host = self._rng.choice(self.hosts)
        host.worker.await_log(" reads ")
        before = host.worker.output.count("rebuilding")
        command = self.app.command("forget", "--name", self.app.name, *which)
        if "--offsets" in which:
            self._forgets.append(command.await_log(r"command is at offset (\d+)")[1])
        wait_for(lambda: host.worker.output.count("rebuilding") > before, "the rebuild")
        old = host.worker
        host.restart()
        assert command.wait() == 0, command.output
        was_done = "the rebuilt model" in old.output.rpartition("rebuilding")[2]
        return "kill_after_a_forget" if was_done else None

    def catch_up(self):
        shared.settle(self.app)

    def violations(self):
        shared.settle(self.app)
        return shared.violations(self.app, self.default)


class Defaulting(Shared):
    """Some labels come within the wait, some after it and some never."""

    default = "none"
    options = ("--default-label", default, "--label-wait", f"{_WAIT_SECONDS}s")

    def __init__(self, new_app, rng):
        super().__init__(new_app, rng)
        usual = self.app.traffic
        self.app.traffic = (r for r in usual if not (r[0].endswith(b"7") and is_late_label(r[1])))

    def violations(self):
        shared.settle(self.app)
        over = time.time() + _WAIT_SECONDS

        def waits_have_ended():
            joins = [join for host in self.hosts for join in host.worker.series(_WATERMARK)]
            return len(joins) == _PARTITIONS and all(join.value > over for join in joins)

        wait_for(waits_have_ended, "the last defaults")
        time.sleep(_WAIT_SECONDS)  # a join ends only so many waits in one step
        return super().violations() + oracles.early_defaults(self.app, 1000 * _WAIT_SECONDS)


SHAPES = {"own": Own, "follower": Following, "shared": Shared, "defaults": Defaulting}
