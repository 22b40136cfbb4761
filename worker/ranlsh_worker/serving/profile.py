"""What a topic's fields held while the model was learning, and what they hold now."""

import math
import zlib
from array import array
from collections import deque
from collections.abc import Collection, Iterable, Sequence, Set
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ranlsh_worker.serde.input.features import Features, plain
from ranlsh_worker.serde.input.ids import id_hash

SAMPLES = 200
"""Records in the profile."""
RECENT = 128
"""Records that are held against it."""

_TAIL = 2 * RECENT
_MISSING, _NUMBER, _TEXT = range(3)
_MAX_FIELDS = 1024
_MAX_DEPTH = 16
_FEWEST_VALUES = 30
_FEWEST_OFF_ZERO = 6
_ONE_IN_A_HUNDRED = 1.63
"""Kolmogorov's critical value."""
_LABELS_PER_SAMPLE = (8, 1024)
_WORDS: dict[str, float | None] = {"true": 1.0, "false": 0.0}
_WORDS |= dict.fromkeys(["", "?", "na", "n/a", "<na>", "nat", "null"])

Cell = tuple[int, float]
"""A value's kind, and the number. A text is kept only as a hash."""
Row = dict[str, Cell]


class Samples(msgspec.Struct, array_like=True):
    """One field's values in the records of a profile, as a ring."""

    kinds: bytearray
    numbers: bytearray
    """Of type float32."""


class Profile(msgspec.Struct, array_like=True):
    taken: int = 0
    due: int = 0
    """The model's version at which the next record is taken."""
    fields: dict[str, Samples] = {}
    ids: list[int | None] = msgspec.field(default_factory=lambda: [None] * SAMPLES)
    """The hash of each record's id. Format 1 has none."""


class FieldHealth(NamedTuple):
    missing: float
    usually_missing: float
    shift: float


class FieldWatch:
    """Takes the first records served as its profile, and then renews it as the model learns.

    The profile samples what is served, since labelled records need not be typical. Without
    labels it stands still. Like a model, it does not depend on the chunks.
    """

    def __init__(self, profile: Profile, vectors: Collection[str] = ()) -> None:
        self.profile = profile
        self._vectors = vectors
        self.recent: deque[Any] = deque(maxlen=RECENT)

    def see(
        self,
        ids: Sequence[Any],
        features: list[Any],
        served: list[bool],
        versions: NDArray[np.int64],
        latest: int,
    ) -> None:
        """For a batch, with the model's version at each row, and after the last."""
        profile = self.profile
        if features:  # a command may have set the version back
            profile.due = min(profile.due, _next_due(int(versions[0])))
        if profile.taken >= SAMPLES:
            self.recent.extend(compress(features[-_TAIL:], served[-_TAIL:]))
            if latest < profile.due:
                return
        at = 0
        while at < len(features):
            if profile.taken >= SAMPLES and versions[at] < profile.due:
                at = int(versions.searchsorted(profile.due))
                continue
            if served[at]:
                self._take(ids[at], self._cells(features[at]), int(versions[at]))
            at += 1

    def forget(self, hashes: Set[int]) -> bool:
        """Whether it had a record with one of these ids. The next ones served fill the gaps."""
        profile = self.profile
        if not hashes or hashes.isdisjoint(profile.ids):
            return False
        oldest_first = (n % SAMPLES for n in range(max(profile.taken - SAMPLES, 0), profile.taken))
        kept = [at for at in oldest_first if profile.ids[at] not in hashes]
        self.profile = Profile(len(kept), profile.due)
        self.profile.ids[: len(kept)] = [profile.ids[at] for at in kept]
        for name, samples in profile.fields.items():
            if any(kinds := _closed_up(samples.kinds, kept)):
                self.profile.fields[name] = Samples(kinds, _closed_up(samples.numbers, kept))
        self.recent.clear()
        return True

    def take_recent(self) -> list[Row]:
        rows = list(map(self._cells, self.recent))
        self.recent.clear()
        return rows

    def source_of(self, name: str) -> str:
        """An embedding is watched through its text."""
        return name.rpartition("@")[0] if name.startswith(tuple(self._vectors)) else name

    def _cells(self, features: Features) -> Row:
        """A record's values, under the names that a model gives them."""
        fields, row = plain(features), Row()
        if self._vectors and isinstance(fields, dict):
            fields = {name: value for name, value in fields.items() if name not in self._vectors}
        _collect(row, "", fields, _MAX_DEPTH)
        return row

    def _take(self, record_id: Any, row: Row, version: int) -> None:
        profile, fields = self.profile, self.profile.fields
        place = profile.taken % SAMPLES
        profile.ids[place] = None if record_id is None else id_hash(record_id)
        for name in sorted(row.keys() - fields.keys())[: _MAX_FIELDS - len(fields)]:
            fields[name] = Samples(bytearray(SAMPLES), bytearray(4 * SAMPLES))
        for name, samples in list(fields.items()):
            kind, number = row.get(name, (_MISSING, 0.0))
            samples.kinds[place] = kind
            samples.numbers[4 * place : 4 * place + 4] = array("f", (number,)).tobytes()
            if kind == _MISSING and samples.kinds.count(_MISSING) == SAMPLES:
                del fields[name]
        profile.taken += 1
        profile.due = _next_due(version)

    def health(self, name: str, rows: Sequence[Row]) -> FieldHealth:
        """How one field of these records differs from the profile."""
        now = np.array([row[name] for row in rows if name in row], np.float64).reshape(-1, 2)
        missing = 1 - len(now) / len(rows)
        if (samples := self.profile.fields.get(name)) is None:
            return FieldHealth(missing, 1.0, 0.0)
        then = np.column_stack([samples.kinds, np.frombuffer(samples.numbers, np.float32)])
        then = then[then[:, 0] != _MISSING]
        with np.errstate(over="ignore"):
            shift = _shift(then, now.astype(np.float32))
        return FieldHealth(missing, 1 - len(then) / SAMPLES, shift)


