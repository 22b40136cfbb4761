"""What a worker's tasks have in common."""

from dataclasses import dataclass

from ranlsh_worker.clock import Clock
from ranlsh_worker.entities.upkeep import WorkerEntities
from ranlsh_worker.join.progress import JoinProgress
from ranlsh_worker.join.watermark_sender import WatermarkSender
from ranlsh_worker.kafka.client.log_ends import LogEnds
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.learning.replica import Replica
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serving.routing import Routing

_HELD_MS = 500


@dataclass
class TaskContext:
    settings: WorkerSettings
    metrics: Metrics
    replica: Replica
    routing: Routing
    ends: LogEnds
    joins: JoinProgress
    watermarks: WatermarkSender
    retention: Retention
    entities: WorkerEntities | None = None
    held_at: int = 0
    """When a task's backlog last had to wait for the model."""
    has_told_disk: bool = False

    @property
    def clock(self) -> Clock:
        return self.settings.cluster.clock

    @property
    def is_held(self) -> bool:
        return self.clock.now() - self.held_at < _HELD_MS

    @property
    def input_partitions(self) -> int:
        return sum(self.ends.partitions[topic] for topic in self.settings.topics)
