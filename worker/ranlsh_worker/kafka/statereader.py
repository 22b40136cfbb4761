"""Reading a partition of a state topic."""

import time
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from ranlsh_worker.kafka.cluster import REQUEST_SECONDS, Cluster, timed_out
from ranlsh_worker.kafka.settings import state_topic
from ranlsh_worker.kafka.state import StateLog

_RECORDS_AT_ONCE = 64
_PROPERTIES = {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 50}


class StateReader:
    """Keeps `log` in step with the state topic of the application `name`. Joins no group."""

    def __init__(self, cluster: Cluster, name: str, partition: int, group: str) -> None:
        self.log = StateLog(partition)
        self._end = -1
        self._consumer = cluster.consumer(group, _PROPERTIES)
        self._consumer.assign([TopicPartition(state_topic(name), partition, 0)])

    @property
    def caught_up(self) -> bool:
        """Whether the log's end has been reached, at some time."""
        return self._end >= 0

    def poll(self, seconds: float = 0) -> bool:
        """Take in what has arrived, and say whether anything had."""
        messages = self._consumer.consume(_RECORDS_AT_ONCE, seconds)
        for message in messages:
            if (error := message.error()) is None:
                self.log.values[message.key()] = message.value()
            elif error.code() == KafkaError._PARTITION_EOF:
                self._end = message.offset() or 0
            else:
                raise KafkaException(error)
        return bool(messages)

    def catch_up(self, end: int = 0) -> StateLog:
        """Read all that is committed, and wait for transactions before `end` to be settled."""
        heard = time.monotonic()
        while self._end < end:
            if self.poll(0.01):
                heard = time.monotonic()
            elif time.monotonic() - heard > REQUEST_SECONDS:
                raise timed_out("the state topic is silent")
        return self.log

    def close(self) -> None:
        self._consumer.close()


def read_state(cluster: Cluster, name: str, partition: int, end: int = 0) -> StateLog:
    with closing(StateReader(cluster, name, partition, group=name)) as reader:
        return reader.catch_up(end)
