"""The worker's task for one partition of NAME.http. Its records have had their answers."""

from collections.abc import Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np

from ranlsh import class_name
from ranlsh_worker.entities.topic import EVENTS, encode_events, log_of
from ranlsh_worker.entities.traces import traces_of
from ranlsh_worker.http.messages import Posted, activities_of, batch_of, reached_key, read_posted
from ranlsh_worker.http.republisher import Republished, Republisher
from ranlsh_worker.join.pending import PendingLabels, keys_of
from ranlsh_worker.join.source_task import SourceProcessor
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import Note, Progress
from ranlsh_worker.learning.commands import forgotten
from ranlsh_worker.runtime.context import TaskContext
from ranlsh_worker.runtime.outbox import Outbox
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.task import Task
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.features import without
from ranlsh_worker.serving import handoff
from ranlsh_worker.serving.checks import Checks, to_bytes
from ranlsh_worker.serving.intake import encoded_labels
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.serving.profile import FieldWatch
from ranlsh_worker.serving.profile_store import ProfileStore
from ranlsh_worker.settings import is_added

_QUIET_MS = 10_000


class PostedProcessor(SourceProcessor):
    """Every record goes through the join, where one that was sent twice makes one example."""

    def __init__(self, context: TaskContext, stored: StoredTask) -> None:
        super().__init__(context, stored)
        settings = context.settings
        self._settings, self._republisher = settings, Republisher(settings, stored.log.partition)
        self._profiles = ProfileStore(settings, stored.state)
        self._watch = FieldWatch(self._profiles.load(None))
        self._done, self._record_at = stored.done or 0, 0
        self._waits_until = int(((stored.progress and stored.progress.note) or (0,))[0])
        if self._waits_until:
            context.routing.expect_labels_until(self._waits_until)

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        posted, rejections = read_posted(chunk)
        outcome = Outcome(len(chunk.values), rejections)
        if records := {row: each for row, each in posted.items() if each.answer}:
            batch = batch_of(records)
            answers = self._republisher.publish(records, chunk.offsets, outcome)
            kept = self._kept(batch)
            self._look_at(batch, kept, answers)
            sources = [] if self._joins else self._label_at_once(batch, kept)
            self._to_the_entities(batch, records, chunk.offsets[-1], outbox)
            if self._joins:
                self._to_the_join(batch, kept, answers, records, outbox)
            else:
                self._to_the_examples(batch, answers, sources, outcome, outbox)
        if labels := {row: each for row, each in posted.items() if not each.answer}:
            self._route_labels(batch_of(labels), outcome, outbox)
        self._out.address(chunk, outcome, outbox)

    def punctuate(self, task: Task) -> None:
        self._profiles.save_if_due(self._watch, self._context.replica.current.commands, task.outbox)
        horizon = self._context.clock.now() - round(1000 * self._settings.history_seconds)
        self._context.retention.expire(self._log, self._done, horizon)
        super().punctuate(task)

    def note(self) -> Note:
        return (self._waits_until,)

    def committed(self, progress: Progress) -> None:
        super().committed(progress)
        self._done = progress.offset

    def report(self) -> None:
        if self._log.topic == self._settings.input:
            context = self._context
            context.metrics.describe(self._log.partition, self._watch, context.replica.model)

    def _kept(self, batch: Batch) -> list[bool]:
        """Those whose ids are not forgotten. Their server may not have heard of that yet."""
        spared = forgotten(self._context.replica.current.commands).spared(batch) or repeat(True)
        return [ok and bool(features) for ok, features in zip(spared, batch.features, strict=False)]

    def _look_at(self, batch: Batch, kept: list[bool], answers: Republished) -> None:
        """The health of the fields is told for the first input."""
        if self._log.topic == self._settings.input:
            features: list[Any] = batch.features
            names = {name for each in features if isinstance(each, dict) for name in each}
            if added := set(filter(is_added, names)):
                features = [without(each, added.__contains__) for each in features]
            versions = np.maximum.accumulate(answers.versions)
            self._watch.see(batch.ids, features, kept, versions, int(versions[-1]))

    def _to_the_entities(
        self, batch: Batch, records: dict[int, Posted], last_offset: int, outbox: Outbox
    ) -> None:
        """A label that goes through no join counts from here."""
        rows = [each.activity for each in records.values() if each.activity]
        if not (rows and self._settings.has_entities):
            return
        has_row = [each.activity is not None for each in records.values()]
        truths, traces, values = list(compress(batch.truths, has_row)), list[bytes](), []
        for activity in activities_of(rows):
            values += [value for _, value in encode_events(activity)]
            if not self._joins:
                outcomes = activity.outcomes(truths[len(traces) : len(traces) + len(activity)])
                values += [value for _, value in encode_events(outcomes)] if outcomes else []
            traces += traces_of(activity)
        each_trace = iter(traces)
        batch.traces = [next(each_trace) if has else b"" for has in has_row]
        keys = [*[None] * (len(values) - 1), reached_key(self._log.partition, last_offset)]
        outbox.add(Records(log_of(self._settings, EVENTS), keys, values))

    def _to_the_join(
        self,
        batch: Batch,
        kept: list[bool],
        answers: Republished,
        records: dict[int, Posted],
        outbox: Outbox,
    ) -> None:
        self._record_at = now = self._context.clock.now()
        pending = handoff.unserved(self._settings.records, batch.where(kept), now)
        pending.outputs = list(compress(answers.outputs, kept))
        pending.classes = list(compress(answers.classes, kept))
        pending.stated = to_bytes(answers.stated[kept])
        pending.versions = list(compress(answers.versions, kept))
        other = {each.selection for each in records.values()} - {pending.selection}
        pending.selection = min(other, default=pending.selection)  # so that the join narrows them
        self._send([pending], batch.times, outbox)
        self._waits_until = max(self._waits_until, max(batch.times) + self._settings.join.wait)
        self._context.routing.expect_labels_until(self._waits_until)

    def _route_labels(self, labels: Batch, outcome: Outcome, outbox: Outbox) -> None:
        """They are dated by the clock, which says nothing of records that have their own times."""
        if not self._joins:
            outcome.label_events["unmatched"] += len(labels)
            return
        now, is_timed = self._context.clock.now(), not self._settings.records.time_field
        keys = keys_of(labels.ids, self._settings.records.exact_ids)
        pending = PendingLabels(now, is_timed, keys, labels.times, encoded_labels(labels))
        times: Sequence[int] = labels.times if is_timed or now > self._record_at + _QUIET_MS else ()
        self._send([pending], times, outbox)

    def _label_at_once(self, batch: Batch, kept: list[bool]) -> list[str]:
        """Without a wait, the default is given now. Returns the labels' sources."""
        sources = ["inline" if truth else "default" for truth in batch.truths]
        default = self._settings.join.default_label
        rows = zip(batch.labels, batch.truths, kept, strict=True)
        batch.labels = [(label if truth else default) if ok else None for label, truth, ok in rows]
        batch.truths = list(map(class_name, batch.labels))
        return sources

    def _to_the_examples(
        self,
        batch: Batch,
        answers: Republished,
        sources: list[str],
        outcome: Outcome,
        outbox: Outbox,
    ) -> None:
        settings, replica = self._settings, self._context.replica
        keep = list(map(bool, batch.truths))
        batch, classes = batch.where(keep), list(compress(answers.classes, keep))
        weights = np.array(batch.weights) if batch.weights else None
        truths = list(filter(None, batch.truths))
        outcome.checks = Checks(truths, classes, answers.stated[keep], weights)
        if batch and settings.records.learn:
            sources, outputs = list(compress(sources, keep)), list(compress(answers.outputs, keep))
            delay = max(replica.expected_version - answers.versions[0], 0)
            keys, values = handoff.examples(settings.records, batch, sources, outputs, delay)
            outbox.add(Records(Log(settings.examples, 0), keys, values))
            outcome.sources.update(sources)
            replica.expect(len(values))
