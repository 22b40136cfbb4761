"""On a backlog, a topic's partitions take turns.

The client asks for partitions in the same order every time, and the first ones fill each fetch.
The others would get nothing until those were read to their ends.
"""

from collections.abc import Callable, Iterable, Mapping

from ranlsh_worker.serde.batch import Chunk

_LONGEST_LEAD = 50_000
"""In records. A rest discards what was fetched ahead, so turns are long."""
_SECONDS_TO_FILL = 0.5
"""With no full chunk for this long, whoever still seems to wait cannot be read."""


class Turns:
    def __init__(self) -> None:
        self._records: dict[int, int] = {}
        """What each partition has had while it was behind. A newcomer is level with the last."""
        self._resting: set[int] = set()
        self._slack_since: float | None = None

    def count(self, chunks: Mapping[int, Chunk], is_full: bool, now: float) -> None:
        """Those of one read."""
        if is_full:
            self._slack_since = None
        elif self._slack_since is None:
            self._slack_since = now
        for number in chunks.keys() & self._records.keys():
            self._records[number] += len(chunks[number].offsets)

    def resting(
        self, numbers: Iterable[int], is_behind: Callable[[int], bool], now: float
    ) -> set[int]:
        """Those of the partitions that are too far ahead of another which is behind."""
        if self._slack_since is not None and now > self._slack_since + _SECONDS_TO_FILL:
            numbers = ()
        behind = [n for n in numbers if n in self._resting or is_behind(n)]
        least = min((self._records[n] for n in behind if n in self._records), default=0)
        self._records = {n: self._records.get(n, least) for n in behind}
        self._resting = {
            n
            for n, records in self._records.items()
            if records - least > _LONGEST_LEAD // (2 if n in self._resting else 1)
        }
        return self._resting
