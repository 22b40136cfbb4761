"""Commands in NAME.examples, and which of them are in force."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, TypeVar

import msgspec

from ranlsh import PAST_MARK, RecordError, class_key, class_name
from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.examples import Audited, Example, read_whole
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.ids import id_hash, id_text, id_texts
from ranlsh_worker.serde.input.selection import Selection
from ranlsh_worker.settings import TIME_FEATURE, RecordSettings

FOR_GOOD = 2**53 - 1
"""The `stop` of a forget that also drops examples yet to come. Any reader of JSON can hold it."""
_MOST_CACHED = 8


class _Command(
    msgspec.Struct,
    tag_field="command",
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    cache_hash=True,
):
    offset: int = -1
    """Its own, once it has been read back."""


class Forget(_Command, tag="forget", frozen=True):
    """The examples from `start` up to `stop` count as never sent; if one is given, those alone
    that have this class or this id."""

    start: int
    stop: int
    of_class: str | None = None
    of_id: str | None = None
    any_spelling: bool = False
    """Of the class."""

    @property
    def is_erasure(self) -> bool:
        """Whether it keeps an id out of the model for good."""
        return self.stop == FOR_GOOD and self.of_id is not None and self.of_class is None

    def drops(self, offset: int, record_id: Any, label: Any) -> bool:
        return (
            self.start <= offset < self.stop
            and (
                self.of_id is None
                or (record_id is not None and id_text(record_id) == id_text(self.of_id))
            )
            and (self.of_class is None or self.names(label))
        )

    def names(self, label: Any) -> bool:
        if self.any_spelling:
            return key_of(label) == key_of(self.of_class)
        return name_of(label) == self.of_class


class Install(_Command, tag="install", frozen=True):
    """The model is this candidate of the history, and what it learns from its own offset on."""

    candidate: str
    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    """Like `ignore`, it narrows what the candidate sees of an example."""

    @property
    def narrows(self) -> bool:
        return bool(self.ignore or self.features)

    def takes_whole(self, settings: RecordSettings) -> bool:
        """Whether the model learns records just as these settings read them."""
        return not self.features and set(self.ignore) <= set(settings.ignore)

    def narrowed(self, records: list[Any]) -> list[Any]:
        """Changes the records. One of which nothing is left becomes None."""
        if not self.narrows:
            return records
        settings = RecordSettings(ignore=self.ignore, features=self.features)
        selection, keeps = Selection(settings), cache(settings.keeps_added)

        def narrow(fields: dict[str, Any]) -> Any:
            added = {name: fields.pop(name) for name in list(fields) if _is_derived(name)}
            own = selection.features(fields)
            kept = {name: value for name, value in added.items() if keeps(name)}
            return own if isinstance(own, list) or not kept else (own or {}) | kept

        return [narrow(each) if isinstance(each, dict) else each for each in records]


class Undo(_Command, tag="undo", frozen=True):
    of: int


Command = Forget | Install | Undo
InForce = tuple[Forget | Install, ...]
Result = TypeVar("Result")


def _is_derived(name: Any) -> bool:
    return name == TIME_FEATURE or PAST_MARK in str(name)


def after(in_force: InForce, *commands: Command) -> InForce:
    standing = list(in_force)
    for command in commands:
        if isinstance(command, Undo):
            standing = [each for each in standing if each.offset != command.of]
        else:
            standing.append(command)
    return tuple(standing)


def _cached(function: Callable[[InForce], Result]) -> Callable[[InForce], Result]:
    """By identity. It is asked for every chunk, and a hash would go over every command."""
    known: dict[int, tuple[InForce, Result]] = {}

    def cached(in_force: InForce) -> Result:
        if not (found := known.get(id(in_force))):
            if len(known) >= _MOST_CACHED:
                known.clear()
            found = known[id(in_force)] = in_force, function(in_force)
        return found[1]

    return cached


@_cached
def installed(in_force: InForce) -> Install:
    """Names the candidate from which the model descends: none for the application's first."""
    return next((each for each in reversed(in_force) if isinstance(each, Install)), Install(""))


def forgets(in_force: InForce) -> list[Forget]:
    return [each for each in in_force if isinstance(each, Forget)]


class Forgotten:
    """What some commands drop. Erasures are looked up by id, since there may be thousands."""

    def __init__(self, in_force: InForce) -> None:
        commands = forgets(in_force)
        self.erased = {id_text(each.of_id): each for each in reversed(commands) if each.is_erasure}
        self._others = [each for each in commands if not each.is_erasure]

    @cached_property
    def hashes(self) -> set[int]:
        """Of the erased ids."""
        return set(map(id_hash, self.erased))

    def among(self, offsets: Sequence[int], examples: Sequence[Example | Audited]) -> set[int]:
        """The offsets of those that are dropped."""
        found: set[int] = set()
        for forget in self._others:
            if offsets and forget.start <= offsets[-1] and offsets[0] < forget.stop:
                pairs = zip(offsets, examples, strict=True)
                found.update(at for at, each in pairs if forget.drops(at, each.id, each.label))
        if erased := self.erased:
            texts = zip(offsets, id_texts([each.id for each in examples]), strict=True)
            found.update(at for at, text in texts if text in erased and erased[text].start <= at)
        return found

    def spared(self, batch: Batch) -> list[bool]:
        """Which records may wait for their labels. Empty if all may."""
        return [text not in self.erased for text in id_texts(batch.ids)] if self.erased else []

    def unlabel(self, batch: Batch) -> None:
        """A record with an erased id is still answered, but it makes no example."""
        for row, text in enumerate(id_texts(batch.ids) if self.erased else ()):
            if text in self.erased:
                batch.labels[row] = batch.truths[row] = None


forgotten = _cached(Forgotten)


def commands_in(chunk: Chunk) -> Iterator[Command]:
    for offset, value in zip(chunk.offsets, chunk.values, strict=True):
        if (
            value
            and b"command" in value
            and (command := as_command(read_whole(value, offset), offset))
        ):
            yield command


def as_command(fields: dict[str, Any], offset: int) -> Command | None:
    if not isinstance(fields.get("command"), str):
        return None
    try:
        command: Command = msgspec.convert(fields | {"offset": offset}, Command)
    except msgspec.ValidationError as error:
        raise UserError(
            f"The command at offset {offset} of the examples has an unknown format ({error}). "
            "Upgrade ranlsh."
        ) from None
    return command


def name_of(label: Any) -> str | None:
    try:
        return class_name(label)
    except RecordError:
        return None


def key_of(label: Any) -> str | None:
    """One text for all spellings of a class."""
    return (name := name_of(label)) and class_key(name)
