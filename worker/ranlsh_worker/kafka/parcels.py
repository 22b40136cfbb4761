"""A chunk's outputs, addressed to their topics."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from confluent_kafka import Message

from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.topics import Layout
from ranlsh_worker.processing.outcome import Outcome
from ranlsh_worker.serde.batch import Encoded, Rejection

_MAX_HEADER_TEXT = 1000
_MAX_KEY_BYTES = 256 << 10
"""A compressed input can have keys that no output topic would take."""


class Parcel(NamedTuple):
    topic: str
    partition: int
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: dict[str, str | bytes] | None = None


class Addresser(NamedTuple):
    """For the outputs of one input partition."""

    settings: WorkerSettings
    layout: Layout
    number: int
    forward_to: str | None
    """The learner's input, for a follower."""

    def parcels(self, messages: list[Any], outcome: Outcome) -> Iterator[Parcel]:
        def keyed(encoded: Encoded) -> tuple[list[Any], Sequence[bytes]]:
            keys = list(map(Message.key, map(messages.__getitem__, encoded.rows)))
            if max(map(len, filter(None, keys)), default=0) > _MAX_KEY_BYTES:
                keys = [key and key[:_MAX_KEY_BYTES] for key in keys]
            return keys, encoded.values

        yield Parcel(*self._beside(self.settings.predictions), *keyed(outcome.predictions))
        if self.forward_to:
            yield Parcel(self.forward_to, 0, *keyed(outcome.forwards))
        for rejection in outcome.rejections:
            yield self._rejected(messages[rejection.row], rejection)

    def _rejected(self, message: Any, rejection: Rejection) -> Parcel:
        key, value, room = message.key(), message.value(), self.layout.rejected_bytes
        headers: dict[str, str | bytes] = {
            "reason": rejection.reason,
            "message": rejection.message[:_MAX_HEADER_TEXT].encode(errors="replace"),
            "topic": self.settings.input,
            "partition": str(self.number),
            "offset": str(message.offset()),
        }
        if len(key or b"") + len(value or b"") > room:  # as a compressed input record can be
            headers["truncated"] = "true"
            key, value = key and key[: room // 2], value and value[: room // 2]
        return Parcel(*self._beside(self.settings.rejected), [key], [value], headers)

    def _beside(self, topic: str) -> tuple[str, int]:
        """Outputs go to the partition of the input's number, which keeps them in order."""
        return topic, self.number % self.layout.partitions[topic]
