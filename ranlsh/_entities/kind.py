"""The tables of one kind of entity."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from ranlsh._entities import history, names, usual
from ranlsh._entities.events import Activity, Compared
from ranlsh._entities.history import Doubles
from ranlsh._entities.lru import OVERHEAD, Keys, LruTable
from ranlsh._entities.reading import MAX_COMPARED, parts_of
from ranlsh._entities.state import CELL, ENTITY
from ranlsh._entities.timeline import Events
from ranlsh._features.scales import MARK

MAX_ENTITIES = 1_000_000
_CELL_BYTES = 4 * CELL
_USUAL_BYTES = OVERHEAD + 4 * _CELL_BYTES
"""For each entity. Where rows are wider, only the most recent entities have usual values."""
_FEW, _SOME = 4, 16
"""The more numbers or categories a record has, the fewer comparisons each of them gets."""
_NOTHING = np.empty((0, 0))


class Fill(NamedTuple):
    """How full the tables of one kind are."""

    entities: int
    capacity: int
    evictions: int
    with_usual_values: int
    """The entities whose usual numbers and categories are held too."""


class KindTables:
    def __init__(self, kind: str, capacity: int) -> None:
        self.kind = kind
        self.rooms: dict[Compared, int] = {}
        """In the order of their cells, the fields that are compared, and in how many ways."""
        self.entities = LruTable(ENTITY.itemsize, capacity)
        self.usuals = LruTable(0, capacity)
        self._plans: dict[tuple[Compared, ...], Any] = {}

    def overlay(self) -> "KindTables":
        over = copy(self)
        over.entities, over.usuals = self.entities.overlay(), self.usuals.overlay()
        return over

    def resize(self, capacity: int) -> None:
        width = len(self.rooms) * _CELL_BYTES
        room = max(capacity, MAX_ENTITIES) * _USUAL_BYTES // (OVERHEAD + width)
        self.entities = self.entities.resized(ENTITY.itemsize, capacity)
        self.usuals = self.usuals.resized(width, min(room, capacity))

    @property
    def fill(self) -> Fill:
        table = self.entities
        return Fill(table.size, table.capacity, table.evictions, self.usuals.size)

    def follow(self, events: Events, keys: Keys, positive: int, say: bool) -> Doubles:
        """Applies the events, and gives each record's row of `history` columns if asked to."""
        said = np.full((len(events.is_new), history.COLUMNS), np.nan) if say else _NOTHING
        for run, places in self.entities.visit(keys):
            rows = self.entities.rows
            history.follow(rows.view(ENTITY)[:, 0], places, events.events[run], positive, said)
            rows[0] = 0  # The row of no entity has served for scratch.
        return said

    def compare(
        self, activity: Activity, keys: Keys, is_new: Any, say: bool
    ) -> tuple[list[str], Doubles]:
        """Adds the records to what is usual, and gives their comparisons if asked to."""
        if activity.fields not in self._plans:
            self._adopt(activity)
            self._plans = {activity.fields: self._plan(activity.fields)}
        plans, labels, deviations = self._plans[activity.fields]
        said = np.full((len(activity), len(labels)), np.nan) if say else _NOTHING
        for run, places in self.usuals.visit(keys) if self.rooms else ():
            cells = self.usuals.rows.view(np.float32).reshape(-1, len(self.rooms), CELL)
            words, values = cells.view(np.uint32), activity.values[run]
            usual.compare(cells, words, places, values, is_new[run], plans, said[run])
        if say and deviations:
            sizes = np.abs(said[:, deviations])
            counts = np.count_nonzero(sizes >= 0, axis=1)
            said[:, -2] = np.fmax.reduce(sizes, axis=1)
            said[:, -1] = np.nansum(sizes, axis=1) / np.where(counts, counts, np.nan)
        return labels, said

    def _adopt(self, activity: Activity) -> None:
        """New fields get cells in order of their first values, whatever batches those come in."""
        own, firsts = parts_of(self.kind), np.isnan(activity.values).argmin(axis=0).tolist()
        new = sorted(
            (first, field)
            for first, field in zip(firsts, activity.fields, strict=True)
            if field not in self.rooms and field.name not in own
        )[: MAX_COMPARED - len(self.rooms)]
        rooms = dict(self.rooms)
        for first, field in new:
            peers = [*self.rooms, *(each for row, each in new if row <= first)]
            alike = sum(each.is_number == field.is_number for each in peers)
            most = 4 if field.is_number else 2
            rooms[field] = most if alike <= _FEW else most // 2 if alike <= _SOME else 1
        self.rooms = rooms
        self.resize(self.entities.capacity)

    def _plan(self, fields: Sequence[Compared]) -> tuple[Any, list[str], list[int]]:
        """The kernel's plans, the names of its columns, and those that are summed up."""
        columns = {field: column for column, field in enumerate(fields)}
        plans, deviations, labels = [], [], list[str]()
        for cell, (field, room) in enumerate(self.rooms.items()):
            if field in columns:
                plans.append((columns[field], cell, field.is_number, len(labels), room))
            if field.is_number and room < len(names.OF_NUMBER):
                deviations.append(len(labels) + usual.Z)
            ways = names.OF_NUMBER if field.is_number else names.OF_CATEGORY
            labels += [f"{self.kind}{MARK}{field.name}:{way}" for way in ways[:room]]
        if deviations:
            labels += [f"{self.kind}{MARK}{name}" for name in names.OF_ALL_NUMBERS]
        return np.array(plans, usual.PLAN), labels, deviations
