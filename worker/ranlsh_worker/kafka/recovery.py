"""Taking a partition over: the one path after a start, a rebalance or any failed transaction."""

import logging
import threading
import time
from typing import NamedTuple

from confluent_kafka.admin import AdminClient

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.cluster import Cluster
from ranlsh_worker.kafka.offsets import Log, extents, group_offset
from ranlsh_worker.kafka.settings import WorkerSettings, state_topic
from ranlsh_worker.kafka.state import Checkpoint, Head, StateLog
from ranlsh_worker.kafka.statereader import read_state
from ranlsh_worker.kafka.topics import Layout, Topics, partition_count
from ranlsh_worker.kafka.writer import GroupMetadata, Writer
from ranlsh_worker.metrics import Metrics

log = logging.getLogger(__name__)

_LAYOUT_SECONDS = 1.0


class Seized(NamedTuple):
    """A partition that nobody else can write, and what was last committed for it."""

    layout: Layout
    writer: Writer
    state: StateLog
    done: int | None
    """Input before this offset has its output. None where nothing records any progress."""
    held: range
    """The offsets that the input still holds."""
    has_output: bool


class Recovered(NamedTuple):
    layout: Layout
    writer: Writer
    head: Head
    checkpoint: Checkpoint
    """Input from its offset up to the head's is to be replayed."""


