"""How many bytes of checkpoints a transaction takes, so that they never hold its outputs up."""

from ranlsh_worker.kafka.client.throttle import Throttle
from ranlsh_worker.kafka.transactions.state import PART_BYTES

_LEAST, _USUAL, _MOST = 8 << 10, PART_BYTES // 2, 32 * PART_BYTES
_BYTES_FOR_AN_OUTPUT = 100
"""Where the outputs alone fill the link, checkpoints still get a share of it."""
_BRISK_SECONDS = 0.25
"""What they may add to a transaction."""


class Room:
    """It follows the link's speed, and the pace that a quota sets."""

    def __init__(self, pace: Throttle) -> None:
        self._throttle = pace
        self._bytes = _USUAL
        self._bare_seconds = 0.0
        """What the last transaction without any took."""

    def allowed(self, outputs: int, is_awaited: bool) -> int:
        """There is more for checkpoints that something waits for anyway."""
        if is_awaited:
            return self._bytes
        paced = 0 if self._throttle.wait else self._throttle.rate * _BRISK_SECONDS
        share = outputs * _BYTES_FOR_AN_OUTPUT
        return max(int(min(self._bytes, _USUAL, paced)), share if share >= _LEAST else 0)

    def taking(self, used: int) -> None:
        if used:
            self._throttle.sending(used)

    def took(self, used: int, seconds: float) -> None:
        added = seconds - self._bare_seconds
        if not used:
            self._bare_seconds = seconds
        elif added > _BRISK_SECONDS or used >= min(self._bytes, _USUAL):
            at_that_pace = int(used * _BRISK_SECONDS / max(added, _BRISK_SECONDS / 2))
            self._bytes = max(_LEAST, min(at_that_pace, _MOST))

    def failed(self, used: int) -> None:
        """It may have been too much for the transaction's timeout."""
        if used:
            self._bytes = max(_LEAST, used // 8)
