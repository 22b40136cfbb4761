"""What a worker is told, beyond what decides its predictions."""

import re
from dataclasses import dataclass, field

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.cluster import Cluster
from ranlsh_worker.kafka.state import Place, input_place
from ranlsh_worker.kafka.watermarks import Log
from ranlsh_worker.settings import PartitionSettings

_LEGAL_NAME = re.compile(r"[\w.-]{1,237}", re.ASCII)


@dataclass(frozen=True)
class WorkerSettings:
    cluster: Cluster
    input: str
    name: str
    """Of the application: its consumer group, and the start of its topics' names."""
    partition: PartitionSettings = field(default_factory=PartitionSettings)
    follow: str | None = None
    """The name of the application that learns for this one."""

    chunk_size: int = 1000
    chunk_wait: float = 0.1
    checkpoint_interval: float = 30.0
    manage_topics: bool = True
    skip_expired: bool = False
    start_at: int | None = None
    """For a new application: a time in milliseconds, or OFFSET_END. None is the beginning."""

    def __post_init__(self) -> None:
        for option, name in {"--input": self.input, "--name": self.name}.items():
            if not _LEGAL_NAME.fullmatch(name):
                raise UserError(
                    f"{option} {name!r} cannot name a topic. Use letters, digits, '.', '_' and '-'."
                )
        if self.input in self.written:
            raise UserError(f"{self.input} would be both input and output. Choose another --name.")
        if self.follow == self.name:
            raise UserError("A follower cannot have its learner's name. Choose another --name.")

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
    def written(self) -> list[str]:
        """The topics that transactions write to."""
        requests = [self.requests] if self.partition.ask else []
        return [self.predictions, self.rejected, *requests, self.state]

    @property
    def chunk_sizes(self) -> dict[str, int]:
        """By each topic that tasks read, in the order in which a step reads them."""
        return {self.input: min(self.chunk_size, self.partition.max_chunk or self.chunk_size)}

    def place(self, task: Log) -> Place:
        if task.topic == self.input:
            return input_place(task.partition)
        return Place(0, f"{task.topic}/{task.partition}")

    def transactional_id(self, task: Log) -> str:
        return f"{self.name}.{self.place(task).task}"

    def title(self, task: Log) -> str:
        """What the log calls it."""
        topic = "" if task.topic == self.input else f"{task.topic} "
        return f"{topic}partition {task.partition}"


def state_topic(name: str) -> str:
    return f"{name}.state"