class Recovery:
    """Safe to use from several threads. Making one checks and creates the topics."""

    def __init__(self, settings: WorkerSettings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self.admin = settings.cluster.connect()
        self._topics = Topics(self.admin, settings)
        self._preparing = threading.Lock()
        self._check_input(known_input(settings.cluster, self.admin, settings.name))
        self._layout = self._topics.prepare()
        self._prepared_at = time.monotonic()

    def seize(self, number: int, group: GroupMetadata) -> Seized:
        """Fence first and read after, so that what is read is final."""
        settings = self._settings
        layout = self._layout_for(number)
        writer = Writer(settings, number, group)
        source = (settings.input, number)
        own = [
            (topic, number)
            for topic in (settings.state, settings.predictions, settings.rejected)
            if layout.partitions[topic] >= layout.partitions[settings.input]
        ]
        held = extents(settings.cluster, settings.name, [source, *own], "read_uncommitted")
        self._abort_if_hanging(number, writer, {where: held[where] for where in own})
        state = read_state(settings.cluster, settings.name, number, held[own[0]].stop)
        head = state.head()
        self._check_input(head.input if head else None)
        has_output = held.get((settings.predictions, number), range(0)).stop > 0
        return Seized(layout, writer, state, self._progress(number, head), held[source], has_output)

    def recover(self, number: int, group: GroupMetadata) -> Recovered:
        seized = self.seize(number, group)
        checkpoint = self._usable_checkpoint(number, seized)
        fresh_start = self._fresh_start(number, seized)
        done = (seized.done or 0) if fresh_start is None else fresh_start
        if checkpoint is None:
            # Until the first checkpoint, the head stays where the model began.
            first = seized.state.head()
            began = first.offset if first and fresh_start is None else done
            log.info("partition %d starts with a new model at offset %d", number, began)
            checkpoint = Checkpoint(0, began, time.time(), b"")
        elif fresh_start is not None:
            checkpoint = checkpoint.successor(done, checkpoint.data)
        head = Head(self._settings.input, seized.layout.input_id, done, checkpoint.generation)
        if fresh_start is not None:
            with seized.writer.transaction(head):  # from here on, a new loss can be noticed
                if checkpoint.data:
                    seized.writer.save(checkpoint)
        start = self._replay_start(number, min(checkpoint.offset, done), seized.held)
        return Recovered(seized.layout, seized.writer, head, checkpoint._replace(offset=start))

    def _abort_if_hanging(self, number: int, writer: Writer, own: dict[Log, range]) -> None:
        """Fencing ends the former owner's transaction, unless a broker has lost the marker.

        Kafka 4 does that for a partition without a leader (KAFKA-20734). Readers would wait
        for good, or the next commit would publish the old transaction's records with its own.
        """
        settings = self._settings
        settled = extents(settings.cluster, settings.name, own, "read_committed")
        if hanging := [where for where in own if settled[where].stop < own[where].stop]:
            topics = ", ".join(topic for topic, _ in hanging)
            log.warning("partition %d: aborting a transaction left open on %s", number, topics)
            writer.abort_on(hanging)

    def _layout_for(self, number: int) -> Layout:
        """Partitions that are restored together share one look at the topics."""
        with self._preparing:
            is_new = number >= self._layout.partitions[self._settings.input]
            if is_new or time.monotonic() - self._prepared_at > _LAYOUT_SECONDS:
                self._layout = self._topics.prepare()
                self._prepared_at = time.monotonic()
            return self._layout

    def _check_input(self, known: str | None) -> None:
        settings = self._settings
        if known not in (None, settings.input):
            raise UserError(
                f"The state topic {settings.state} belongs to the input {known}, not to "
                f"{settings.input}. Choose another --name."
            )

    def _progress(self, number: int, head: Head | None) -> int | None:
        """Both records of progress are written together. Trusting the later repeats nothing."""
        settings = self._settings
        committed = group_offset(settings.cluster, settings.name, (settings.input, number))
        if head is None or committed is None:
            return head.offset if head else committed
        if head.offset != committed:
            log.warning(
                "partition %d: the group's offset is %d but the state topic's is %d; "
                "predictions go on from the later",
                *(number, committed, head.offset),
            )
        return max(committed, head.offset)

    def _usable_checkpoint(self, number: int, seized: Seized) -> Checkpoint | None:
        """None only for a partition that has never had one."""
        head, checkpoint = seized.state.head(), seized.state.checkpoint()
        if checkpoint and seized.done is not None:
            if head and head.generation > checkpoint.generation:
                self._metrics.damaged_checkpoints.inc()
                log.warning(
                    "partition %d: the newest checkpoint is damaged; falling back to the one "
                    "before, at offset %d",
                    *(number, checkpoint.offset),
                )
            return checkpoint
        has_past = seized.done is not None or seized.state.values or seized.has_output
        if head.generation if head else has_past:
            raise UserError(
                f"The state topic {self._settings.state} has lost the state of partition {number}"
                ": there has been progress, but no checkpoint is intact. Install a model with "
                "`ranlsh checkpoint import`, or start afresh under another --name, "
                "as a follower must."
            )
        return None

    def _fresh_start(self, number: int, seized: Seized) -> int | None:
        """Where to begin if there is no progress, or if the input no longer holds that place."""
        source, head, done = self._settings.input, seized.state.head(), seized.done
        held = seized.held
        if done is None:
            return held.start
        if head and len({head.input_id, seized.layout.input_id} - {""}) > 1:
            self._accept_loss(f"The topic {source} was deleted and made anew since the last run")
            return held.start
        if done > held.stop:
            self._accept_loss(f"Partition {number} of {source} was cut short of offset {done}")
            return held.stop
        if done < held.start:
            self._accept_loss(
                f"Offsets {done} to {held.start - 1} of {source} partition {number} expired before "
                "they were processed"
            )
            return held.start
        return None

    def _replay_start(self, number: int, start: int, held: range) -> int:
        if start < held.start:
            self._metrics.replay_gaps.inc()
            log.warning(
                "partition %d: offsets %d to %d have expired and cannot be replayed; going on "
                "from the checkpoint without what they taught",
                *(number, start, held.start - 1),
            )
        return max(start, held.start)

    def _accept_loss(self, what: str) -> None:
        if not self._settings.skip_expired:
            raise UserError(f"{what}. Pass --skip-expired to go on with the records that remain.")
        log.warning("%s; going on with the records that remain", what)


def known_input(cluster: Cluster, admin: AdminClient, name: str) -> str | None:
    """The input that the application's state topic belongs to, if it has one yet."""
    if not partition_count(admin, state_topic(name)):
        return None
    head = read_state(cluster, name, 0).head()
    return head.input if head else None
