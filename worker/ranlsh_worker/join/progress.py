"""How far all joins have come, on whichever worker they run. Their heads in NAME.state tell."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING

from ranlsh_worker.join.state import NEVER, JoinState
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.source import Source
from ranlsh_worker.kafka.transactions.state import OutputRange, TaskState

_HEADS_AT_ONCE = 1000


class _Head(NamedTuple):
    offset: int
    """In the join's partition of NAME.pending."""
    examples: int
    """Where its examples end."""
    deadline: int
    due: int


class JoinProgress:
    def __init__(self, application: Application, joins: int, stopping: threading.Event) -> None:
        self._application = application
        self._places = [application.place(Log(application.pending, n)) for n in range(joins)]
        self._unlearned: list[deque[_Head]] = [deque(maxlen=100) for _ in range(joins)]
        self._learned: dict[int, _Head] = {}
        """The last head of each join whose examples this worker's model has learned."""
        self._model_offset = 0
        self._waiting: dict[int, int] = {}
        self._source = Source(application, application.state, _HEADS_AT_ONCE, stopping, joins)
        self._source.start(dict.fromkeys(range(joins), OFFSET_BEGINNING))

    def poll(self, model_offset: int) -> None:
        self._model_offset, is_more = model_offset, bool(self._places)
        while is_more:
            reading = self._source.read(0)
            for number, chunk in reading.chunks.items():
                self._note(number, dict(zip(chunk.keys, chunk.values, strict=True)))
            self._source.stop(reading.out_of_range)
            self._source.start(dict.fromkeys(reading.out_of_range, OFFSET_BEGINNING))
            is_more = reading.full
        for number, heads in enumerate(self._unlearned):
            while heads and heads[0].examples <= model_offset:
                self._learned[number] = heads.popleft()

    def has_learned(self, outputs: Iterable[OutputRange]) -> bool:
        """Whether this worker's model has learned all that follows at once from these."""
        for each in outputs:
            if each.topic == self._application.examples and each.last >= self._model_offset:
                return False
            if each.topic == self._application.pending:
                head = self._learned.get(each.partition)
                if head is None or head.offset <= each.last:
                    return False
        return True

    @property
    def has_waiting(self) -> bool:
        """Whether any record lacks its label."""
        return any(self._waiting.values())

    @property
    def waiting(self) -> int:
        return sum(self._waiting.values())

    def next_deadline(self) -> int | None:
        """All waits that end before this event time have been learned. None if nothing waits."""
        deadline = min((head.deadline for head in self._learned.values()), default=NEVER)
        return None if deadline == NEVER else deadline

    def due(self, now: int) -> list[Log]:
        """The joins that have something to do, and so need watermarks."""
        latest = {n: heads[-1] for n, heads in enumerate(self._unlearned) if heads}
        heads = (self._learned | latest).items()
        return [Log(self._application.pending, n) for n, head in heads if head.due <= now]

    def close(self) -> None:
        self._source.close()

    def _note(self, number: int, values: dict[bytes | None, bytes | None]) -> None:
        progress = TaskState(self._places[number], values).progress()
        if progress and progress.note:
            state = JoinState.from_note(progress.note)
            examples = progress.end_of_outputs(self._application.examples)
            head = _Head(progress.offset, examples, state.deadline, state.due)
            self._unlearned[number].append(head)
            self._waiting[number] = state.waiting
