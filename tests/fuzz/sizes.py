"""Whether Kafka would take what came of a chunk."""

from itertools import chain, zip_longest

from ranlsh_worker.kafka.cluster import Cluster
from ranlsh_worker.kafka.outbox import Addresser, Outbox
from ranlsh_worker.kafka.plans import HEADER_BYTES
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.topics import Layout
from ranlsh_worker.kafka.watermarks import Log

KAFKA_LIMIT = 1 << 20


def check_sizes(settings, chunk, outcome):
    """Of the records as they would go to Kafka."""
    worker, outbox = WorkerSettings(Cluster(""), "input", "name", settings), Outbox()
    layout, source = Layout({}, {}, KAFKA_LIMIT - HEADER_BYTES), Log("input", 0)
    Addresser(worker, layout, source, Log("learner", 0)).address(chunk, outcome, outbox)
    for _, keys, values, headers in outbox.records:
        for key, value, own in zip_longest(keys, values, headers or ()):
            parts = [key, value, *chain.from_iterable(own or ())]
            assert sum(map(len, filter(None, parts))) < KAFKA_LIMIT
