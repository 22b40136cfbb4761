"""How fast checkpoints may go under a produce quota, which they share with the outputs.

A broker lets a whole window's bytes through at once, and then delays every request for the rest of
that window. Checkpoints therefore sit that window out, and go evenly from then on.
"""

import math
from collections import deque
from typing import Any

from ranlsh_worker.clock import Clock

_WINDOW_SECONDS = 11.0
"""Kafka's default."""
_SHARE = 0.6
_DOUBLING_SECONDS = 120.0
"""The quota may have been raised."""
_LEAST_BYTES_A_SECOND = 16 << 10
_NEGLIGIBLE_SECONDS = 0.05


class Throttle:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._sent: deque[tuple[float, int]] = deque(maxlen=1000)
        self._rate = math.inf
        self._since = self._next_at = -math.inf

    @property
    def rate(self) -> float:
        """In bytes a second."""
        doublings = (self._clock.monotonic() - self._since) / _DOUBLING_SECONDS
        return self._rate * 2**doublings if doublings < 20 else math.inf

    @property
    def wait(self) -> float:
        """Seconds until more may be sent."""
        return max(self._next_at - self._clock.monotonic(), 0)

    def sending(self, size: int) -> None:
        now = self._clock.monotonic()
        self._sent.append((now, size))
        self._next_at = max(self._next_at, now + size / self.rate)

    def throttled(self, event: Any) -> None:
        """A producer's `throttle_cb`."""
        now = self._clock.monotonic()
        let_through = sum(size for at, size in self._sent.copy() if at > now - _WINDOW_SECONDS)
        if let_through and event.throttle_time > _NEGLIGIBLE_SECONDS and now > self._since:
            # After a window that was sat out, little was sent, which tells nothing of the quota.
            half = self.rate / 2 if self.rate < math.inf else 0
            self._rate = max(_SHARE * let_through / _WINDOW_SECONDS, half, _LEAST_BYTES_A_SECOND)
            self._since = self._next_at = now + _WINDOW_SECONDS
