"""What a worker is told, beyond what decides its predictions."""

import re
from dataclasses import dataclass, field

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.cluster import Cluster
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

    def __post_init__(self) -> None:
        for option, name in {"--input": self.input, "--name": self.name}.items():
            if not _LEGAL_NAME.fullmatch(name):
                raise UserError(
                    f"{option} {name!r} cannot name a topic. Use letters, digits, '.', '_' and '-'."
                )
        if self.input in (self.predictions, self.rejected, self.state):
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


def state_topic(name: str) -> str:
    return f"{name}.state"
