"""How many bytes of checkpoints a transaction takes, so that they never hold its outputs up."""

from ranlsh_worker.kafka.state import PART_BYTES

_LEAST, _USUAL, _MOST = 8 << 10, 4 * PART_BYTES, 32 * PART_BYTES
_BRISK_SECONDS = 0.25
"""What they may add to a transaction."""


class Room:
    """It follows the link's speed. A quota lets a burst through and then bites, hence `_USUAL`."""

    def __init__(self) -> None:
        self._bytes = PART_BYTES
        self._bare_seconds = 0.0
        """What the last transaction without any took."""

    def allowed(self, is_awaited: bool) -> int:
        """There is more for checkpoints that something waits for anyway."""
        return self._bytes if is_awaited else min(self._bytes, _USUAL)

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
