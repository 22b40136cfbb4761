"""Finding the examples that are to be forgotten, and letting their labels be sent again."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from ranlsh_worker.audit.commanding import starting_point
from ranlsh_worker.audit.past import Past
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.pending import (
    ERASED,
    FORGOTTEN,
    REINSTATED,
    PendingLabels,
    possible_keys,
    scatter,
)
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.kafka.client.sender import LogRecords
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.kafka.transactions.state import Record
from ranlsh_worker.learning.commands import (
    FOR_GOOD,
    Command,
    Forget,
    Forgotten,
    Install,
    Undo,
    forgotten,
    installed,
    name_of,
)
from ranlsh_worker.learning.examples import Audited, read_examples
from ranlsh_worker.learning.history import Origin
from ranlsh_worker.serde.input.ids import id_text


@dataclass
class Dropped:
    """What a command makes the model forget."""

    command: Forget
    offsets: range
    """From the first example that matches to the last."""
    classes: Counter[str] = field(default_factory=Counter)
    keys: set[bytes] = field(default_factory=set)
    already: int = 0
    """Examples that match, but are forgotten as it is."""
    first_time: float = 0.0
    last_time: float = 0.0

    def add(
        self, offset: int, key: bytes | None, time: int, example: Audited, is_gone: bool
    ) -> None:
        self.offsets = range(min(self.offsets.start, offset), offset + 1)
        if is_gone:
            self.already += 1
            return
        self.first_time, self.last_time = self.first_time or time / 1000, time / 1000
        self.classes[str(name_of(example.label))] += 1
        if key:
            self.keys.add(key)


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


def check_class_can_go(past: Past, command: Forget) -> None:
    """No replay takes away what the earliest checkpoint has learned."""
    earliest = past.models.load(past.points)
    if any(map(command.names, earliest.model.classes)):
        what = f"The class {command.of_class!r}"
        raise UserError(
            f"{past.too_old(what)} Add --offsets {earliest.offset}: to forget "
            "its later examples, or install a model from `ranlsh backtest --afresh`."
        )


def find(past: Past, command: Forget, on_progress: Callable[[int], None]) -> Dropped:
    """Narrows the command to the stretch in which it drops anything, to shorten the replay."""
    if starting_point(past, command) is None:
        raise past.too_old(f"Offset {command.start}")
    dropped = _dropped_by(past, command, on_progress)
    if not dropped.classes:
        raise UserError(_nothing_matches(past, command, dropped))
    dropped.command = replace(command, start=dropped.offsets.start, stop=dropped.offsets.stop)
    return dropped


def erase(past: Past, record_id: str, on_progress: Callable[[int], None]) -> Dropped:
    """The id need not have an example yet: its record may wait, or be on its way."""
    if earlier := forgotten(past.in_force).erased.get(id_text(record_id)):
        raise UserError(f"That id is forgotten already, by the command at {earlier.offset}.")
    earliest, install = past.points[0].offset, installed(past.in_force)
    older = Forget(0, earliest, of_id=record_id)
    if install.candidate and _dropped_by(past, older, on_progress).classes:
        raise UserError(f"That record is older than the imported model. {_take_back(install)}")
    dropped = _dropped_by(past, Forget(earliest, FOR_GOOD, of_id=record_id), on_progress)
    dropped.command = replace(dropped.command, start=dropped.offsets.start)
    dropped.keys.update(possible_keys(record_id))
    return dropped


def _dropped_by(past: Past, command: Forget, on_progress: Callable[[int], None]) -> Dropped:
    """What it drops, and no other command does."""
    dropped, own = Dropped(command, range(past.held.stop, past.held.stop)), Forgotten((command,))
    others = Forgotten(tuple(each for each in past.in_force if each != command))
    span = range(max(command.start, past.held.start), min(command.stop, past.held.stop))
    for chunk in past.models.read(span):
        examples = read_examples(chunk, Audited)
        if matching := own.among(chunk.offsets, examples):
            gone = others.among(chunk.offsets, examples)
            columns = (chunk.offsets, chunk.keys, chunk.timestamps, examples)
            for offset, key, time, each in zip(*columns, strict=True):
                if offset in matching and each.label is not None:
                    dropped.add(offset, key, time, each, offset in gone)
        on_progress(chunk.offsets[-1])
    return dropped


def _nothing_matches(past: Past, command: Forget, dropped: Dropped) -> str:
    if command.start >= past.held.stop:
        return f"No example is there yet: they end at offset {past.held.stop}."
    if dropped.already:
        return f"No example is left to forget: the {dropped.already:,} that match are forgotten."
    finding = f"No example matches, in offsets {command.start}:{command.stop}."
    if (install := installed(past.in_force)).candidate:
        return f"{finding} Older ones are part of the imported model. {_take_back(install)}"
    return finding if reaches_origin(past) else f"{finding} Older ones are out of reach."


def _take_back(install: Install) -> str:
    return (
        f"To forget what that has learned, take the import back with `--undo {install.offset}`, "
        "forget, and then backtest and import again."
    )


def undoing(past: Past, offset: int) -> Undo:
    if offset not in (offsets := [each.offset for each in past.in_force]):
        raise UserError(
            f"No command at offset {offset} is in force. Those that are: "
            f"{', '.join(map(str, offsets)) or 'none'}. `ranlsh history` describes them."
        )
    if starting_point(past, Undo(offset)) is None:
        raise past.too_old(f"What the command at {offset} has changed")
    return Undo(offset)


def words_for(past: Past, dropped: Dropped) -> list[LogRecords]:
    """A label that is sent again is learned if the first is forgotten, unless its id is."""
    return _words(past, dropped.keys, ERASED if dropped.command.is_erasure else FORGOTTEN)


def words_against(past: Past, undone: Command) -> list[LogRecords]:
    """Once a forget is taken back, a label that is sent again is a repeat."""
    if not isinstance(undone, Forget):
        return []
    restored = _dropped_by(past, undone, lambda _: None)
    if not undone.is_erasure:
        return _words(past, restored.keys, REINSTATED)
    stays_gone = restored.already and not restored.classes
    keys = restored.keys | set(possible_keys(undone.of_id))
    return _words(past, keys, FORGOTTEN if stays_gone else REINSTATED)


def _words(past: Past, keys: set[bytes], word: bytes | None) -> list[LogRecords]:
    """A join whose log is empty remembers no id, and is left in peace."""
    cluster, topic = past.worker.cluster, past.worker.pending
    logs = [Log(topic, number) for number in range(partition_count(cluster.connect(), topic))]
    held, messages = held_offsets(cluster, past.worker.name, logs), dict[Log, list[Record]]()
    # A time of 0 keeps the word from any later record with the same id.
    whole = PendingLabels(
        cluster.clock.now(), True, list(keys), [0] * len(keys), [word] * len(keys)
    )
    for number, value in scatter(whole, len(logs)) if any(held.values()) else ():
        if held[logs[number]]:
            messages.setdefault(logs[number], []).append((b"forget", value))
    return list(messages.items())


def reaches_origin(past: Past) -> bool:
    return isinstance(past.points[0], Origin)
