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
from ranlsh_worker.join.pending import FORGOTTEN, REINSTATED, PendingLabels, scatter
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.learning.commands import (
    Command,
    Forget,
    Undo,
    forgets,
    installed,
    name_of,
)
from ranlsh_worker.learning.examples import Audited, read_examples
from ranlsh_worker.learning.history import Origin


@dataclass
class Dropped:
    """What a command makes the model forget."""

    command: Forget
    classes: Counter[str] = field(default_factory=Counter)
    keys: set[bytes] = field(default_factory=set)
    already: int = 0
    """Examples that match, but are forgotten as it is."""
    first_time: float = 0.0
    last_time: float = 0.0


def span_of(past: Past, since: int | None, until: int | None) -> range:
    """The offsets of the examples that were written in that time, in milliseconds."""
    models, end, earliest = past.models, past.held.stop, past.points[0]
    start = earliest.offset if since is None else models.offset_at(since, end)
    if since is not None and start == past.held.start > 0 and since < earliest.timestamp * 1000:
        raise past.too_old("--since")
    if not (span := range(start, end if until is None else models.offset_at(until, end))):
        raise UserError(
            "No example was learned in that time. `ranlsh history` shows when some were."
        )
    return span


def check_class_can_go(past: Past, name: str) -> None:
    """No replay takes away what the earliest checkpoint has learned."""
    earliest = past.models.load(past.points)
    if name in map(class_name, earliest.model.classes):
        raise UserError(
            f"{past.too_old(f'The class {name!r}')} Add --offsets {earliest.offset}: to forget "
            "its later examples, or install a model from `ranlsh backtest --afresh`."
        )


def find(past: Past, command: Forget, on_progress: Callable[[int], None]) -> Dropped:
    """Narrows the command to the stretch in which it drops anything, to shorten the replay."""
    if starting_point(past, command) is None:
        raise past.too_old(f"Offset {command.start}")
    dropped = _dropped_by(past, command, on_progress)
    if not dropped.classes:
        raise UserError(_nothing_matches(past, command, dropped))
    return dropped


def _dropped_by(past: Past, command: Forget, on_progress: Callable[[int], None]) -> Dropped:
    """What it drops, and no other command does."""
    dropped = Dropped(command)
    others = [each for each in forgets(past.in_force) if each != command]
    first = last = -1
    for chunk in past.models.read(
        range(max(command.start, past.held.start), min(command.stop, past.held.stop))
    ):
        columns = (chunk.offsets, chunk.keys, chunk.timestamps, read_examples(chunk, Audited))
        for offset, key, stamp, each in zip(*columns, strict=True):
            if each.label is None or not command.drops(offset, each.id, each.label):
                continue
            if any(forget.drops(offset, each.id, each.label) for forget in others):
                dropped.already += 1
                continue
            if first < 0:
                first, dropped.first_time = offset, stamp / 1000
            last, dropped.last_time = offset, stamp / 1000
            dropped.classes[str(name_of(each.label))] += 1
            if key:
                dropped.keys.add(key)
        on_progress(chunk.offsets[-1])
    dropped.command = replace(command, start=first, stop=last + 1)
    return dropped


def _nothing_matches(past: Past, command: Forget, dropped: Dropped) -> str:
    if command.start >= past.held.stop:
        return f"No example is there yet: they end at offset {past.held.stop}."
    if dropped.already:
        return f"No example is left to forget: the {dropped.already:,} that match are forgotten."
    finding = f"No example matches, in offsets {command.start}:{command.stop}."
    if (install := installed(past.in_force)).candidate:
        return (
            f"{finding} Older ones are part of the imported model. To forget one, take the import "
            f"back with `--undo {install.offset}`, forget, and then backtest and import again."
        )
    return finding if reaches_origin(past) else f"{finding} Older ones are out of reach."


def undoing(past: Past, offset: int) -> Undo:
    if offset not in (offsets := [each.offset for each in past.in_force]):
        raise UserError(
            f"No command at offset {offset} is in force. Those that are: "
            f"{', '.join(map(str, offsets)) or 'none'}. `ranlsh history` describes them."
        )
    if starting_point(past, Undo(offset)) is None:
        raise past.too_old(f"What the command at {offset} has changed")
    return Undo(offset)


def keys_restored(past: Past, undone: Command) -> set[bytes]:
    return _dropped_by(past, undone, lambda _: None).keys if isinstance(undone, Forget) else set()


def tell_joins(past: Past, command: Command, keys: set[bytes]) -> None:
    """A label that is sent again is learned if the first is forgotten, and else dropped."""
    cluster, topic = past.worker.cluster, past.worker.pending
    news = [FORGOTTEN if isinstance(command, Forget) else REINSTATED] * len(keys)
    # A time of 0 keeps the word from any later record with the same id.
    word = PendingLabels(round(time.time() * 1000), True, list(keys), [0] * len(keys), news)
    if not (joins := partition_count(cluster.connect(), topic)):
        return
    messages: dict[int, list[tuple[bytes, bytes | None]]] = {}
    for number, value in scatter(word, joins):
        messages.setdefault(number, []).append((b"forget", value))
    send(cluster, [(Log(topic, number), records) for number, records in messages.items()])


def reaches_origin(past: Past) -> bool:
    return isinstance(past.points[0], Origin)
