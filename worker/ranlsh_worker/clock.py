"""The one source of time. Whatever needs it is handed a clock."""

import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> int:
        """Unix time in milliseconds, as Kafka's timestamps have it."""
        return time.time_ns() // 1_000_000

    def monotonic(self) -> float:
        """Seconds, for measuring how long something takes."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def as_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
