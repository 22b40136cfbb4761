"""A candidate that moves forward through the examples, and is stopped wherever it is to predict."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ranlsh import Model
from ranlsh_worker.audit.past import Past
from ranlsh_worker.learning.commands import InForce, Install, forgets, installed
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.history import Candidate
from ranlsh_worker.learning.learn import KeptExamples, kept_examples, teach


class Newcomer(NamedTuple):
    """A model that has learned nothing, and the fields that it is to see."""

    model: bytes
    fields: Install


class Replay:
    """Without a newcomer it replays the model that served, from the earliest checkpoint.

    Offsets must not go back.
    """

    def __init__(self, past: Past, newcomer: Newcomer | None, commands: Sequence[int]) -> None:
        """`commands` has the offset past which each served."""
        self._past, self._newcomer, self._commands = past, newcomer, deque(commands)
        self.in_force: InForce = ()
        self._model: Model | None = None
        self._offsets: Sequence[int] = ()
        self._examples: list[Example] = []
        """Read, but not learned yet."""

    def model_at(self, offset: int) -> Model:
        while self._commands and self._commands[0] < offset:
            self._commands.popleft()
            self._model = None
        model = self._model = self._model or self._begin(offset)
        for some in self.kept_before(offset):
            teach(model, some)
        return model

    def kept_before(self, offset: int) -> Iterator[KeptExamples]:
        """The next ones, which the caller must teach the model."""
        while (self._offsets or self._read()) and (count := bisect_left(self._offsets, offset)):
            kept = kept_examples(self._offsets[:count], self._examples[:count], self.in_force)
            self._offsets, self._examples = self._offsets[count:], self._examples[count:]
            if kept:
                yield kept

    def narrowed(self, records: list[Any]) -> list[Any]:
        fields = self._newcomer.fields if self._newcomer else Install("")
        return [each or {} for each in fields.narrowed(records)]

    @property
    def fields(self) -> Install:
        return installed(self.in_force)

    def _begin(self, offset: int) -> Model:
        past = self._past
        if self._newcomer:
            model, start = Model.from_bytes(self._newcomer.model), past.held.start
            known = max(offset, earliest_offset(past))
            in_force = past.models.in_force(past.saved, known)
            self.in_force = (*forgets(in_force), self._newcomer.fields)
        else:
            served = past.models.model_at(offset)
            model, start, self.in_force = served.model, offset, served.commands
        self._chunks = past.models.read(range(start, past.held.stop))
        self._offsets, self._examples = (), []
        return model

    def _read(self) -> bool:
        if chunk := next(self._chunks, None):
            self._offsets, self._examples = chunk.offsets, read_examples(chunk, Example)
        return chunk is not None


def earliest_offset(past: Past) -> int:
    """From here on, every model that served can be made again."""
    served = [each.offset for each in past.saved if not isinstance(each, Candidate)]
    return min(served, default=past.held.stop)
