"""What a `forget`, or its undoing, does to the labels in the entities' past."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from ranlsh_worker.audit.past import Past
from ranlsh_worker.entities.options import new_tables
from ranlsh_worker.entities.topic import EVENTS, encode_events, log_of
from ranlsh_worker.entities.traces import TracedLabel, mark_of, outcomes_of
from ranlsh_worker.kafka.client.sender import LogRecords
from ranlsh_worker.learning.commands import Command, Forgotten, InForce, after, forgets, name_of
from ranlsh_worker.learning.examples import Audited, read_examples
from ranlsh_worker.runtime.stored_settings import find_settings


class _Traced(NamedTuple):
    record: Hashable
    trace: bytes
    label: Any
    replaces: Any
    stands: tuple[bool, bool]
    """Whether it is unforgotten before the command, and after it."""


def events_for(past: Past, command: Command) -> list[LogRecords]:
    """They are to be written in the command's transaction."""
    settings = find_settings(past.worker.cluster, past.worker.name)
    if not (settings and settings.has_entities):
        return []
    labels = list(_changes(past, after(past.in_force, command)))
    outcomes = outcomes_of(new_tables(settings.records).kinds, labels)
    records = [(b"forget", value) for each in outcomes for _, value in encode_events(each)]
    return [(log_of(settings, EVENTS), records)] if records else []


def _changes(past: Past, in_force: InForce) -> Iterator[TracedLabel]:
    """A record's label in the past is that of its last example that is not forgotten."""
    held = past.held
    for forget in {*forgets(past.in_force)} ^ {*forgets(in_force)}:
        start, stop = max(forget.start, held.start), min(forget.stop, held.stop)
        touched, is_corrected = set[Hashable](), False
        for each in _traced(past, in_force, range(start, stop)):
            if any(each.stands) and not all(each.stands):
                touched.add(each.record)
                is_corrected |= each.replaces is not None
        offsets = range(held.start if is_corrected else start, held.stop) if touched else range(0)
        examples = (each for each in _traced(past, in_force, offsets) if each.record in touched)
        for trace, old, new in _standing(examples):
            for name, sign in ((old, -1), (new, 1)) if old != new else ():
                if name is not None:
                    yield TracedLabel(trace, name, sign)


def _standing(examples: Iterator[_Traced]) -> list[tuple[bytes, str | None, str | None]]:
    """Each record's trace, and its class before and after. Its first example may be gone."""
    found: dict[Hashable, tuple[bytes, str | None, str | None]] = {}
    for each in examples:
        name, first = name_of(each.label), name_of(each.replaces)
        trace, old, new = found.get(each.record, (each.trace, first, first))
        found[each.record] = trace, name if each.stands[0] else old, name if each.stands[1] else new
    return list(found.values())


def _traced(past: Past, in_force: InForce, offsets: range) -> Iterator[_Traced]:
    before, then = Forgotten(past.in_force), Forgotten(in_force)
    for chunk in past.models.read(offsets):
        examples = read_examples(chunk, Audited)
        were_gone, are_gone = (each.among(chunk.offsets, examples) for each in (before, then))
        for offset, each in zip(chunk.offsets, examples, strict=True):
            if trace := each.entities:
                served = each.served
                record = mark_of(trace) or (served.topic, served.partition, served.offset)
                stands = offset not in were_gone, offset not in are_gone
                yield _Traced(record, trace, each.label, each.replaces, stands)
