"""On a backlog, a topic's partitions take turns.

The client asks for partitions in the same order every time, and the first ones fill each fetch.
The others would get nothing until those were read to their ends.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ranlsh_worker.serde.input.batch import Chunk

_LONGEST_LEAD = 50_000
"""In records. A rest discards what was fetched ahead, so turns are long."""
_SECONDS_TO_FILL = 0.5
"""With no full chunk for this long, whoever still seems to wait cannot be read."""


@dataclass
class _Backlog:
    end: int
    """As it was at first, so that a partition which keeps up with its producer holds none back."""
    records: int
    """Read since then, counted on from what the least served partition had."""


class FairFetch:
    def __init__(self) -> None:
        self._backlogs: dict[int, _Backlog] = {}
        self._resting: set[int] = set()
        self._slack_since: float | None = None

    def count(self, chunks: Mapping[int, Chunk], is_full: bool, now: float) -> None:
        """Those of one read."""
        if is_full:
            self._slack_since = None
        elif self._slack_since is None:
            self._slack_since = now
        for number in chunks.keys() & self._backlogs.keys():
            self._backlogs[number].records += len(chunks[number].offsets)

    def resting(
        self, offsets: Mapping[int, int], end: Callable[[int], int], now: float
    ) -> set[int]:
        """Of the partitions that stand at these offsets, those that are too far ahead."""
        if self._slack_since is not None and now > self._slack_since + _SECONDS_TO_FILL:
            offsets = {}
        left = {
            n: each for n, each in self._backlogs.items() if offsets.get(n, each.end) < each.end
        }
        least = min((each.records for each in left.values()), default=0)
        new = {n: _Backlog(end(n), least) for n in offsets.keys() - left.keys()}
        self._backlogs = left | new
        self._resting = {
            n
            for n, each in left.items()
            if each.records - least > _LONGEST_LEAD // (2 if n in self._resting else 1)
        }
        return self._resting
