"""The public tables."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ranlsh._entities import history, names, stored
from ranlsh._entities.events import Activity, Outcomes, keys_for
from ranlsh._entities.kind import MAX_ENTITIES, Fill, KindTables
from ranlsh._entities.reading import Columns, activity_of, columns_of, parts_of, times_of
from ranlsh._entities.state import ENTITY
from ranlsh._entities.timeline import Among, Sequencer
from ranlsh._features.frames import as_labels, as_records
from ranlsh._features.labels import Label, class_name
from ranlsh._features.scales import MARK
from ranlsh._features.schema import check_types
from ranlsh._features.table import Table

_MAX_KINDS = 16
_MOST_ENTITIES = 2**30
_DIGITS = 3


class Entities:
    """The past of each card, user or machine, as fields to add to its records.

    A kind is the name of a field, or `a+b` for the pair of two. `time` names the field with a
    record's time; without one, records count as a second apart. With `id`, a record that comes
    again counts once. `positive` is the class whose rates are kept, and `types` is as for `Model`.

    >>> cards = Entities(["card"])
    >>> payments = cards.enrich([{"card": "a", "amount": 10}, {"card": "a", "amount": 62}])
    >>> payments[1]["card::amount:ratio"]
    6.2
    >>> cards.describe("card::amount:ratio", 6.2)
    "amount is 6.2 times this card's usual"

    The result is the same whatever batches the records come in. It is for one thread at a time.
    """

    def __init__(
        self,
        kinds: Sequence[str],
        *,
        time: str | None = None,
        id: str | None = None,
        positive: Label | None = None,
        types: Mapping[str, str] | None = None,
        max_entities: int = MAX_ENTITIES,
    ) -> None:
        self._settings: dict[str, Any] = {"time": time, "id": id, "positive": class_name(positive)}
        self._settings["types"] = dict(check_types(types))
        self._timeline = Sequencer((), self._settings["positive"])
        self._tables: list[KindTables] = []
        self.resize(kinds, max_entities)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{fill.entities} of {kind}" for kind, fill in self.fill.items())
        return f"<Entities: {sizes}>"

    def enrich(self, records: Any, labels: Any = None, *, after: Any = 0) -> Table:
        """The records, each with its entities' past as it was just before it. They then join it.

        Each label joins the past `after` its record's time, and never before its record has been
        answered. That is seconds or a `timedelta`, for all records or for each.
        """
        records = as_records(records)
        own, activity, among = _as_columns(records), self.read(records), []
        if labels is not None:
            labels = as_labels(labels)
            outcomes = activity.outcomes(labels, activity.times + _as_seconds(after))
            rows = [row for row, label in enumerate(labels, 1) if class_name(label) is not None]
            among.append((outcomes, rows))
        return Table({**own, **self.observe(activity, among).columns})

    def learn(self, records: Any, labels: Any) -> None:
        """Add the labels of records that were enriched earlier. None stands for no label."""
        self.fold(self._read_again(records).outcomes(as_labels(labels)))

    def forget(self, records: Any, labels: Any) -> None:
        """Take labels that these records were given out of the past."""
        self.fold(self._read_again(records).outcomes(as_labels(labels)).taken_back())

    def describe(self, field: str, value: Any) -> str | None:
        """What a field of a past says, in words. None for any other field."""
        return names.sentence(field, value, self.positive)

    def read(
        self,
        records: Any,
        *,
        times: ArrayLike | None = None,
        ids: Sequence[Any] | None = None,
        apart: Columns | None = None,
    ) -> Activity:
        """All that the tables need of the records. It changes nothing.

        `times`, in seconds, and `ids` stand in for those fields. `apart` has the columns of
        entities that are not in the records.
        """
        records, settings = as_records(records), self._settings
        wanted = [part for kind in self.kinds for part in parts_of(kind)]
        special = [name for name in (settings["time"], settings["id"]) if name]
        columns = {**columns_of(records, [*wanted, *special]), **(apart or {})}
        blank = [None] * len(records)
        if ids is None and settings["id"]:
            ids = columns.get(settings["id"], blank)
        if times is not None:
            seconds = np.array(times, np.float64).reshape(len(records))
            if not np.isfinite(seconds).all():
                raise ValueError("every time must be a finite number of seconds")
        elif settings["time"]:
            seconds = times_of(columns.get(settings["time"], blank), self._timeline.time)
        else:
            seconds = self._timeline.time + np.arange(1.0, len(records) + 1)
        columns = {n: column for n, column in columns.items() if n in wanted or n not in special}
        types = settings["types"]
        return activity_of(self.kinds, columns, types, seconds, ids, bool(settings["time"]))

    def observe(self, activity: Activity, among: Among = ()) -> Table:
        """The pasts of records that have been `read`. They then join the tables.

        So do the labels `among` them: pairs of `Outcomes` and the first rows that may know them.
        """
        return self._apply(activity, among, say=True)

    def fold(self, events: Activity | Outcomes) -> None:
        """Add records or labels to the past. Tables that fold the same events are the same."""
        if isinstance(events, Activity):
            self._apply(events, (), say=False)
        else:
            keys, values = events.keys[:0], np.empty((0, 0), np.float32)
            none = Activity(events.kinds, keys, events.times[:0], events.marks[:0], (), values)
            self._apply(none, [(events, 0)], say=False)

    def end_at(self, time: float) -> None:
        """Move the whole past, so that its last record has this time, in seconds.

        Records without times are dated from 1970 on, and dated ones would find their past faded.
        """
        if self._timeline.records.under:
            raise ValueError("an overlay cannot be moved: move the tables under it")
        seconds = round(time - self._timeline.time)
        self._timeline.shift(seconds)
        for tables in self._tables:
            history.shift(tables.entities.rows.view(ENTITY)[1:, 0], seconds)

    def overlay(self) -> Self:
        """Tables that start as these are, and whose changes leave these alone.

        They cost only what they change. Use them no longer than these stay as they are.
        """
        over = copy(self)
        over._timeline = self._timeline.overlay()
        over._tables = [tables.overlay() for tables in self._tables]
        return over

    def resize(self, kinds: Sequence[str], max_entities: int) -> None:
        """Change the kinds, and how many of each are held. Those that stay keep their pasts."""
        kinds = _checked(kinds, max_entities)
        known = {tables.kind: tables for tables in self._tables}
        self._tables = [known.get(kind) or KindTables(kind, max_entities) for kind in kinds]
        for tables in self._tables:
            tables.resize(max_entities)
        self._timeline.change_kinds(kinds)
        self._settings = self._settings | {"kinds": kinds, "max_entities": max_entities}

    def to_bytes(self) -> bytes:
        """Bytes from which the tables go on exactly as they would have."""
        return b"".join(self.pieces())

    def pieces(self) -> Iterator[bytes]:
        """`to_bytes` in pieces of about 256 kB. The tables must not change meanwhile."""
        if self._timeline.records.under:
            raise ValueError("an overlay cannot be stored: store the tables under it")
        return stored.pack_tables(self._settings, self._timeline, self._tables)

    @classmethod
    def from_bytes(cls, data: bytes | Iterable[bytes]) -> Self:
        """The tables that `to_bytes` or `pieces` gave, or `EntitiesFileError`."""
        tables = cls.__new__(cls)
        parts = stored.unpack_tables([data] if isinstance(data, bytes) else data)
        tables._settings, tables._timeline, tables._tables = parts
        return tables

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self | None:
        """Read the tables in a file from `Model.save`. None if it was saved without any."""
        with open(path, "rb") as file:
            if not stored.skip_model(file):
                return None
            return cls.from_bytes(iter(partial(file.read, 1 << 20), b""))

    @property
    def kinds(self) -> tuple[str, ...]:
        return self._timeline.kinds

    @property
    def positive(self) -> str | None:
        """The class whose rates are kept. Unless it was named, it is the second that came."""
        return next(islice(self._timeline.classes, self._timeline.positive - 1, None), None)

    @property
    def types(self) -> dict[str, str]:
        """As for `Model`. They may be set anew."""
        return dict(self._settings["types"])

    @types.setter
    def types(self, types: Mapping[str, str]) -> None:
        self._settings = self._settings | {"types": dict(check_types(types))}

    @property
    def max_entities(self) -> int:
        return int(self._settings["max_entities"])

    @property
    def records(self) -> int:
        """How many have joined the past."""
        return int(self._timeline.tally[3])

    @property
    def held(self) -> int:
        """How many labels wait for their time to come."""
        return len(self._timeline.held)

    @property
    def fill(self) -> dict[str, Fill]:
        """How full each kind's tables are."""
        return {tables.kind: tables.fill for tables in self._tables}

    def _read_again(self, records: Any) -> Activity:
        if not self._settings["time"]:
            raise ValueError(
                "a label finds its record's place in the past by its time: give `time`"
            )
        return self.read(records)

    def _apply(self, activity: Activity, among: Among, say: bool) -> Table:
        timeline, own_keys = self._timeline, keys_for(self.kinds, activity)
        events = timeline.advance(activity, among)
        past: dict[str, Sequence[Any]] = {}
        for column, tables in enumerate(self._tables):
            said = tables.follow(events, events.keys[:, column], timeline.positive, say)
            if not len(activity):
                continue
            labels, compared = tables.compare(activity, own_keys[:, column], events.is_new, say)
            if say:
                prefix = tables.kind + MARK
                past |= _named([prefix + name for name in names.OF_HISTORY], said)
                if events.classes[-1] > 2:
                    said[events.classes <= 2] = np.nan
                    past |= _many_classes(prefix, said, [None, *timeline.classes, None])
                past |= _named(labels, compared)
        return Table(past)


