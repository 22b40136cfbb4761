"""An application with each kind of traffic, and the faults of its workers."""

import re
import shutil
import time
from signal import SIGKILL

from tests.soak import oracles
from tests.soak.durations import TRANSACTION_SECONDS, duration
from tests.support.checker import finish, violations
from tests.support.commands import ranlsh
from tests.support.entities import with_cards
from tests.support.faults import STEPS, After
from tests.support.outputs import predictions, settle
from tests.support.traffic import is_late_label
from tests.support.waiting import wait_for

_QUICK = (
    *("-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=300"),
    *("-X", f"transaction.timeout.ms={1000 * TRANSACTION_SECONDS}", "--checkpoint-interval", 2),
)
_THRIFTY = ("--chunk-wait", 0.25, "-X", "fetch.wait.max.ms=500")
"""Fewer requests, so that three brokers and three workers fit one core."""
_WORKERS, _MOST_PARTITIONS = 3, 12
_WAIT_SECONDS = 3
_WATERMARK = "ranlsh_join_watermark_timestamp_seconds"
_ENTITY_RECORDS = "ranlsh_entity_records_total"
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

    def is_struck(self):
        """Whether a fault ends the worker before long."""
        self.worker.await_log(" reads ")
        deadline = time.monotonic() + _SECONDS_TO_STRIKE
        wait_for(lambda: not self.worker.running or time.monotonic() > deadline, "the fault")
        return not self.worker.running

    def restart(self, fault=None):
        self.worker.kill()
        self.start(fault)


class Shape:
    """A fault that turns out to be another returns that one's name."""

    partitions = 6
    late = False
    """Whether some labels come after their records."""
    steps = STEPS
    default = None

    def __init__(self, app, rng):
        self.app, self._rng = app, rng
        options = self.options()
        self.hosts = [Host(app, number, *options) for number in range(_WORKERS)]
        self.weights = {self.kill: 4, self.kill_after_a_step: 4, self.stop: 2, self.freeze: 3}

    def options(self):
        return ()

    def _victim(self):
        return self._rng.choice(self.hosts)

    def kill(self):
        self._victim().restart()

    def kill_after_a_step(self):
        return self._kill_after_a_step(self._victim())

    def _kill_after_a_step(self, host):
        fault = After(self._rng.choice(self.steps), SIGKILL, writes=self._rng.randint(1, 100))
        host.restart(fault)
        has_struck = host.is_struck()
        assert not has_struck or host.worker.wait() == -SIGKILL, host.worker.output
        host.restart()
        return None if has_struck else "kill"

    def stop(self):
        host = self._victim()
        host.worker.stop()
        host.start()

    def freeze(self):
        host = self._victim()
        host.worker.await_log(" reads ")
        with host.worker.frozen():
            time.sleep(duration(self._rng))

    def assert_healthy(self):
        for host in self.hosts:
            output = host.worker.output
            assert host.worker.running, f"a worker gave up:\n{output}"
            assert not re.search("Traceback|is halted", output), output

    def violations(self):
        finish(self.app)
        return violations(self.app, self.default) + oracles.unlike_the_log(self.app)


class Single(Shape):
    """One partition, and labels that come with their records."""

    partitions = 1

    def _victim(self):
        """Mostly the one that serves."""
        for host in self.hosts if self._rng.random() < 0.8 else ():
            if host.worker.series("ranlsh_restoring"):
                return host
        return super()._victim()

    def kill_after_a_step(self):
        """The others wait meanwhile, so that the one with the fault gets the partition."""
        victim = self._victim()
        others = [host for host in self.hosts if host is not victim]
        for host in others:
            host.worker.kill()
        outcome = self._kill_after_a_step(victim)
        for host in others:
            host.start()
        return outcome

    def violations(self):
        return super().violations() + oracles.unlike_evaluate(self.app)


class Inline(Shape):
    """Several partitions, and labels that come with their records."""

    def __init__(self, app, rng):
        super().__init__(app, rng)
        self._forgets, self._forgotten = [], 0
        self.weights |= {self.add_a_partition: 1, self.kill_during_a_forget: 2}

    def add_a_partition(self):
        count = len(self.app.partitions(self.app.name)) + 1
        self.app.add_partitions(count)
        if count == _MOST_PARTITIONS:
            del self.weights[self.add_a_partition]

    def kill_during_a_forget(self):
        """Or while one is taken back."""
        settle(self.app)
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
        host = self._victim()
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


class LabelTopic(Inline):
    """Three in ten labels come late, and most of those on a topic of their own."""

    late = True
    steps = (*STEPS, "pending")

    def __init__(self, app, rng):
        super().__init__(app, rng)
        self.weights |= {self.lose_a_disk: 2, self.fill_a_disk: 1.5}

    def options(self):
        return ("--labels", self.app.add_label_topic(2))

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


class Defaulting(LabelTopic):
    """Some labels come within the wait, some after it and some never."""

    default = "none"

    def __init__(self, app, rng):
        super().__init__(app, rng)
        usual = self.app.traffic
        self.app.traffic = (r for r in usual if not (r[0].endswith(b"7") and is_late_label(r[1])))

    def options(self):
        wait = ("--label-wait", f"{_WAIT_SECONDS}s")
        return (*super().options(), "--default-label", self.default, *wait)

    def violations(self):
        settle(self.app)
        ranlsh(self.app, "resume")  # the labels have stopped for good
        over = time.time() + _WAIT_SECONDS

        def waits_have_ended():
            joins = [join for host in self.hosts for join in host.worker.series(_WATERMARK)]
            return len(joins) == self.partitions and all(join.value > over for join in joins)

        wait_for(waits_have_ended, "the last defaults")
        time.sleep(_WAIT_SECONDS)  # a join ends only so many waits in one step
        return super().violations() + oracles.early_defaults(self.app, 1000 * _WAIT_SECONDS)


class WithEntities(LabelTopic):
    """Each record has a card, whose other records lie on all partitions."""

    def __init__(self, app, rng):
        super().__init__(app, rng)
        app.traffic = with_cards(app.traffic)

    def options(self):
        return (*super().options(), "--entity", "card")

    def violations(self):
        """A worker's tables have come through all the snapshots that it was restored from."""
        settle(self.app)
        count, workers = len(predictions(self.app)), [host.worker for host in self.hosts]
        wait_for(lambda: all(each.metric(_ENTITY_RECORDS) == count for each in workers), "tables")
        return super().violations()


SHAPES = {
    "single": Single,
    "inline": Inline,
    "labels": LabelTopic,
    "defaults": Defaulting,
    "entities": WithEntities,
}
