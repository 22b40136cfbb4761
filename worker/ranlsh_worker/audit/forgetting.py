"""Finding the examples that are to be forgotten, and letting their labels be sent again."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from ranlsh import class_name
from ranlsh_worker.audit.commanding import starting_point
from ranlsh_worker.audit.past import Past
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.sender import send
from ranlsh_worker.kafka.topics import partition_count
from ranlsh_worker.kafka.watermarks import Log
from ranlsh_worker.processing.shared.commands import Forget, Undo, forgets, name_of
from ranlsh_worker.processing.shared.examples import Audited, read_examples
from ranlsh_worker.processing.shared.history import Origin
from ranlsh_worker.processing.shared.pending import Labels, scatter


@dataclass
class Dropped:
    """What a command makes the model forget."""

    command: Forget
    classes: Counter[str] = field(default_factory=Counter)
    keys: set[bytes] = field(default_factory=set)
    first_time: float = 0.0
    last_time: float = 0.0


def span_of(past: Past, since: int | None, until: int | None) -> range:
    """The offsets of the examples that were written in that time, in milliseconds."""
    lineage, end, earliest = past.lineage, past.held.stop, past.points[0]
    start = earliest.offset if since is None else lineage.offset_at(since, end)
    if since is not None and start == past.held.start > 0 and since < earliest.timestamp * 1000:
        raise past.too_old("--since")
    return range(start, end if until is None else lineage.offset_at(until, end))


def check_class_can_go(past: Past, name: str) -> None:
    """No replay takes away what the earliest checkpoint has learned."""
    earliest = past.lineage.load(past.points)
    if name in map(class_name, earliest.model.classes):
        raise UserError(
            f"{past.too_old(f'The class {name!r}')} Add --offsets {earliest.offset}: to forget "
            "its later examples, or install a model from `ranlsh backtest --afresh`."
        )


def find(past: Past, command: Forget, on_progress: Callable[[int], None]) -> Dropped:
    """Narrows the command to the stretch in which it drops anything, to shorten the replay."""
    if starting_point(past, command) is None:
        raise past.too_old(f"Offset {command.start}")
    dropped, earlier = Dropped(command), forgets(past.in_force)
    first = last = -1
    for chunk in past.lineage.read(range(command.start, min(command.stop, past.held.stop))):
        columns = (chunk.offsets, chunk.keys, chunk.timestamps, read_examples(chunk, Audited))
        for offset, key, stamp, each in zip(*columns, strict=True):
            if each.label is None or not command.drops(offset, each.id, each.label):
                continue
            if any(forget.drops(offset, each.id, each.label) for forget in earlier):
                continue
            if first < 0:
                first, dropped.first_time = offset, stamp / 1000
            last, dropped.last_time = offset, stamp / 1000
            dropped.classes[str(name_of(each.label))] += 1
            if key:
                dropped.keys.add(key)
        on_progress(chunk.offsets[-1])
    if first < 0:
        raise UserError(
            f"No example that the model has learned matches, in offsets {command.start}:"
            f"{command.stop}.{'' if reaches_origin(past) else ' Older ones are out of reach.'}"
        )
    dropped.command = replace(command, start=first, stop=last + 1)
    return dropped


def undoing(past: Past, offset: int) -> Undo:
    if offset not in (offsets := [each.offset for each in past.in_force]):
        raise UserError(
            f"No command at offset {offset} is in force. Those that are: "
            f"{', '.join(map(str, offsets)) or 'none'}. `ranlsh history` describes them."
        )
    if starting_point(past, Undo(offset)) is None:
        raise past.too_old(f"What the command at {offset} has changed")
    return Undo(offset)


def reopen(past: Past, keys: set[bytes]) -> None:
    """Tell the joins that these records' labels no longer stand, so that the next is learned."""
    cluster, topic = past.worker.cluster, past.worker.pending
    # A time of 0 keeps the word from any later record with the same id.
    word = Labels(round(time.time() * 1000), True, list(keys), [0] * len(keys), [None] * len(keys))
    messages: dict[int, list[tuple[bytes, bytes | None]]] = {}
    for number, value in scatter(word, partition_count(cluster.connect(), topic)):
        messages.setdefault(number, []).append((b"forget", value))
    send(cluster, [(Log(topic, number), records) for number, records in messages.items()])


def reaches_origin(past: Past) -> bool:
    return isinstance(past.points[0], Origin)
