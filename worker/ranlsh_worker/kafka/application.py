"""An application as Kafka sees it: a consumer group, and the topics that it reads and writes."""

import re
from dataclasses import dataclass

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.state import Place, input_place

_LEGAL_NAME = re.compile(r"[\w.-]{1,237}", re.ASCII)


@dataclass(frozen=True)
class Application:
    cluster: Cluster
    name: str
    """Its consumer group, and the start of its topics' names."""
    inputs: tuple[str, ...]
    manage_topics: bool = True
    skip_expired: bool = False

    def __post_init__(self) -> None:
        named = [("--input", topic) for topic in self.inputs] + [("--name", self.name)]
        for option, name in [*named, *(("--labels", topic) for topic in self.labels)]:
            if not _LEGAL_NAME.fullmatch(name):
                raise UserError(
                    f"{option} {name!r} cannot name a topic. Use letters, digits, '.', '_' and '-'."
                )
        for topic in {*self.inputs, *self.labels} & {*self.written, self.history}:
            raise UserError(f"{topic} would be both input and output. Choose another --name.")
        for topic in set(self.inputs) & set(self.labels):
            raise UserError(f"Labels on the input {topic} are read anyway. Leave out its --labels.")

    @property
    def labels(self) -> tuple[str, ...]:
        """The topics of labels."""
        return ()

    @property
    def has_join(self) -> bool:
        return False

    @property
    def has_requests(self) -> bool:
        return False

    @property
    def has_entities(self) -> bool:
        return False

    @property
    def input(self) -> str:
        """The first input. The application's own topics take their number of partitions from it."""
        return self.inputs[0]

    @property
    def http(self) -> str:
        """What `ranlsh serve` has answered, and the labels that it has taken."""
        return http_topic(self.name)

    @property
    def has_http(self) -> bool:
        return self.http in self.inputs

    @property
    def topics(self) -> tuple[str, ...]:
        """The inputs that are the user's own."""
        return tuple(topic for topic in self.inputs if topic != self.http)

    @property
    def subscribed(self) -> tuple[str, ...]:
        """The inputs that the group shares out. Other tasks go with the first one's partitions."""
        return self.inputs if self.input == self.http else self.topics

    @property
    def predictions(self) -> str:
        return f"{self.name}.predictions"

    @property
    def rejected(self) -> str:
        return f"{self.name}.rejected"

    @property
    def state(self) -> str:
        return state_topic(self.name)

    @property
    def requests(self) -> str:
        return f"{self.name}.requests"

    @property
    def pending(self) -> str:
        return f"{self.name}.pending"

    @property
    def examples(self) -> str:
        return f"{self.name}.examples"

    @property
    def entities(self) -> str:
        return f"{self.name}.entities"

    @property
    def history(self) -> str:
        return f"{self.name}.history"

    @property
    def read(self) -> list[str]:
        """The topics that tasks read, in the order in which a step reads them."""
        return [*self.inputs, *self.labels, *[self.pending] * self.has_join]

    @property
    def written(self) -> list[str]:
        """The topics that transactions write to."""
        requests, pending = [self.requests] * self.has_requests, [self.pending] * self.has_join
        own = [self.state, *pending, self.examples, *[self.entities] * self.has_entities]
        return [self.predictions, self.rejected, *requests, *own]

    @property
    def lasting(self) -> list[str]:
        """The topics that no task reads, and that cannot be made again from the others."""
        return [self.state, self.examples, self.history]

    def needed_for(self, topic: str) -> int:
        """For how many milliseconds the records of NAME.pending or NAME.examples are needed."""
        return 0

    def place(self, task: Log) -> Place:
        if task.topic == self.input:
            return input_place(task.partition)
        partition = task.partition if task.topic == self.pending else 0
        return Place(partition, f"{task.topic}/{task.partition}")

    def transactional_id(self, task: Log) -> str:
        return f"{self.name}.{self.place(task).task}"

    def title(self, task: Log) -> str:
        """What the log calls a task."""
        topic = "" if task.topic == self.input else f"{task.topic} "
        return f"{topic}partition {task.partition}"


def state_topic(name: str) -> str:
    return f"{name}.state"


def http_topic(name: str) -> str:
    return f"{name}.http"
