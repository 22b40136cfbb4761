"""Where a task's outputs landed in their logs."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import OutputRange


class Deliveries:
    """Of one task's share of one transaction."""

    def __init__(self) -> None:
        self._counts: Counter[Log] = Counter()
        self._checksums: dict[Log, int] = {}
        self._offsets: dict[Log, list[Any]] = defaultdict(list)

    def expect(self, records: Records) -> Callable[[Any, Any], None]:
        """Returns what is to be told of the delivery of their first and their last."""
        self._counts[records.log] += len(records.values)
        self._checksums[records.log] = checksum(records.values[-1])
        offsets = self._offsets[records.log]
        return lambda _, message: offsets.append(message.offset())

    def ranges(self) -> list[OutputRange]:
        """Once all are delivered. A broker that is sent a batch again may not tell its offset."""
        return [
            OutputRange(*log, min(offsets), max(offsets), self._counts[log], self._checksums[log])
            for log, offsets in self._offsets.items()
            if offsets and None not in offsets and min(offsets) >= 0
        ]


def checksum(value: bytes | None) -> int:
    return zlib.crc32(value or b"")


def followed_by(
    earlier: Iterable[OutputRange], later: Iterable[OutputRange]
) -> tuple[OutputRange, ...]:
    """The last on each log. Each of the later ones points back to the one that it replaces."""
    last = {each.log: each for each in earlier}
    for each in later:
        last[each.log] = replace(each, previous=last[each.log].first) if each.log in last else each
    return tuple(last.values())