def _closed_up(ring: bytearray, kept: list[int]) -> bytearray:
    size = len(ring) // SAMPLES
    return (
        bytearray().join(ring[size * at : size * (at + 1)] for at in kept).ljust(len(ring), b"\0")
    )


def _next_due(version: int) -> int:
    fewest, most = _LABELS_PER_SAMPLE
    return version + min(max(version // 64, fewest), most)


def _shift(then: NDArray[Any], now: NDArray[Any]) -> float:
    """The largest gap between two samples' shares of one range of numbers, or of some texts."""
    if min(len(then), len(now)) < _FEWEST_VALUES:
        return 0.0
    numbers_then, numbers_now = (np.sort(each[each[:, 0] == _NUMBER, 1]) for each in (then, now))
    gap = _largest_gap(numbers_then, len(then), numbers_now, len(now))

    texts, counts = np.unique(then[then[:, 0] == _TEXT, 1], return_counts=True)
    matches = texts[:, None] == now[now[:, 0] == _TEXT, 1]
    # Good and Turing: new texts are as likely as those that came once were common.
    new = (~matches.any(axis=0)).sum() / len(now) - (counts == 1).sum() / len(then)
    moved = counts / len(then) - matches.sum(axis=1) / len(now)
    sparse = _shift_off_zero(numbers_then, numbers_now)
    return float(max(gap, sparse, np.abs(moved).max(initial=0), new))


def _shift_off_zero(then: NDArray[Any], now: NDArray[Any]) -> float:
    """A field that is mostly 0 shows its unit only in the rest.

    Those are few, so a gap counts only for what chance cannot explain.
    """
    if 2 * np.count_nonzero(then) > len(then):
        return 0.0
    then, now = then[then != 0], now[now != 0]
    if min(len(then), len(now)) < _FEWEST_OFF_ZERO:
        return 0.0
    chance = _ONE_IN_A_HUNDRED * math.sqrt(1 / len(then) + 1 / len(now))
    return (_largest_gap(then, len(then), now, len(now)) - chance) / (1 - chance)


def _largest_gap(then: NDArray[Any], of_then: int, now: NDArray[Any], of_now: int) -> float:
    """Kolmogorov and Smirnov's distance, for sorted numbers out of so many values."""
    edges = np.concatenate([then, now])
    gaps = then.searchsorted(edges, "right") / of_then - now.searchsorted(edges, "right") / of_now
    return float(np.abs(gaps).max(initial=0))


def _collect(row: Row, prefix: str, container: Any, depth: int) -> None:
    members: Iterable[tuple[Any, Any]]
    if isinstance(container, dict):
        members = container.items()
    elif all(isinstance(item, str) and _cell(item)[0] == _TEXT for item in container):
        members = dict.fromkeys(container, 1.0).items()
    else:
        members = enumerate(container)
    for key, value in members:
        if not isinstance(value, dict | list):
            if (cell := _cell(value))[0] != _MISSING:
                row[f"{prefix}{key}"] = cell
        elif depth > 1:
            _collect(row, f"{prefix}{key}.", value, depth - 1)


def _cell(value: Any) -> Cell:
    try:
        number = math.nan if value is None else float(value)
    except OverflowError:
        number = math.nan
    except (TypeError, ValueError):
        text = str(value).strip().casefold()
        if text in _WORDS:
            return _cell(_WORDS[text])
        return _TEXT, zlib.crc32(text.encode(errors="replace")) >> 8  # exact as a float32
    return (_NUMBER, number) if math.isfinite(number) else (_MISSING, 0.0)
