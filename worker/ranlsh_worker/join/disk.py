"""How much disk the wait will take, at the rate at which records have been coming."""

from datetime import timedelta

from rich.filesize import decimal

from ranlsh_worker.join.pending import PendingRecords
from ranlsh_worker.join.settings import JoinSettings

_ENOUGH_RECORDS, _ENOUGH_MS = 100, 1000
_INDEX_BYTES = 40
"""For each id and its time, beside the id itself."""
_PAGE_FILL = 0.6


class DiskEstimate:
    def __init__(self) -> None:
        self._records = self._topic_bytes = self._index_bytes = 0
        self._span: list[int] = []

    def add(self, records: PendingRecords, size: int) -> None:
        """`size` is what they take in NAME.pending."""
        self._records += len(records.keys)
        self._topic_bytes += size
        self._index_bytes += sum(len(key) + _INDEX_BYTES for key in filter(None, records.keys))
        if times := [*self._span, *records.times]:
            self._span = [min(times), max(times)]

    @property
    def has_records(self) -> bool:
        return self._records > 0

    @property
    def is_settled(self) -> bool:
        return self._records >= _ENOUGH_RECORDS and self._span[1] - self._span[0] >= _ENOUGH_MS

    def in_words(self, join: JoinSettings, partitions: int = 1) -> str:
        """For so many partitions like the one that was seen."""
        span = max(self._span[1] - self._span[0], _ENOUGH_MS)
        scale = partitions * (join.wait + join.memory) / span
        topic = round(self._topic_bytes * scale)
        stores = round((self._topic_bytes + self._index_bytes) / _PAGE_FILL * scale)
        rate = 1000 * partitions * self._records / span
        return (
            f"at {rate:,.{1 if rate >= 1 else 3}f} records a second, a --label-wait "
            f"of {timedelta(milliseconds=join.wait)} will take about {decimal(stores)} of disk "
            f"under --state-dir, over all workers, and {decimal(topic)} in Kafka. If no label is "
            "to come late, --label-wait 0s takes none"
        )
