"""The task that serves one partition of an input."""

import logging
from bisect import bisect_right

from ranlsh_worker.join.disk import DiskEstimate
from ranlsh_worker.join.source_task import SourceProcessor
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import Note, Progress
from ranlsh_worker.learning.commands import forgotten, installed
from ranlsh_worker.migrate.partitions import FormerPartition
from ranlsh_worker.runtime.context import TaskContext
from ranlsh_worker.runtime.outbox import Outbox
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.task import Task
from ranlsh_worker.serde.formats.codecs import codec_for, output_codec
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving.answers import BatchAnswers
from ranlsh_worker.serving.pacing import Pacer
from ranlsh_worker.serving.profile_store import ProfileStore
from ranlsh_worker.serving.server import Passage, Server

log = logging.getLogger(__name__)


class ServeProcessor(SourceProcessor):
    """As the only task that writes examples, it learns each label before the next record."""

    def __init__(
        self, context: TaskContext, stored: StoredTask, former: FormerPartition | None
    ) -> None:
        super().__init__(context, stored)
        settings, (topic, number) = context.settings, stored.log
        self._entities = context.entities and context.entities.outlet(stored)
        tables = context.entities.follower.tables if context.entities else None
        self._server = Server(
            settings.records, settings.join, context.routing, number, topic, tables
        )
        self._profiles = ProfileStore(settings, stored.state)
        self._server.watch.profile = self._profiles.load(former.profile if former else None)
        self._former = former
        self._examples = Log(settings.examples, 0)
        self._examples_end = stored.written[self._examples].stop
        """The model must have read this far, to have learned all that this task has written."""
        self._has_unlearned = bool(stored.missing_outputs.records)
        """The outbox holds examples that the model has yet to read."""
        self._learned_ahead = 0
        """And so many that it has learned already."""
        self._has_learned_ahead = False
        self._peeker = RecordReader(settings.records, warns=False)
        self._peeked: tuple[int, list[int]] = (-1, [])
        self._disk = DiskEstimate()

        served, *waits_until = (stored.progress and stored.progress.note) or (0, "")
        self._pacer = Pacer(settings.join, context.joins, int(served))
        if waits_until != [""]:  # an earlier release did not say whether any record waits
            until = int(waits_until[0]) if waits_until else context.clock.now() + settings.join.wait
            context.routing.expect_labels_until(until)
        self._waits_until = context.routing.waits_until

    def quota(self, chunk: Chunk, lag: int) -> int:
        context, wanted = self._context, len(chunk.offsets)
        if not context.replica.is_sound or (self._entities and not self._entities.is_caught_up):
            allowed = 0
        elif self._learns_at_once():
            allowed = wanted if self._is_learned() and not context.ends.is_counting else 0
        else:
            partitions, now = context.input_partitions, context.clock.now()
            allowed = self._pacer.allowance(
                wanted, lag, partitions, now, lambda time: self._due_by(chunk, time)
            )
        if allowed < wanted:
            context.held_at = context.clock.now()
        return allowed

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        context, server, replica = self._context, self._server, self._context.replica
        passage = server.read(chunk, replica.model, context.clock.now())
        if not passage.is_joined:
            forgotten(replica.current.commands).unlabel(passage.records)
        at_once = not passage.is_joined and self._learns_at_once() and self._is_learned()
        predict = server.predict_learn if at_once else server.predict
        answers = server.answer(passage, replica.model, None if at_once else replica.point, predict)
        self._out.address(chunk, passage.outcome, outbox)
        if self._entities and passage.enriched:
            offsets = [chunk.offsets[row] for row in passage.records.rows]
            self._entities.served(passage.enriched, offsets, outbox)
        if passage.is_joined:
            self._to_the_join(passage, answers, outbox)
        else:
            self._to_the_examples(passage, answers, at_once, outbox)
        time = min(passage.times[-4:]) if passage.times else next(iter(chunk.timestamps))
        self._pacer.saw(len(chunk.values), time)
        self._waits_until = context.routing.waits_until

    def replay(self, chunk: Chunk) -> None:
        if self._former:
            self._former.replay(chunk)
        self._context.metrics.replayed.inc(len(chunk.offsets))

    def resume(self, outbox: Outbox) -> None:
        if self._former:
            self._inherit(self._former, outbox)
        self._former, self._waits_until = None, self._context.routing.waits_until

    def punctuate(self, task: Task) -> None:
        if not task.replaying:
            commands = self._context.replica.current.commands
            self._profiles.save_if_due(self._server.watch, commands, task.outbox)
            if task.lag == 0:
                self._pacer.caught_up(self._context.clock.now())
        super().punctuate(task)

    def note(self) -> Note:
        return self._pacer.served, "" if self._waits_until is None else self._waits_until

    def committed(self, progress: Progress) -> None:
        super().committed(progress)
        self._pacer.committed(progress.outputs)
        if self._entities:
            self._entities.committed()
        if self._learned_ahead:
            written = [each for each in progress.outputs if each.topic == self._examples.topic]
            self._context.replica.written(written, self._learned_ahead)
        elif self._has_unlearned:
            self._examples_end = progress.end_of_outputs(self._examples.topic)
        self._learned_ahead, self._has_unlearned = 0, False

    def report(self) -> None:
        metrics, number = self._context.metrics, self._log.partition
        if self._log.topic == self._context.settings.input:
            metrics.describe(number, self._server.watch, self._context.replica.model)

    def close(self) -> None:
        if self._has_learned_ahead:  # even a commit may turn out to have lost its marker
            self._context.replica.discard()
        if self._entities:
            self._entities.close()
        super().close()

    def _inherit(self, former: FormerPartition, outbox: Outbox) -> None:
        """What an earlier release kept for this partition moves with this task's first commit."""
        settings, kept = self._context.settings, dict(former.only_the_model())
        outbox.add(Records(Log(settings.state, self._log.partition), [*kept], [*kept.values()]))
        outbox.add(Records(self._examples, *former.examples))
        self._has_unlearned |= bool(former.examples.values)
        if self._joins and (waiting := former.waiting(self._context.clock.now())):
            self._send(waiting, (), outbox)
            latest = max(max(message.times) for message in waiting)
            self._context.routing.expect_labels_until(latest + settings.join.wait)

    def _learns_at_once(self) -> bool:
        """An example must give back the very record that was learned, so it keeps its format."""
        context, records = self._context, self._context.settings.records
        return (
            context.input_partitions == 1
            and self._log.partition == 0
            and records.learn
            and context.routing.is_straight
            and context.replica.may_learn_ahead
            and installed(context.replica.current.commands).takes_whole(records)
            and codec_for(records.format) is output_codec(records)
        )

    def _is_learned(self) -> bool:
        return not self._has_unlearned and self._context.replica.offset >= self._examples_end

    def _to_the_examples(
        self, passage: Passage, answers: BatchAnswers, is_learned: bool, outbox: Outbox
    ) -> None:
        replica = self._context.replica
        self._clock.saw(passage.times, passage.now)
        if not self._server.settings.learn:
            self._server.score(passage, answers)
            return
        delay = None if is_learned else replica.expected_version - replica.model.version
        keys, values = self._server.examples(passage, answers, delay)
        outbox.add(Records(self._examples, keys, values))
        if is_learned and values:
            self._learned_ahead += len(values)
            self._has_learned_ahead = True
            replica.learned_ahead(len(values), passage.outcome)
        elif values:
            self._has_unlearned = True
            replica.expect(len(values))

    def _to_the_join(self, passage: Passage, answers: BatchAnswers, outbox: Outbox) -> None:
        context = self._context
        spared = forgotten(context.replica.current.commands).spared(passage.records)
        records = self._server.pending(passage, answers, spared)
        size = self._send([records, passage.labels], passage.times, outbox)
        if not context.has_told_disk:
            self._disk.add(records, size)
            if self._disk.is_settled:
                context.has_told_disk = True
                log.info("%s", self._disk.in_words(context.settings.join, context.input_partitions))

    def _due_by(self, chunk: Chunk, time: int) -> int:
        """A chunk is served from its start on, so its times are read only once."""
        last, times = self._peeked
        if last != chunk.offsets[-1]:
            batch, _ = self._peeker.read(chunk)
            times = sorted(filter(None, self._server.intake.stated_times(chunk, batch)))
            self._peeked = chunk.offsets[-1], times
        return max(len(chunk.offsets) - (len(times) - bisect_right(times, time)), 0)
