"""Where logs begin and end, and where a group stands.

Each question is put by a new client. After a broker's restart, a long-lived admin client can keep
a former leader epoch or coordinator, and then fails these requests for minutes.
"""

from collections.abc import Iterable
from contextlib import closing

from confluent_kafka import KafkaException, TopicPartition

from ranlsh_worker.kafka.cluster import REQUEST_SECONDS, Cluster, timed_out

Log = tuple[str, int]
"""A topic and a partition."""


def extents(cluster: Cluster, group: str, logs: Iterable[Log], isolation: str) -> dict[Log, range]:
    """The offsets that each log holds. Under `read_committed`, up to its first open transaction."""
    found = {}
    with closing(cluster.consumer(group, {"isolation.level": isolation})) as consumer:
        for log in logs:
            edges = consumer.get_watermark_offsets(TopicPartition(*log), REQUEST_SECONDS)
            if not edges:
                raise timed_out(f"{log[0]} is silent")
            found[log] = range(*edges)
    return found


def group_offset(cluster: Cluster, group: str, log: Log) -> int | None:
    with closing(cluster.consumer(group, {"isolation.level": "read_uncommitted"})) as consumer:
        consumer.list_topics(log[0], REQUEST_SECONDS)  # or it would be slow to find the coordinator
        [committed] = consumer.committed([TopicPartition(*log)], REQUEST_SECONDS)
    if committed.error:
        raise KafkaException(committed.error)
    return committed.offset if committed.offset >= 0 else None
