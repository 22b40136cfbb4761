"""The latest records of a topic, read without joining the group or moving its offsets."""

import time
from contextlib import closing
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.kafka.client.source import chunk_of
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.input.batch import Chunk

_FURTHEST = 64
"""Markers, aborted records and compaction use up offsets, so the start moves back this far."""


def latest(settings: WorkerSettings, topic: str, partitions: int, size: int) -> list[Chunk]:
    """A chunk for each partition that has records, and about `size` records in all."""
    logs = [Log(topic, number) for number in range(partitions)]
    held = held_offsets(settings.cluster, settings.name, logs)
    held = {log: offsets for log, offsets in held.items() if offsets}
    share = -(-size // max(len(held), 1))
    found: dict[Log, list[Any]] = {}
    for reach in (1, 8, _FURTHEST):
        found |= _read(settings, {log: offsets[-reach * share :] for log, offsets in held.items()})
        held = {
            log: offsets
            for log, offsets in held.items()
            if len(found[log]) < share // 2 + 1 and len(offsets) > reach * share
        }
    return [chunk_of(messages[-share:]) for messages in found.values() if messages]


def _read(settings: WorkerSettings, wanted: dict[Log, range]) -> dict[Log, list[Any]]:
    found: dict[Log, list[Any]] = {log: [] for log in wanted}
    if not wanted:
        return found
    unfinished, heard = set(wanted), time.monotonic()
    from_any = {"auto.offset.reset": "earliest"}
    with closing(settings.cluster.consumer(settings.name, from_any)) as consumer:
        consumer.assign([TopicPartition(*log, offsets.start) for log, offsets in wanted.items()])
        while unfinished and time.monotonic() < heard + REQUEST_SECONDS:
            messages: list[Any] = consumer.consume(1000, 0.05)
            for message in messages:
                log, error = Log(message.topic(), message.partition()), message.error()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                if error or message.offset() >= wanted[log].stop:
                    unfinished.discard(log)
                else:
                    found[log].append(message)
                    heard = time.monotonic()
    return found
