"""The limit on rejected records, which keeps a wrong setting from draining a topic."""

from collections import deque

from ranlsh_worker.errors import TooManyRejected
from ranlsh_worker.serde.input.batch import Rejection

_WINDOW = 1000
_ENOUGH_TO_JUDGE = 100


class RejectionLimit:
    """Halts a partition when more than a given share of the latest records was rejected."""

    def __init__(self, max_share: float) -> None:
        self._max_share = max_share
        self._seen = 0
        self._rejected_at = deque[int]()

    def check(self, records: int, rejections: list[Rejection]) -> None:
        """Account for a chunk, whose `rejections` are in order of row."""
        for row, reason, message in rejections:
            if reason == "tombstone":  # ordinary on a compacted topic, and no sign of a mistake
                continue
            position = self._seen + row + 1
            self._rejected_at.append(position)
            while self._rejected_at[0] <= position - _WINDOW:
                self._rejected_at.popleft()
            rejected, among = len(self._rejected_at), min(position, _WINDOW)
            if among >= _ENOUGH_TO_JUDGE and rejected > self._max_share * among:
                raise TooManyRejected(
                    f"{rejected} of the last {among} records were rejected ({message}). Check "
                    "--format and the field options, or pass --max-rejected 1 to go on regardless."
                )
        self._seen += records
