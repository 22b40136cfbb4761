"""How a task's records and labels reach NAME.entities: in the task's own transaction."""

from collections.abc import Sequence
from secrets import token_bytes

from ranlsh_worker.entities.enricher import Enriched
from ranlsh_worker.entities.follower import EntityFollower
from ranlsh_worker.entities.served import encode_pasts
from ranlsh_worker.entities.topic import EVENTS, PASTS, Events, encode_events, log_of
from ranlsh_worker.entities.traces import TracedLabel, outcomes_of
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.runtime.outbox import Outbox
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings


class EntityOutlet:
    """For one task."""

    def __init__(
        self, settings: WorkerSettings, follower: EntityFollower, stored: StoredTask
    ) -> None:
        self._follower, self._source = follower, stored.log
        self._events, self._pasts = log_of(settings, EVENTS), log_of(settings, PASTS)
        self._former_end = stored.written[self._events].stop
        self._uncommitted: list[bytes] = []

    @property
    def is_caught_up(self) -> bool:
        """Whether the tables hold all that this task's former owner had served."""
        return self._follower.offset >= self._former_end

    def served(self, enriched: Enriched, offsets: Sequence[int], outbox: Outbox) -> None:
        for events in enriched.events:
            self._write(events, outbox)
        for key, value in encode_pasts(self._source, offsets, enriched.past):
            outbox.add(Records(self._pasts, [key], [value]))

    def labelled(self, labels: Sequence[TracedLabel], outbox: Outbox) -> None:
        """They count when the log brings them back, as their examples do."""
        for outcomes in outcomes_of(self._follower.base.kinds, labels):
            for _, value in encode_events(outcomes):
                outbox.add(Records(self._events, [None], [value]))

    def committed(self) -> None:
        self._uncommitted.clear()

    def close(self) -> None:
        self._follower.withdraw(self._uncommitted)

    def _write(self, events: Events, outbox: Outbox) -> None:
        for part, value in encode_events(events):
            self._uncommitted.append(key := token_bytes(8))
            self._follower.expect(key, part)
            outbox.add(Records(self._events, [key], [value]))
