"""Which records are worth learning (the paper's Algorithms 4 and 5, with the label's help)."""

from ranlsh._learners.adaptive.state import Network, Work
from ranlsh._native.compiler import step
from ranlsh._native.slots import bucket_key, claim_slot

RIGHT = 0.6
"""A record is answered well when its class has more than this probability."""
SURE = 0.9
TRAINED_STREAK = 20


@step
def update_table(net: Network, work: Work, belief: float) -> bool:
    """Whether the record's bucket is trained: by a streak of good answers, which one bad ends."""
    s = net.scalars[0]
    cells = work.cells[: s.bucket_directions]
    for direction in range(len(cells)):
        cells[direction] = int(work.projection[direction] * s.buckets_per_cell)
    slot, new = claim_slot(net.hash.keys, bucket_key(cells))
    streak = 0 if new else net.hash.streaks[slot]
    net.hash.streaks[slot] = min(streak + 1, 255) if belief > RIGHT else 0
    return bool(net.hash.streaks[slot] > TRAINED_STREAK)


@step
def is_selected(trained: bool, belief: float) -> bool:
    return not trained and belief <= SURE
