"""The topics that an application needs, and how each is made."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ranlsh_worker.kafka.application import Application

HEADER_BYTES = 16 << 10
_KAFKA_RECORD_BYTES = 1_048_588
_MOST_JOINS = 16
# The limits of Confluent Cloud. Compaction spares the segment being written, so segments are kept
# as small as it allows, and short-lived.
_MOST_RECORD_BYTES = 8_388_608
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": 52_428_800, "segment.ms": 600_000}


class TopicSpec(NamedTuple):
    topic: str
    partitions: int
    least: int
    """A topic with fewer partitions than this is given more."""
    config: Mapping[str, object]

    @property
    def is_compacted(self) -> bool:
        return self.config["cleanup.policy"] == "compact"


def topic_specs(
    settings: Application, width: int, config: Mapping[str, str]
) -> Iterator[TopicSpec]:
    """For an input of `width` partitions and this configuration."""
    common: dict[str, object] = {"max.message.bytes": _KAFKA_RECORD_BYTES}
    if "min.insync.replicas" in config:
        common["min.insync.replicas"] = config["min.insync.replicas"]
    limit = min(max(record_limit(config), _KAFKA_RECORD_BYTES) + HEADER_BYTES, _MOST_RECORD_BYTES)
    output = common | {"cleanup.policy": "delete", "max.message.bytes": limit}
    # Workers delete from these what they no longer need. A record grows as it is encoded anew.
    kept = output | {"retention.ms": -1, "retention.bytes": -1, "segment.ms": 3_600_000}
    kept["max.message.bytes"] = _MOST_RECORD_BYTES
    special = {
        settings.state: TopicSpec(settings.state, width, width, common | _COMPACTED),
        settings.pending: TopicSpec(settings.pending, min(width, _MOST_JOINS), 1, kept),
        settings.examples: TopicSpec(settings.examples, 1, 1, kept),
    }
    for topic in settings.written:
        yield special.get(topic, TopicSpec(topic, width, width, output))
    yield TopicSpec(settings.history, 2, 2, common | _COMPACTED | {"delete.retention.ms": 600_000})


def record_limit(config: Mapping[str, str]) -> int:
    return int(config.get("max.message.bytes", _KAFKA_RECORD_BYTES))
