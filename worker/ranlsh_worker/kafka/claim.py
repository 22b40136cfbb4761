"""A partition while this worker owns it: its model, its place in the input, its unsent outputs."""

import random
import time
from bisect import bisect_left
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import Message

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.parcels import Addresser, Parcel
from ranlsh_worker.kafka.recovery import Recovered
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.state import Checkpoint
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.processing.outcome import Outcome
from ranlsh_worker.processing.partition import Partition
from ranlsh_worker.serde.batch import Chunk
from ranlsh_worker.state.snapshot import saved_settings

_REPLAY_SECONDS = 2.0
"""A busy partition is checkpointed early, so that a replay takes about this long at most."""
_WORK_PER_CHECKPOINT = 10
"""But not before it has worked this many times as long as its last checkpoint took."""


class _Unsent(NamedTuple):
    closed_at: float
    parcels: list[Parcel]
    outcome: Outcome


class Claim:
    """After any exception but `Pause` and `Outdated`, the model is ahead of the log: drop it."""

    def __init__(
        self,
        number: int,
        recovered: Recovered,
        settings: WorkerSettings,
        metrics: Metrics,
        forward_to: str | None,
    ) -> None:
        self.number = number
        self.position = recovered.checkpoint.offset
        """The next input offset to process."""
        self._settings = settings
        self._metrics = metrics
        layout, self._writer, self._head, checkpoint = recovered
        self._addresser = Addresser(settings, layout, number, forward_to)
        self._unsent: list[_Unsent] = []
        self.partition = self._load(checkpoint)
        self._note_checkpoint(checkpoint, 0)
        # The release or the settings may be new, and a later replay must not span the change.
        self._checkpoint_at = 0.0

    @property
    def replaying(self) -> bool:
        return self.position < self._head.offset

    @property
    def unsaved(self) -> int:
        """How many offsets a restore would have to replay."""
        return self.position - self._checkpoint.offset

    def process(self, messages: list[Any], closed_at: float) -> None:
        """Run a chunk through the model. What already has its output is only replayed."""
        if self.replaying:
            known = bisect_left(messages, self._head.offset, key=lambda message: message.offset())
            if known:
                self._run(messages[:known])
                self._metrics.replayed.inc(known)
            if not (messages := messages[known:]):
                return
            self.advance(self._head.offset)
        outcome = self._run(messages)
        parcels = list(self._addresser.parcels(messages, outcome))
        self._unsent.append(_Unsent(closed_at, parcels, outcome))

    def advance(self, offset: int) -> None:
        """Note that no record before `offset` is left: markers and aborted records are not."""
        was_replaying = self.replaying
        self.position = max(self.position, offset)
        settings = self._settings.partition
        if was_replaying and not self.replaying and self.partition.settings != settings:
            replayed = self.partition
            self.partition = Partition.from_bytes(self.number, settings, replayed.to_bytes())
            self.partition.model = replayed.model

    def has_news(self, final: bool) -> bool:
        return self.position > self._head.offset or self._checkpoint_is_due(final)

    def commit(self, final: bool) -> None:
        """Publish the outputs, the progress and, when due, a checkpoint: all or nothing."""
        started = time.monotonic()
        checkpoint = None
        head = msgspec.structs.replace(self._head, offset=self.position)
        if self._checkpoint_is_due(final):
            checkpoint = self._checkpoint.successor(self.position, self.partition.to_bytes())
            head = msgspec.structs.replace(head, generation=checkpoint.generation)
        with self._writer.transaction(head):
            if checkpoint:
                self._writer.save(checkpoint)
            saved = time.monotonic()
            for unsent in self._unsent:
                for topic, partition, keys, values, headers in unsent.parcels:
                    self._writer.send(topic, partition, zip(keys, values, strict=True), headers)
            published = time.monotonic()
        self._head = head
        self._count({"publish": published - saved, "commit": time.monotonic() - published})
        if checkpoint:
            self._metrics.checkpoints.inc()
            self._metrics.stage_duration.labels("checkpoint").observe(saved - started)
            self._note_checkpoint(checkpoint, saved - started)

    def _load(self, checkpoint: Checkpoint) -> Partition:
        """A replay runs under the settings that the records first met."""
        settings, data = self._settings.partition, checkpoint.data
        if not data:
            return Partition(self.number, settings)
        try:
            partition = Partition.from_bytes(self.number, settings, data)
            if self.replaying:
                former = saved_settings(data, settings.schema_registry)
                former = replace(former, max_rejected=settings.max_rejected)
                if former != settings:
                    return Partition.from_bytes(self.number, former, data)
            return partition
        except ValueError as error:
            raise UserError(
                f"The checkpoint of partition {self.number} cannot be loaded: {error}. "
                "Install a model with `ranlsh checkpoint import`."
            ) from None

    def _run(self, messages: list[Any]) -> Outcome:
        offsets = list(map(Message.offset, messages))
        timestamps = map(itemgetter(1), map(Message.timestamp, messages))
        outcome = self.partition.process(
            Chunk(list(map(Message.value, messages)), offsets, timestamps)  # type: ignore[arg-type]
        )
        self._work_left -= sum(outcome.seconds.values())
        self.advance(messages[-1].offset() + 1)
        return outcome

    def _checkpoint_is_due(self, final: bool) -> bool:
        if self.replaying or not self.unsaved:
            return False
        return final or self._work_left <= 0 or time.monotonic() >= self._checkpoint_at

    def _note_checkpoint(self, checkpoint: Checkpoint, seconds: float) -> None:
        self._checkpoint = checkpoint._replace(data=b"")
        self._work_left = max(_REPLAY_SECONDS, _WORK_PER_CHECKPOINT * seconds)
        stagger = random.uniform(0.8, 1)  # so that a worker's partitions take turns
        self._checkpoint_at = time.monotonic() + stagger * self._settings.checkpoint_interval
        self._metrics.checkpoint_time.labels(self.number).set(checkpoint.timestamp)
        self._metrics.checkpoint_size.labels(self.number).set(len(checkpoint.data))

    def _count(self, seconds: dict[str, float]) -> None:
        for stage, spent in seconds.items():
            self._metrics.stage_duration.labels(stage).observe(spent)
        for unsent in self._unsent:
            self._metrics.count(unsent.outcome)
            self._metrics.chunk_duration.observe(time.monotonic() - unsent.closed_at)
        self._unsent.clear()
