"""Reading a few short stretches of many logs at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, timed_out
from ranlsh_worker.kafka.client.offsets import Log

_RECORDS_AT_ONCE = 128
_WORTH_A_SEEK = 10_000


def read_ranges(
    settings: Application,
    stretches: Iterable[tuple[Log, range]],
    how: Mapping[str, str] | None = None,
) -> Iterator[tuple[Log, Any]]:
    """The records at these offsets, in each log's order. Committed ones, unless `how` differs."""
    ahead: dict[Log, list[range]] = defaultdict(list)
    for log, offsets in sorted(stretches, key=lambda each: -each[1].start):
        if offsets:
            ahead[log].append(offsets)
    if not ahead:
        return
    clock, properties = settings.cluster.clock, {"fetch.wait.max.ms": 10, **(how or {})}
    with closing(settings.cluster.consumer(settings.name, properties)) as consumer:
        consumer.assign([TopicPartition(*log, left[-1].start) for log, left in ahead.items()])
        heard = clock.monotonic()
        while any(ahead.values()):
            reached: dict[Log, int] = {}
            messages: list[Any] = consumer.consume(_RECORDS_AT_ONCE, 0.005)
            for message in messages:
                log, error = Log(message.topic(), message.partition()), message.error()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                if left := ahead[log]:
                    _pass(left, message.offset())
                    if not error and left and message.offset() in left[-1]:
                        yield log, message
                    reached[log], heard = message.offset() + (not error), clock.monotonic()
                    _pass(left, reached[log])
            for log, offset in reached.items():
                if not ahead[log]:
                    consumer.pause([TopicPartition(*log)])
                elif (start := ahead[log][-1].start) > offset + _WORTH_A_SEEK:
                    consumer.seek(TopicPartition(*log, start))
            if clock.monotonic() > heard + REQUEST_SECONDS:
                raise timed_out("a log is silent")


def _pass(left: list[range], offset: int) -> None:
    while left and left[-1].stop <= offset:
        left.pop()
