"""What the worker would make of a sample of records."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import Any

from ranlsh import class_key, class_name
from ranlsh_worker.check.findings import Findings
from ranlsh_worker.entities.enricher import entity_values
from ranlsh_worker.entities.hints import EntityFinder, suggestion
from ranlsh_worker.join.disk import DiskEstimate
from ranlsh_worker.join.pending import scatter
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.learning.models import new_model
from ranlsh_worker.serde.input.batch import Chunk, Rejection, cut
from ranlsh_worker.serde.input.features import Features, for_model
from ranlsh_worker.serde.input.ids import id_text
from ranlsh_worker.serde.input.labels import quantities_in_place_of_classes
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serde.input.times import milliseconds
from ranlsh_worker.serving.hints import Hints
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.serving.server import Server
from ranlsh_worker.settings import RecordSettings

_CLASSES_SHOWN = 5
_ENOUGH_LABELS = 200
_CHUNK_MS = 100
"""A worker that keeps up gets about so much of a partition at a time."""


@dataclass
class Sample:
    settings: RecordSettings
    size: int = 0
    timed: list[bool] = field(default_factory=list)
    """For each usable record, whether its time field holds a time."""
    rejections: list[Rejection] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    features: list[Features] = field(default_factory=list)
    truths: list[str | None] = field(default_factory=list)
    """These three are of the records that would be predicted."""
    late: list[tuple[str, str]] = field(default_factory=list)
    """The id and the class of each label that came by itself."""


def read_sample(chunks: list[Chunk], settings: RecordSettings) -> Sample:
    sample, reader = Sample(settings), RecordReader(settings)
    hints, model = Hints("partition 0", replace(settings, learn=False)), new_model(settings)
    for chunk in chunks:
        batch, rejections = reader.read(chunk)
        if batch:
            hints.about_records(batch, reader.selection, model)
        sample.size += len(chunk.values)
        sample.rejections += rejections
        sample.timed += [milliseconds(time) is not None for time in batch.times]
        for record_id, features, truth in zip(batch.ids, batch.features, batch.truths, strict=True):
            if features is None:
                sample.late.append((id_text(record_id), str(truth)))
            else:
                sample.ids.append(None if record_id is None else id_text(record_id))
                sample.features.append(features)
                sample.truths.append(truth)
    reader.report_unseen_names()
    return sample


def read_fields(sample: Sample, late: dict[str, str], settings: RecordSettings) -> dict[str, str]:
    """Adds what the model refuses to the sample's rejections.

    A model takes its fields from labelled records. With few of those, all count as of one class.
    """
    truths = [
        truth or late.get(key or "") for key, truth in zip(sample.ids, sample.truths, strict=True)
    ]
    if sum(map(bool, truths)) < min(_ENOUGH_LABELS, len(truths)):
        truths = ["any"] * len(truths)
    model = new_model(settings)
    errors = model.predict_learn(for_model(sample.features), truths, strict=False).errors
    sample.rejections += [Rejection(0, error.reason, str(error)) for error in errors.values()]
    model.flush()
    return model.fields


def judge_disk(
    chunks: list[Chunk], settings: RecordSettings, join: JoinSettings, now: int
) -> str | None:
    """By the fullest chunk, for as many partitions as have records. None if nothing would wait.

    Records that come far apart take more room, since each is compressed by itself.
    """
    if not (chunks and join.wait):
        return None
    chunk, estimate = max(chunks, key=lambda each: len(each.values)), DiskEstimate()
    server = Server(replace(settings, max_rejected=1, learn=False), join, Routing(join))
    model, start = new_model(settings), 0
    for _, stamps in groupby(chunk.timestamps, lambda stamp: stamp // _CHUNK_MS):
        while together := list(islice(stamps, settings.max_chunk or None)):
            passage = server.read(cut(chunk, start, start := start + len(together)), model, now)
            if passage.is_joined:
                records = server.pending(passage, server.answer(passage, model, 0, server.predict))
                estimate.add(records, sum(len(value) for _, value in scatter(records, len(chunks))))
            if settings.max_chunk and estimate.is_settled:  # embedding the rest would take long
                return estimate.in_words(join, len(chunks))
    return estimate.in_words(join, len(chunks)) if estimate.has_records else None


def judge_format(topic: str, sample: Sample, findings: Findings) -> None:
    settings = sample.settings
    reasons = Counter(each.reason for each in sample.rejections)
    rejected = reasons.total() - reasons["tombstone"]
    findings.samples[topic] = {"records": sample.size, "rejected": dict(reasons)}
    if not sample.size:
        findings.add("warning", "format", f"{topic} is empty, so nothing is known of its records")
        return
    how = settings.format + (f" in {settings.envelope}'s envelope" if settings.envelope else "")
    if rejected <= settings.max_rejected * sample.size and rejected < sample.size:
        read = sample.size - reasons.total()
        findings.add("ok", "format", f"{topic}: {read:,} of the last {sample.size:,} read as {how}")
    else:
        findings.add("error", "format", f"{topic}: too many records would be rejected as {how}")
    first = {each.reason: each.message for each in reversed(sample.rejections)}
    for reason, count in reasons.most_common():
        message = f"{topic}: {count:,} of {sample.size:,} rejected for {reason}: {first[reason]}"
        findings.add("ok" if reason == "tombstone" else "warning", "format", message)


def judge_times(topic: str, sample: Sample, findings: Findings) -> None:
    if (name := sample.settings.time_field) and sample.timed:
        share = sum(sample.timed) / len(sample.timed)
        message = f"{topic}: {share:.0%} of the records have a time in the field {name!r}"
        if share > 0.5:
            findings.add("ok", "time", message)
        else:
            findings.add(
                "warning", "time", f"{message}. See {sample.settings.option('time_field')}"
            )


def judge_entities(
    topic: str, chunks: list[Chunk], settings: RecordSettings, findings: Findings
) -> None:
    """How well the records name their entities, or else which fields may be some."""
    finder, reader, rows = EntityFinder(settings), RecordReader(settings), list[tuple[Any, ...]]()
    for chunk in chunks:
        finder.see(chunk)
        if settings.entity:
            batch, _ = reader.read(chunk)
            own = zip(entity_values(settings, chunk, batch), batch.features, strict=True)
            rows += [each for each, features in own if features or any(each)]
    if likely := finder.found():
        findings.samples[topic]["likely_entities"] = likely
        findings.add("ok", "entities", f"{topic}: {suggestion(likely)}")
    for part, values in zip(settings.entity_parts, zip(*rows, strict=True), strict=False):
        named = [repr(value) for value in values if value not in (None, "")]
        share, distinct = len(named) / len(rows), len(set(named))
        message = f"{topic}: {share:.0%} of the records have a {part!r}, {distinct:,} different"
        findings.add("ok" if distinct > 1 else "warning", "entities", message)


def judge_ids(sample: Sample, findings: Findings) -> dict[str, Any]:
    settings, ids = sample.settings, [key for key in sample.ids if key is not None]
    share, distinct = len(ids) / len(sample.ids), len(set(ids)) / max(len(ids), 1)
    where = settings.id_from or f"the field {settings.id_field!r}"
    if not ids:
        message = f"no record has one in {where}, so no late label could find its record"
        findings.add("warning", "id", f"{message}. See --id-field and --id-from")
    else:
        message = (
            f"{share:.0%} of the records have one in {where}, and {distinct:.0%} of those differ"
        )
        findings.add("ok" if min(share, distinct) > 0.5 else "warning", "id", message)
    return {"with_id": share, "distinct_ids": distinct}


def judge_labels(
    sample: Sample, late: list[tuple[str, str]], join: JoinSettings, findings: Findings
) -> dict[str, Any]:
    settings, default = sample.settings, class_name(join.default_label)
    inline, known = list(filter(None, sample.truths)), set(sample.ids)
    classes = Counter(inline + [truth for _, truth in late])
    share, matched = len(inline) / len(sample.ids), sum(key in known for key, _ in late)
    if not classes:
        message = f"none is in the field {settings.label_field!r}, so nothing would be learned"
        advice = "--labels-label-field" if join.topics else "--label-field"
        findings.add("warning" if settings.learn else "ok", "labels", f"{message}. See {advice}")
    else:
        message = f"{share:.0%} of the records come labelled"
        if late:
            message += f"; {len(late):,} labels come late, {matched:,} for records in the sample"
        findings.add("ok", "labels", message)
        common = (
            f"{name} {n / classes.total():.0%}" for name, n in classes.most_common(_CLASSES_SHOWN)
        )
        more = ", …" * (len(classes) > _CLASSES_SHOWN)
        findings.add("ok", "labels", f"{len(classes):,} classes: {', '.join(common)}{more}")
    if late and not matched:
        ids = f"{late[-1][0]!r:.100} and {sample.ids[-1]!r:.100}"
        message = f"no late label is for a record in the sample. Are {ids} ids of one kind?"
        findings.add("warning", "labels", message)
    if len(classes) == 1 and default is None:
        message = "all are of one class. Say what silence means with --default-label"
        findings.add("warning", "labels", message)
    if found := quantities_in_place_of_classes(classes, classes.total(), settings):
        findings.add("warning", "labels", found)
    keys = [class_key(name) for name in (default, *classes) if name]
    if classes and settings.positive and class_key(settings.positive) not in keys:
        findings.add("warning", "labels", f"none is {settings.positive!r}. Check --positive")
    return {"labelled": share, "late_labels": len(late), "classes": dict(classes.most_common())}
