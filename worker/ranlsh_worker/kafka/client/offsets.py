"""Where logs begin and end, and where a group stands.

Each question is put by a new client. After a broker's restart, a long-lived admin client can keep
a former leader epoch or coordinator, and then fails these requests for minutes.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicPartition

from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster

UNCOMMITTED = {"isolation.level": "read_uncommitted"}


class Log(NamedTuple):
    topic: str
    partition: int


class GroupOffset(NamedTuple):
    offset: int
    is_signed: bool
    """ranlsh has committed it. Releases before 0.3.0 signed none."""


def held_offsets(cluster: Cluster, group: str, logs: Collection[Log]) -> dict[Log, range]:
    """The offsets that each log holds, open transactions included."""
    with closing(cluster.consumer(group, UNCOMMITTED)) as consumer:
        low, high = (offsets_at(consumer, logs, edge) for edge in (OFFSET_BEGINNING, OFFSET_END))
    if cluster.is_embedded:  # the oldest of a full log would be gone before they are read
        low = {log: start and start + (high[log] - start) // 20 for log, start in low.items()}
    return {log: range(low[log], high[log]) for log in logs}


def unsettled(
    cluster: Cluster, group: str, held: dict[Log, range], seconds: float
) -> dict[Log, int]:
    """Wait for the transactions that had begun within `held`. Returns where open ones begin."""
    deadline, logs = cluster.clock.monotonic() + seconds, set(held)
    with closing(cluster.consumer(group)) as consumer:
        while True:
            stable = offsets_at(consumer, logs, OFFSET_END)
            logs = {log for log in logs if stable[log] < held[log].stop}
            if not logs or cluster.clock.monotonic() > deadline:
                return {log: stable[log] for log in logs}
            cluster.clock.sleep(0.02)


def stable_end(cluster: Cluster, group: str, log: Log) -> int:
    return stable_ends(cluster, group, [log])[log]


def stable_ends(cluster: Cluster, group: str, logs: Collection[Log]) -> dict[Log, int]:
    """Where the first open transaction begins, or else the log's end."""
    with closing(cluster.consumer(group)) as consumer:
        return offsets_at(consumer, logs, OFFSET_END)


def offsets_at(consumer: Consumer, logs: Collection[Log], timestamp: int) -> dict[Log, int]:
    """Of the first record from that time on, negative for none; or of the logs' edges."""
    asked = [TopicPartition(*log, timestamp) for log in logs]
    return _by_log(consumer.offsets_for_times(asked, REQUEST_SECONDS)) if asked else {}


def offset_since(cluster: Cluster, group: str, log: Log, time: int, end: int) -> int:
    """Of the first record written at that time or later, or else `end`.

    The embedded broker cannot tell, and gives the first of all.
    """
    if cluster.is_embedded:
        return min(held_offsets(cluster, group, [log])[log].start, end)
    with closing(cluster.consumer(group)) as consumer:
        found = offsets_at(consumer, [log], max(time, 0))[log]
    return end if found < 0 else min(found, end)


def group_offsets(cluster: Cluster, group: str, logs: Collection[Log]) -> dict[Log, int]:
    return {log: each.offset for log, each in group_commits(cluster, group, logs).items()}


def group_commits(cluster: Cluster, group: str, logs: Collection[Log]) -> dict[Log, GroupOffset]:
    """Only those that the group has committed."""
    with closing(cluster.consumer(group, UNCOMMITTED)) as consumer:
        # Without a connection at hand, the client would be slow to find the coordinator.
        consumer.list_topics(next(iter(logs)).topic, REQUEST_SECONDS)
        found = consumer.committed([TopicPartition(*log) for log in logs], REQUEST_SECONDS)
    return {
        log: GroupOffset(offset, each.metadata == _signature(offset))
        for each, (log, offset) in zip(found, _by_log(found).items(), strict=True)
        if offset >= 0
    }


def signed(offsets: Mapping[Log, int]) -> list[TopicPartition]:
    """To be committed for the group. Tools that reset a group's offsets leave no such metadata."""
    return [TopicPartition(*log, offset, _signature(offset)) for log, offset in offsets.items()]


def _signature(offset: int) -> str:
    return f"ranlsh {offset}"


def _by_log(answers: Iterable[TopicPartition]) -> dict[Log, int]:
    offsets = {}
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
        offsets[Log(answer.topic, answer.partition)] = answer.offset
    return offsets
