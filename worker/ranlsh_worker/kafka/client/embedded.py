"""The broker built into librdkafka. It serves the demo, and has no real transactions."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster

PARTITIONS = 4
"""Of each of its topics."""


@contextmanager
def embedded_cluster() -> Iterator[Cluster]:
    """Listens on loopback. A topic comes into being when it is first named."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    try:
        (broker,) = host.list_topics(timeout=REQUEST_SECONDS).brokers.values()
        properties = {"allow.auto.create.topics": "true"}
        yield Cluster(f"{broker.host}:{broker.port}", properties, is_embedded=True)
    finally:
        host.close()
