"""What a worker is told, beyond what decides its predictions."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from ranlsh_worker.errors import UserError
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.state import Place, input_place
from ranlsh_worker.settings import RecordSettings

_LEGAL_NAME = re.compile(r"[\w.-]{1,237}", re.ASCII)
_PENDING_AT_ONCE = 100
"""Each of these messages has many records."""


@dataclass(frozen=True)
class WorkerSettings:
    cluster: Cluster
    input: str
    name: str
    """Of the application: its consumer group, and the start of its topics' names."""
    records: RecordSettings = field(default_factory=RecordSettings)
    join: JoinSettings | None = None
    """Where the model is shared."""
    follow: str | None = None
    """The name of the application that learns for this one."""

    chunk_size: int = 1000
    chunk_wait: float = 0.1
    checkpoint_interval: float = 30.0
    history_seconds: float = 7 * 86_400
    manage_topics: bool = True
    skip_expired: bool = False
    start_at: int | None = None
    """For a new application: a time in milliseconds, or OFFSET_END. None is the beginning."""

    def __post_init__(self) -> None:
        named = [("--input", self.input), ("--name", self.name)]
        for option, name in [*named, *(("--labels", topic) for topic in self.labels)]:
            if not _LEGAL_NAME.fullmatch(name):
                raise UserError(
                    f"{option} {name!r} cannot name a topic. Use letters, digits, '.', '_' and '-'."
                )
        for topic in {self.input, *self.labels} & {*self.written, self.history}:
            raise UserError(f"{topic} would be both input and output. Choose another --name.")
        if self.input in self.labels:
            raise UserError("Labels on the input topic need only --shared, not --labels.")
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
    def pending(self) -> str:
        return f"{self.name}.pending"

    @property
    def examples(self) -> str:
        return f"{self.name}.examples"

    @property
    def history(self) -> str:
        return f"{self.name}.history"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.join.topics if self.join else ()

    @property
    def stores(self) -> Path:
        """The folder of this application's joins."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        return ((self.join and self.join.state_dir) or cache / "ranlsh") / f"{self.name}.joins"

    @property
    def written(self) -> list[str]:
        """The topics that transactions write to."""
        requests = [self.requests] if self.records.ask else []
        shared = [self.pending, self.examples] if self.join else []
        return [self.predictions, self.rejected, *requests, self.state, *shared]

    @property
    def holding_the_model(self) -> list[str]:
        return [self.state, *([self.examples, self.history] if self.join else [])]

    @property
    def chunk_sizes(self) -> dict[str, int]:
        """By each topic that tasks read, in the order in which a step reads them."""
        sizes = {self.input: min(self.chunk_size, self.records.max_chunk or self.chunk_size)}
        sizes |= dict.fromkeys(self.labels, self.chunk_size)
        return sizes | ({self.pending: _PENDING_AT_ONCE} if self.join else {})

    def place(self, task: Log) -> Place:
        if task.topic == self.input:
            return input_place(task.partition)
        partition = task.partition if task.topic == self.pending else 0
        return Place(partition, f"{task.topic}/{task.partition}")

    def transactional_id(self, task: Log) -> str:
        return f"{self.name}.{self.place(task).task}"

    def title(self, task: Log) -> str:
        """What the log calls it."""
        topic = "" if task.topic == self.input else f"{task.topic} "
        return f"{topic}partition {task.partition}"


def state_topic(name: str) -> str:
    return f"{name}.state"
