"""The task that joins one partition of NAME.pending."""

import logging

from ranlsh_worker.join.join import Join
from ranlsh_worker.join.outages import Outage
from ranlsh_worker.join.pending import MOST_ROWS, Resume, WatermarkBatch, decode
from ranlsh_worker.join.sampling import sampler_for
from ranlsh_worker.join.state import JoinState
from ranlsh_worker.join.store import JoinStore
from ranlsh_worker.join.watermarks import Watermarks
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import Note, Progress
from ranlsh_worker.runtime.context import TaskContext
from ranlsh_worker.runtime.outbox import Outbox
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.start import Start
from ranlsh_worker.runtime.task import Processor, Task
from ranlsh_worker.serde.input.batch import Chunk

log = logging.getLogger(__name__)

_ROWS_IN_A_STEP = 32_000
"""How many waits may end at once, over all joins."""


class JoinProcessor(Processor):
    """It has no store until its first record comes."""

    def __init__(self, context: TaskContext, stored: StoredTask, start: Start) -> None:
        settings = context.settings
        self._context, self._log = context, stored.log
        self._log_id = stored.layout.ids[settings.pending]
        self._joins = stored.layout.partitions[settings.pending]
        self._rows = max(_ROWS_IN_A_STEP // self._joins, MOST_ROWS)
        self._offset = start.progress.offset
        """Up to which its work is committed."""
        self._state = self._stored_state(stored, start)
        self._watermarks = Watermarks([*settings.inputs, *settings.labels])
        self._join: Join | None = None
        self._told: Outage | None = None
        self._entities = context.entities and context.entities.outlet(stored)
        self._is_dirty = self._is_reported = False
        if self._state.forgotten < self._offset:
            # A replay gives the store back. What it does to the state has been counted before.
            self._join = self._new_join(self._open(), JoinState.from_note(self._state.note()))

    @property
    def replay_from(self) -> int:
        return self._join.store.position if self._join else self._offset

    def replay(self, chunk: Chunk) -> None:
        self._meet(chunk)
        if join := self._join:
            join.output.clear()
            with join.store.explained():
                join.store.save(chunk.offsets[-1] + 1)
        self._context.metrics.replayed.inc(len(chunk.offsets))

    def resume(self, outbox: Outbox) -> None:
        self._watermarks = Watermarks(self._watermarks.topics)
        self._join = self._join and self._new_join(self._join.store, self._state)
        self._is_dirty = True

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        self._meet(chunk)
        self._is_dirty = True

    def punctuate(self, task: Task) -> None:
        if task.replaying or not (join := self._join) or not self._is_dirty:
            return
        if task.has_room:
            with join.store.explained():
                watermark, unreadable = self._watermarks.current, self._watermarks.unreadable
                self._is_dirty = join.advance(watermark, task.position, self._rows, unreadable)
            self._tell(join.outage)
        if join.output:
            self._send(join, task.outbox)

    def note(self) -> Note:
        return self._state.note()

    def committed(self, progress: Progress) -> None:
        self._offset = progress.offset
        if join := self._join:
            with join.store.explained():
                join.store.save(progress.offset)
        self._context.retention.trim(self._log, self._state.forgotten)

    def report(self) -> None:
        state, join, clock = self._state, self._join, self._context.clock
        self._is_reported = True
        self._context.metrics.learning.describe_join(
            self._log.partition,
            waiting=max(state.waiting, 0),
            size=join.store.size if join else 0,
            is_held=bool(join and join.outage),
            watermark=lambda: min(state.deadline, clock.now()) / 1000,
        )

    def close(self) -> None:
        if self._is_reported:
            self._context.metrics.learning.forget_join(self._log.partition)
        if self._join:
            self._join.store.close()

    def _meet(self, chunk: Chunk) -> None:
        join = self._join = self._join or self._new_join(self._open(), self._state)
        with join.store.explained():
            for offset, value in zip(chunk.offsets, chunk.values, strict=True):
                message = decode(value)
                if isinstance(message, WatermarkBatch):
                    self._watermarks.take(message.watermarks)
                elif isinstance(message, Resume):
                    join.resume(self._watermarks.unreadable)
                else:
                    join.meet(offset, value or b"", message)

    def _send(self, join: Join, outbox: Outbox) -> None:
        settings, replica = self._context.settings, self._context.replica
        keys, examples, outcome = join.output.take(replica.expected_version)
        outbox.outcomes.append(outcome)
        if self._entities:  # a model that does not learn needs a fresh past all the same
            self._entities.labelled(outcome.traced, outbox)
        if settings.records.learn:
            outbox.add(Records(Log(settings.examples, 0), keys, examples))
            replica.expect(len(examples))
        else:
            outcome.sources.clear()

    def _tell(self, outage: Outage | None) -> None:
        settings = self._context.settings
        if outage and not self._told:
            log.warning(
                "%s holds its default labels back, because %s. They go on when labels come, or "
                "after `ranlsh resume --name %s`",
                *(settings.title(self._log), outage.cause, settings.name),
            )
        elif self._told and not outage:
            log.info("%s gives default labels again", settings.title(self._log))
        self._told = outage

    def _open(self) -> JoinStore:
        folder = self._context.settings.stores / str(self._log.partition)
        return JoinStore(folder, self._log_id, range(self._state.forgotten, self._offset + 1))

    def _new_join(self, store: JoinStore, state: JoinState) -> Join:
        sampler = sampler_for(self._context.replica.model, self._joins)
        return Join(store, self._context.settings.join, state, self._offset, sampler)

    def _stored_state(self, stored: StoredTask, start: Start) -> JoinState:
        offset, first = start.progress.offset, stored.held.start
        if start.is_new or not start.progress.note:
            return JoinState(released=offset * MOST_ROWS, forgotten=offset, settled=offset)
        state = JoinState.from_note(start.progress.note)
        if state.forgotten < first:
            self._context.metrics.replay_gaps.inc()
            log.warning(
                "%s: offsets %d to %d have expired, and labels will not find their records",
                *(self._context.settings.title(self._log), state.forgotten, first - 1),
            )
            state.released, state.forgotten = max(state.released, first * MOST_ROWS), first
        return state