def _named(labels: list[str], said: history.Doubles) -> dict[str, list[Any]]:
    numbers = said[:, : len(labels)].T.round(_DIGITS) + 0.0  # which leaves no -0.0
    cells = numbers.astype(object)
    cells[np.isnan(numbers)] = None
    return dict(zip(labels, cells.tolist(), strict=True))


def _many_classes(prefix: str, said: history.Doubles, classes: list[Any]) -> dict[str, list[Any]]:
    """A class's name is quoted, or a model would take one in digits for a quantity."""
    share, *others = (prefix + name for name in names.OF_MANY_CLASSES)
    numbers = np.nan_to_num(said[:, history.LAST_CLASS :].T).astype(np.intp)
    labels = np.array([name and f"'{name}'" for name in classes], object)[numbers].tolist()
    return _named([share], said[:, history.USUAL_SHARE :]) | dict(zip(others, labels, strict=True))


def _checked(kinds: Sequence[str], max_entities: int) -> list[str]:
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if not 1 <= len(kinds) <= _MAX_KINDS:
        raise ValueError(f"give from 1 to {_MAX_KINDS} kinds of entity, not {len(kinds)}")
    for kind in kinds:
        if not all(parts_of(kind)) or len(kind) > 100 or MARK in kind:
            raise ValueError(f"{kind!r:.120} is no kind of entity: give a field, or a pair as a+b")
    if not 1 <= max_entities <= _MOST_ENTITIES:
        raise ValueError(f"max_entities must be from 1 to {_MOST_ENTITIES:,}, not {max_entities}")
    return list(dict.fromkeys("+".join(parts_of(kind)) for kind in kinds))


def _as_seconds(after: Any) -> Any:
    spans = np.asarray(after)
    if spans.dtype.kind == "m" or isinstance(next(spans.flat, None), timedelta):
        spans = spans.astype("timedelta64[us]") / np.timedelta64(1, "s")
    if not (spans >= 0).all():
        raise ValueError("a label cannot come before its record: `after` must be 0 or more")
    return spans


def _as_columns(records: Sequence[Any]) -> Columns:
    if isinstance(records, Table):
        return records.columns
    if not all(isinstance(record, Mapping) for record in records):
        raise ValueError("a record with entities must be a map, with a name for each field")
    fields = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in fields}
