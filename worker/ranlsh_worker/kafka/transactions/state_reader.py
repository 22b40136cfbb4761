"""Reading an application's state topic."""

from collections.abc import Iterable, Mapping
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from ranlsh_worker.kafka.application import state_topic
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster, timed_out
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.kafka.transactions.state import Place, Progress, TaskState, input_place

_RECORDS_AT_ONCE = 128
_PROPERTIES = {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 50}


class StateReader:
    """Reads some partitions of the application `name`. Joins no group."""

    def __init__(self, cluster: Cluster, name: str, partitions: Iterable[int], group: str) -> None:
        self._values: dict[int, dict[bytes | None, bytes | None]] = {n: {} for n in partitions}
        self._offsets: dict[tuple[int, bytes | None], int] = {}
        self._ends = dict.fromkeys(self._values, -1)
        self._clock = cluster.clock
        self._consumer = cluster.consumer(group, _PROPERTIES)
        self._consumer.assign([TopicPartition(state_topic(name), n, 0) for n in self._values])

    def state(self, place: Place) -> TaskState:
        return TaskState(place, self._values[place.partition])

    def keys(self, partition: int, ending: bytes) -> list[bytes]:
        return [key for key in self._values[partition] if key and key.endswith(ending)]

    def offset_of(self, partition: int, key: bytes) -> int:
        """Of its last value, or -1."""
        return self._offsets.get((partition, key), -1)

    def _poll(self, seconds: float) -> bool:
        """Take in what has arrived, and say whether anything had."""
        messages = self._consumer.consume(_RECORDS_AT_ONCE, seconds)
        for message in messages:
            number = message.partition() or 0
            if (error := message.error()) is None:
                self._values[number][message.key()] = message.value()
                self._offsets[number, message.key()] = message.offset() or 0
            elif error.code() == KafkaError._PARTITION_EOF:
                self._ends[number] = message.offset() or 0
            else:
                raise KafkaException(error)
        return bool(messages)

    def catch_up(self, ends: Mapping[int, int] | None = None) -> None:
        """Read all that is committed, and wait for transactions before `ends` to be settled."""
        heard = self._clock.monotonic()
        while any(end < (ends or {}).get(number, 0) for number, end in self._ends.items()):
            if self._poll(0.01):
                heard = self._clock.monotonic()
            elif self._clock.monotonic() - heard > REQUEST_SECONDS:
                raise timed_out("the state topic is silent")

    def close(self) -> None:
        self._consumer.close()


def read_state(cluster: Cluster, name: str, place: Place) -> TaskState:
    with closing(StateReader(cluster, name, [place.partition], group=name)) as reader:
        reader.catch_up()
        return reader.state(place)


def first_progress(cluster: Cluster, admin: AdminClient, name: str) -> Progress | None:
    """That of input partition 0, if the application has ever run."""
    if not partition_count(admin, state_topic(name)):
        return None
    return read_state(cluster, name, input_place(0)).progress()
