"""A task's outputs, addressed to their topics, until they are committed."""

from dataclasses import dataclass, field
from itertools import islice

from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.admin import TopicLayout
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.envelopes.unwrap import may_hold_unused
from ranlsh_worker.serde.input.batch import Chunk, Headers, OutputRecords, Rejection
from ranlsh_worker.serving.outcome import Outcome

_MAX_HEADER_TEXT = 1000
_MAX_KEY_BYTES = 256 << 10
"""A compressed input can have keys that no output topic would take."""


@dataclass(slots=True)
class Outbox:
    records: list[Records] = field(default_factory=list)
    size: int = 0
    outcomes: list[Outcome] = field(default_factory=list)
    """To be counted once they are committed."""
    closed_at: list[float] = field(default_factory=list)
    """When each chunk was read."""

    def add(self, records: Records) -> None:
        if records.values:
            self.records.append(records)
            self.size += len(records.values)


class OutputRouter:
    """Outputs go to the partition of their source's number, which keeps them in order."""

    def __init__(self, settings: WorkerSettings, layout: TopicLayout, source: Log) -> None:
        def beside(topic: str) -> Log:
            return Log(topic, source.partition % layout.partitions.get(topic, 1))

        self._source = source
        self._reading = settings.records
        if source.topic in settings.labels:
            self._reading = settings.join.labels
        self._room = layout.rejected_bytes
        self._predictions = beside(settings.predictions)
        self._requests = beside(settings.requests)
        self._rejected = beside(settings.rejected)

    def address(self, chunk: Chunk, outcome: Outcome, outbox: Outbox) -> None:
        keys = list(islice(chunk.keys, len(chunk.values)))
        outbox.outcomes.append(outcome)
        for log, encoded in (
            (self._predictions, outcome.predictions),
            (self._requests, outcome.requests),
        ):
            if encoded.values:
                outbox.add(Records(log, _keys_of(encoded, keys), encoded.values, encoded.headers))
        for rejection in outcome.rejections:
            outbox.add(self._rejection(chunk, keys[rejection.row], rejection))

    def _rejection(self, chunk: Chunk, key: bytes | None, rejection: Rejection) -> Records:
        value = chunk.values[rejection.row]
        headers: Headers = [
            ("reason", rejection.reason),
            ("message", rejection.message[:_MAX_HEADER_TEXT].encode(errors="replace")),
            ("topic", self._source.topic),
            ("partition", str(self._source.partition)),
            ("offset", str(chunk.offsets[rejection.row])),
        ]
        if value and may_hold_unused(value, self._reading):
            headers.append(("withheld", "true"))
            value = b""
        if len(key or b"") + len(value or b"") > self._room:  # as a compressed record can be
            headers.append(("truncated", "true"))
            key, value = key and key[: self._room // 2], value and value[: self._room // 2]
        return Records(self._rejected, [key], [value], [headers])


def _keys_of(encoded: OutputRecords, keys: list[bytes | None]) -> list[bytes | None]:
    if encoded.rows != range(len(keys)):
        keys = [keys[row] for row in encoded.rows]
    if max(map(len, filter(None, keys)), default=0) > _MAX_KEY_BYTES:
        return [key and key[:_MAX_KEY_BYTES] for key in keys]
    return keys
