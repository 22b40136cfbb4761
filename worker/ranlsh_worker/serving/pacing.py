"""On a backlog, serving starts slowly, so that an empty model does not answer everything.

The pace grows with what has been served and learned, and soon is no limit. It never waits for a
join, which may be restoring, or for labels, which may never come.
"""

from dataclasses import dataclass

_FIRST_RATE = 1000
"""Records a second, over the whole topic."""
_BURST_SECONDS = 0.2
_FIRST_BURST = 16
_BUSY_SECONDS = 0.5
_NO_LIMIT = 1_000_000


@dataclass
class _Bucket:
    tokens: float = 0
    filled_at: float = -_BUSY_SECONDS


class SlowStart:
    def __init__(self, partitions: int, *, has_default: bool) -> None:
        self._partitions = partitions
        # A default label takes several rounds of marks, so learning follows more slowly.
        self._growth = 0.2 if has_default else 0.5
        """The share by which the records served may grow in a second."""
        self._buckets: dict[int, _Bucket] = {}

    def add(self, partition: int) -> None:
        self._buckets.setdefault(partition, _Bucket())

    def remove(self, partition: int) -> None:
        self._buckets.pop(partition, None)

    def grant(self, partition: int, wanted: int, served: int, learned: int, now: float) -> int:
        """How many records a partition may serve now, given how many it ever has."""
        grown = self._growth * max(served, learned / self._partitions)
        if grown * self._partitions > _NO_LIMIT:
            return wanted
        self.add(partition)
        bucket = self._buckets[partition]
        elapsed, bucket.filled_at = now - bucket.filled_at, now
        if elapsed >= _BUSY_SECONDS:
            bucket.tokens = max(_FIRST_BURST, _BURST_SECONDS * grown)
        else:
            busy = sum(now - each.filled_at < _BUSY_SECONDS for each in self._buckets.values())
            rate = max(_FIRST_RATE * len(self._buckets) / self._partitions / busy, grown)
            bucket.tokens = min(
                bucket.tokens + rate * elapsed, max(rate * _BURST_SECONDS, _FIRST_BURST)
            )
        granted = min(wanted, int(bucket.tokens))
        bucket.tokens -= granted
        return granted
