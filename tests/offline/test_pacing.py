"""A backlog waits for learning that is slow, and not for learning that is stuck."""

from types import SimpleNamespace

from ranlsh_worker.join.settings import HOUR, JoinSettings
from ranlsh_worker.serving.pacing import Pacer

NOW = 2_000_000_000_000


class Backlog:
    """One task, which is a day ahead of what has been learned."""

    def __init__(self):
        self.deadline, self.now = HOUR, NOW
        self.joins = SimpleNamespace(
            waiting=0, next_deadline=lambda: self.deadline, has_learned=lambda _: False
        )
        self.pacer = Pacer(JoinSettings(default_label=0, wait=HOUR), self.joins, 0)
        self.pacer.saw(5000, 25 * HOUR)
        assert not self.goes_on_after(0)

    def goes_on_after(self, seconds):
        self.now += 1000 * seconds
        return self.pacer.allowance(1000, 10**6, 6, self.now, lambda _: 0) > 0


def test_it_goes_on_while_learning_is_stuck_and_waits_again_once_that_moves():
    backlog = Backlog()
    assert not backlog.goes_on_after(20)
    assert backlog.goes_on_after(20)
    backlog.joins.waiting += 1000
    assert backlog.goes_on_after(1)
    for _ in range(50):
        backlog.deadline += 1000
        assert not backlog.goes_on_after(20)


def test_it_waits_for_slower_partitions_but_not_for_ever():
    backlog, held = Backlog(), 0
    while not backlog.goes_on_after(20):
        backlog.joins.waiting += 1000
        held += 20
    assert held == 600


def test_it_gains_on_live_traffic_however_slowly_it_is_learned():
    joins = SimpleNamespace(waiting=0, next_deadline=lambda: 0, has_learned=lambda _: False)
    pacer, time = Pacer(JoinSettings(default_label=0, wait=3000), joins, 0), NOW - 30_000
    for now in range(NOW, NOW + 12_000, 1000):  # with a record every 10 ms
        due = (now - time) // 10
        count = pacer.allowance(due, 10**6, 1, now, lambda until, t=time: max(until - t, 0) // 10)
        time += 10 * count
        pacer.saw(count, time)
    assert time == now
