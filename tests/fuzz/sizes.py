"""Whether Kafka would take what came of a chunk."""

from itertools import chain, zip_longest

from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.admin import TopicLayout
from ranlsh_worker.kafka.topics.specs import HEADER_BYTES
from ranlsh_worker.runtime.outbox import Outbox, OutputRouter
from ranlsh_worker.runtime.settings import WorkerSettings

KAFKA_LIMIT = 1 << 20


def check_sizes(settings, chunk, outcome):
    """Of the records as they would go to Kafka."""
    worker, outbox = WorkerSettings(Cluster(""), "name", ("input",), records=settings), Outbox()
    layout, source = TopicLayout({}, {}, KAFKA_LIMIT - HEADER_BYTES), Log("input", 0)
    OutputRouter(worker, layout, source).address(chunk, outcome, outbox)
    for _, keys, values, headers in outbox.records:
        for key, value, own in zip_longest(keys, values, headers or ()):
            parts = [key, value, *chain.from_iterable(own or ())]
            assert sum(map(len, filter(None, parts))) < KAFKA_LIMIT
