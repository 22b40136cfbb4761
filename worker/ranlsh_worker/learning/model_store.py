"""The model as it was at any offset: a checkpoint, and the examples from there on."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import Log, held_offsets, offset_since, stable_end
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.learning.commands import Command, InForce, after, commands_in
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.history import Saved, leading_to, newest
from ranlsh_worker.learning.history_topic import HistoryTopic
from ranlsh_worker.learning.learn import kept_examples, learn, teach
from ranlsh_worker.learning.snapshot import saved_model
from ranlsh_worker.serde.input.batch import Chunk

log = logging.getLogger(__name__)

_EXAMPLES_AT_ONCE = 4000


@dataclass
class ModelAtOffset:
    """The model, having read NAME.examples up to `offset`."""

    model: Model
    offset: int
    commands: InForce
    source: Saved
    data: bytes
    """The checkpoint that it came from."""
    unread: int | None = None
    """The offset of the last example that it learned ahead, and took on trust to be committed."""


class ModelStore:
    def __init__(
        self,
        settings: Application,
        examples_id: str,
        on_damage: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings = settings
        self.history = HistoryTopic(settings, examples_id)
        self.examples = Log(settings.examples, 0)
        self.stopping = threading.Event()
        self._on_damage = on_damage

    def held(self) -> range:
        """The offsets of the examples that can be read now."""
        cluster, group = self.settings.cluster, self.settings.name
        start = held_offsets(cluster, group, [self.examples])[self.examples].start
        return range(start, stable_end(cluster, group, self.examples))

    def saved(self) -> list[Saved]:
        return self.history.read().saved

    def offset_at(self, time: int, end: int) -> int:
        """Of the first example written at that time or later, or else `end`."""
        return offset_since(self.settings.cluster, self.settings.name, self.examples, time, end)

    def read(self, offsets: range) -> Iterator[Chunk]:
        return scan(self.settings, self.examples, offsets, _EXAMPLES_AT_ONCE, self.stopping)

    def commands(self, offsets: range) -> list[Command]:
        return [command for chunk in self.read(offsets) for command in commands_in(chunk)]

    def in_force(self, saved: Sequence[Saved], offset: int) -> InForce:
        if not (last := newest(saved, offset)):
            earliest = min((each.offset for each in saved), default=offset)
            raise UserError(
                f"The history of {self.settings.name} does not reach back to offset {offset} of "
                f"its examples. The earliest point is {earliest}."
            )
        return after(last.commands, *self.commands(range(last.offset, offset)))

    def model_at(
        self, offset: int, on_progress: Callable[[int], None] = lambda _: None
    ) -> ModelAtOffset:
        saved = self.saved()
        commands = self.in_force(saved, offset)
        found = self.load([e for e in leading_to(saved, commands) if e.offset <= offset][::-1])
        found.commands = commands
        for chunk in self.read(range(found.offset, offset)):
            learn(found.model, chunk.offsets, read_examples(chunk, Example), commands)
            on_progress(chunk.offsets[-1])
        found.offset = offset
        return found

    def model_of_version(
        self, version: int, commands: InForce, points: Sequence[Saved]
    ) -> ModelAtOffset | None:
        """The model under these commands, if it follows from one of these checkpoints."""
        while points and (found := self.load(points[::-1])).model.version > version:
            points = points[: points.index(found.source)]
        if not points:
            return None
        found.commands, model = commands, found.model
        for chunk in self.read(range(found.offset, self.held().stop)):
            kept = kept_examples(chunk.offsets, read_examples(chunk, Example), commands)
            while kept and (missing := version - model.version):
                teach(model, some := kept[:missing])
                found.offset, kept = some[-1][0] + 1, kept[missing:]
            if model.version == version:
                break
        return found if model.version == version else None

    def load(self, choices: Sequence[Saved]) -> ModelAtOffset:
        """The first that is intact."""
        for saved in choices:
            try:
                data = self.history.load(saved)
                return ModelAtOffset(saved_model(data), saved.offset, saved.commands, saved, data)
            except ValueError as error:
                self._on_damage()
                log.warning("the checkpoint at offset %d cannot be used: %s", saved.offset, error)
        raise self.has_no_checkpoint()

    def has_no_checkpoint(self) -> UserError:
        return UserError(
            f"In {self.settings.history} no checkpoint is intact from which the model follows. "
            "Take the last command back with `ranlsh forget --undo`, or install a model with "
            "`ranlsh checkpoint import`."
        )
