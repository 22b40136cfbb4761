"""Which partitions rest, so that the others get their turn on a backlog."""

from ranlsh_worker.kafka.client.fair_fetch import FairFetch
from ranlsh_worker.serde.input.batch import Chunk

BACKLOG = 10**7


def read(turns, offsets, sizes, now=0):
    turns.count({n: Chunk([], range(size), []) for n, size in sizes.items()}, bool(sizes), now)
    for number, size in sizes.items():
        offsets[number] += size


def test_a_live_partition_that_keeps_up_holds_no_backlog_back():
    turns, offsets = FairFetch(), {0: 0, 1: 0}
    for _ in range(1000):
        assert not turns.resting(offsets, lambda n: offsets[n] + 30 if n else BACKLOG, 0)
        read(turns, offsets, {0: 990, 1: 10})


def test_a_backlog_rests_for_a_starved_partition_but_not_for_one_that_cannot_be_read():
    turns, offsets, end = FairFetch(), {0: 0, 1: 0}, {0: BACKLOG, 1: 5}.get
    while not turns.resting(offsets, end, 0):
        assert offsets[0] < 60_000
        read(turns, offsets, {0: 1000})
    read(turns, offsets, {})
    assert turns.resting(offsets, end, 0.1) == {0}
    assert not turns.resting(offsets, end, 1)
