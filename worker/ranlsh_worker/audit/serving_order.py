"""Examples stand in the order of their labels. This sorts them, on disk, into that of serving."""

import sqlite3
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import NamedTuple

from ranlsh_worker.audit.past import Past
from ranlsh_worker.audit.replay import earliest_offset
from ranlsh_worker.learning.commands import commands_in, forgotten, name_of
from ranlsh_worker.learning.examples import Audited, read_examples
from ranlsh_worker.serde.input.batch import Chunk


class ServedExample(NamedTuple):
    point: int
    """The offset up to which the model that served it had learned."""
    at: int
    """Its own."""
    value: bytes | None
    """None for one that was learned as soon as it was served."""
    truth: str
    weight: float
    prediction: str | None
    confidence: float
    score: float | None


class _Points:
    """Works out the `model_offset` of predictions that have only a `model_version`.

    Those come from a worker that learns ahead of the log. It may do so a little past a command,
    and then serves that model until it has rebuilt it.
    """

    def __init__(self) -> None:
        self.commands: list[int] = []
        """The offset past which each served."""
        self._version = self._end = -1
        """After the last example that was learned ahead."""
        self._ends: dict[int, int] = {}
        """By version, where runs of such examples ended."""
        self._recent = 0
        """From this one on, the commands may lie within the current run."""

    def command(self, offset: int) -> None:
        if self.commands and self.commands[-1] < self._end:
            self._recent = len(self.commands)
        self.commands.append(offset)

    def of(self, offset: int, example: Audited) -> int:
        version, point = example.served.model_version, example.served.model_offset
        if example.is_learned_ahead:
            if version != self._version:
                self._end_run(was_rebuilt=True)
            self._version, self._end = version + (example.weight > 0), offset + 1
            return offset
        self._end_run(was_rebuilt=point is None and example.source == "inline")
        if point is None:
            return self._ends.get(version, max(offset - (example.delay or 0), 0))
        return point

    def _end_run(self, was_rebuilt: bool) -> None:
        self._ends[self._version] = self._end
        if was_rebuilt:
            recent = slice(self._recent, None)
            self.commands[recent] = [max(each, self._end) for each in self.commands[recent]]
        self._recent = len(self.commands)


class ServingOrder:
    """Each record's last label that is not forgotten, and that the model had no say in."""

    def __init__(self, past: Past, on_progress: Callable[[int], None]) -> None:
        self._past, self._points = past, _Points()
        self.commands = self._points.commands
        self._database = sqlite3.connect("")
        self._database.execute(
            "CREATE TABLE examples (topic, part, place, point, at, value, truth, weight, "
            "prediction, confidence, score, PRIMARY KEY (topic, part, place))"
        )
        for chunk in past.models.read(past.held):
            self._database.executemany(
                f"INSERT OR REPLACE INTO examples VALUES (?{', ?' * 10})", self._rows(chunk)
            )
            on_progress(chunk.offsets[-1])

    def __len__(self) -> int:
        [[count]] = self._database.execute("SELECT count(*) FROM examples")
        return int(count)

    def __iter__(self) -> Iterator[ServedExample]:
        """Of those with one point, the one that was learned there comes last."""
        columns = ", ".join(ServedExample._fields)
        query = f"SELECT {columns} FROM examples ORDER BY point, value IS NULL, at"
        return starmap(ServedExample, self._database.execute(query))

    def close(self) -> None:
        self._database.close()

    def _rows(self, chunk: Chunk) -> Iterator[tuple[object, ...]]:
        examples, first = read_examples(chunk, Audited), earliest_offset(self._past)
        commands = {each.offset for each in commands_in(chunk)}
        gone = forgotten(self._past.in_force).among(chunk.offsets, examples)
        for offset, value, each in zip(chunk.offsets, chunk.values, examples, strict=True):
            served, truth = each.served, name_of(each.label)
            if offset in commands:
                self._points.command(offset)
            elif truth is not None and served.model_version >= 0:
                point = self._points.of(offset, each)
                if first <= point <= offset and not (served.is_picked or offset in gone):
                    yield (
                        *(served.topic or "", served.partition, served.offset, point, offset),
                        *(None if each.is_learned_ahead else value, truth, each.weight),
                        *(name_of(served.prediction), served.confidence, served.score),
                    )
