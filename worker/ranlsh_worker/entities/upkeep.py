"""A worker's tables: following the log, taking snapshots, and reporting."""

import threading

from ranlsh_worker.entities.follower import EntityFollower
from ranlsh_worker.entities.metrics import EntityMetrics
from ranlsh_worker.entities.options import new_tables
from ranlsh_worker.entities.outlet import EntityOutlet
from ranlsh_worker.entities.snapshot_writer import SnapshotWriter
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings


class WorkerEntities:
    def __init__(
        self,
        settings: WorkerSettings,
        retention: Retention,
        metrics: EntityMetrics,
        stopping: threading.Event,
    ) -> None:
        self._settings, self._metrics = settings, metrics
        empty = new_tables(settings.records, settings.join)
        self.follower = EntityFollower(settings, empty, stopping)
        self._snapshots = SnapshotWriter(settings, self.follower, retention)

    def outlet(self, stored: StoredTask) -> EntityOutlet:
        return EntityOutlet(self._settings, self.follower, stored)

    def end_step(self, is_writer: bool) -> None:
        self._metrics.snapshots += self._snapshots.save_if_due(is_writer)
        self._metrics.look(self.follower)

    def close(self) -> None:
        self._snapshots.close()
        self.follower.close()
