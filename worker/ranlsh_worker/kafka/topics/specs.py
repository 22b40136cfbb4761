"""The topics that an application needs, and how each is made."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application

HEADER_BYTES = 16 << 10
HTTP_PARTITIONS = 4
_KAFKA_RECORD_BYTES = 1_048_588
_JOINS_ONE_TO_ONE = 64
"""A wider input has one join for two partitions, since each task writes to every join."""
# The limits of Confluent Cloud. Compaction spares the segment being written, so segments are kept
# as small as it allows, and short-lived.
_MOST_RECORD_BYTES = 8_388_608
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": 52_428_800, "segment.ms": 600_000}
_COMPRESSED = {"compression.type": "lz4"}
"""The broker does it, since the client could only compress all topics or none."""
_TUNING = (
    "segment.bytes",
    "segment.ms",
    "delete.retention.ms",
    "min.insync.replicas",
    "compression.type",
)
"""A topic works without these. Amazon MSK Express refuses the first, and Serverless four."""


class TopicSpec(NamedTuple):
    topic: str
    partitions: int
    least: int
    """A topic with fewer partitions than this is given more."""
    config: Mapping[str, object]
    needed_for: int = 0
    """For how many milliseconds the workers read its records again."""

    @property
    def is_compacted(self) -> bool:
        return self.config["cleanup.policy"] == "compact"

    @property
    def is_trimmed(self) -> bool:
        """The workers delete from it what they no longer need, and Kafka should not."""
        return "retention.ms" in self.config

    def can_do_with(self, partitions: int) -> bool:
        """Where it cannot be grown. Outputs can share partitions; state and entities cannot."""
        is_shared_out = self.is_trimmed and self.least > 1
        return partitions > 0 and not (self.is_compacted or is_shared_out)

    def check_cleanup(self, config: Mapping[str, str]) -> None:
        """Raises if Kafka, with the topic so configured, would delete what running workers need."""
        topic, policy = self.topic, config.get("cleanup.policy", self.config["cleanup.policy"])
        if self.is_compacted and policy != "compact":
            raise UserError(
                f"The topic {topic} is not compacted for good (cleanup.policy={policy}), so "
                "Kafka would delete the model or the progress. Set cleanup.policy=compact on it."
            )
        if not self.is_trimmed:
            return
        if policy != "delete":
            raise UserError(
                f"The topic {topic} is compacted (cleanup.policy={policy}), so Kafka would keep "
                "only the last record of each key. Set cleanup.policy=delete on it."
            )
        for name, enough in (("retention.ms", self.needed_for), ("retention.bytes", math.inf)):
            if 0 <= int(config.get(name, -1)) <= enough:
                raise UserError(
                    f"Kafka would delete from {topic} what the workers still need "
                    f"({name}={config[name]}). Set {name}=-1 on it: they trim it themselves."
                )

    def plainer(self, refusal: str) -> "TopicSpec | None":
        """Without the tuning that a cluster's refusal names, or else without the next of it."""
        present = [name for name in _TUNING if name in self.config]
        dropped = [name for name in present if name in refusal] or present[:1]
        config = {name: value for name, value in self.config.items() if name not in dropped}
        return self._replace(config=config) if dropped else None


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
    pending, examples = settings.pending, settings.examples
    joins = min(width, max(_JOINS_ONE_TO_ONE, width // 2))
    special = {
        settings.state: TopicSpec(settings.state, width, width, common | _COMPACTED),
        pending: TopicSpec(pending, joins, 1, kept, settings.needed_for(pending)),
        examples: TopicSpec(examples, 1, 1, kept | _COMPRESSED, settings.needed_for(examples)),
        settings.entities: TopicSpec(settings.entities, 4, 4, kept, settings.needed_for(examples)),
    }
    if settings.has_http:
        partitions = min(width, HTTP_PARTITIONS)
        yield TopicSpec(settings.http, partitions, 1, kept, settings.needed_for(settings.http))
    for topic in settings.written:
        yield special.get(topic, TopicSpec(topic, width, width, output))
    yield TopicSpec(settings.history, 2, 2, common | _COMPACTED | {"delete.retention.ms": 600_000})


def record_limit(config: Mapping[str, str]) -> int:
    return int(config.get("max.message.bytes", _KAFKA_RECORD_BYTES))
