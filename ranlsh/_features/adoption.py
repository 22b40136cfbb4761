"""Giving a field its readings, by the values that it has shown.

Where values could mean several things, the field is read in each way, and the labels decide.
"""

import math
import struct
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from ranlsh._features import survey
from ranlsh._features.prose import prose_of
from ranlsh._features.scales import known_scale
from ranlsh._features.schema import MAX_MARKERS, Column, Group, Schema
from ranlsh._features.survey import ENOUGH, FLAG_SCALE, Doubles, Spread, spread_of
from ranlsh._features.values import EXACT, MAX_FEATURES, Value, as_number, as_text, fold

FEW_CATEGORIES = 64
"""A field's categories get columns up to this many. All of them give terms."""
FEW_DECLARED = 16
"""A field that was declared is read in pairs too, which serve a long tail better than columns."""
RAREST_CATEGORY = 0.01
MAX_CATEGORIES = 256
"""For a learner without terms."""
WIDE = 256
"""Past this many columns, what is rare gives only terms."""
MAX_GROUPS = 512
MAX_CODES = 32
MAX_IGNORED = 256
CODE_RANGE = 32
"""Whole numbers in a narrower range are told apart well enough as quantities."""


def fewest_for(records: int) -> int:
    """How often a value must have come in so many labelled records to get a reading."""
    return 3 if records >= 128 else 1


def in_order(strays: list[Any]) -> list[Any]:
    """Numbers, then text. How the two were mingled depends on the batches."""
    return sorted(strays, key=str.__instancecheck__) if str in set(map(type, strays)) else strays


def _may_be_codes(spread: Spread) -> bool:
    return spread.whole and spread.distinct > 2 and spread.high - spread.low > CODE_RANGE


class Adoption:
    """One look at the values that came in the last `records` labelled records."""

    def __init__(self, schema: Schema, records: int) -> None:
        self._schema = schema
        self._records = records
        self._often = fewest_for(records)
        self._columns = schema.columns_by_field()
        self._groups = {(group.kind, *group.fields) for group in schema.groups}
        self._codes = sum(group.kind in ("code", "id") for group in schema.groups)

    def adopt(self, name: str, values: list[Any]) -> list[Value]:
        """Returns the values that go on waiting."""
        schema, is_new = self._schema, not self._columns[name]
        if len(values) < self._often:
            return values
        if scale := known_scale(name):
            if is_new and self._has_room(len(values)):
                self._add(Column(name, "number", "", *scale), len(values))
            return []
        numbers, texts = self._sort_out(name, values)
        if is_new and not schema.terms:
            full = len(schema.columns) >= MAX_FEATURES
            guess = not schema.type_of(name) and survey.reason_to_ignore(name, numbers, texts)
            if reason := "no column left" if full else guess:
                self._ignore(name, reason)
                return []
        waiting: list[Value] = []
        if len(numbers) < self._often:
            waiting += numbers.tolist()
        elif column := next((c for c in self._columns[name] if c.kind == "number"), None):
            self._refit(column, numbers)
        elif self._has_room(len(numbers)):
            self._adopt_numbers(name, numbers)
        return waiting + (self._adopt_texts(name, texts) if texts else [])

    def _sort_out(self, name: str, values: list[Any]) -> tuple[Doubles, list[str]]:
        declared = self._schema.type_of(name) if self._schema.terms else None
        if declared in ("text", "categorical"):
            return np.empty(0), list(map(as_text, in_order(values)))
        with suppress(struct.error):  # There is no text.
            return np.frombuffer(struct.pack(f"{len(values)}d", *values)), []
        values = in_order(values)
        parsed = {value: as_number(value) for value in set(values)}
        texts = [value for value in values if parsed[value] is None]
        numbers = np.array([parsed[value] for value in values if parsed[value] is not None])
        if declared == "numeric":
            return numbers, []
        if self._schema.terms and len(set(texts)) > min(len(parsed) / 2, 16) and len(texts) > 2:
            return np.empty(0), list(map(as_text, values))  # Some words happen to be digits.
        return numbers, texts

    def _adopt_numbers(self, name: str, numbers: Doubles) -> None:
        schema, count, spread = self._schema, len(numbers), spread_of(numbers)
        markers = survey.find_markers(numbers) if schema.terms and spread.distinct > 3 else []
        if markers:
            numbers = numbers[~np.isin(numbers, markers)]
            spread = spread_of(numbers)
        guessing = schema.terms and not schema.type_of(name)
        if guessing and not self._adopt_as_names(name, numbers, spread):
            return
        column = Column(name, "number", "", spread.centre, spread.scale, markers)
        if self._is_sparse(count, spread):
            column.centre, column.scale = 0.0, spread_of(np.append(numbers, 0)).scale
            column.sparse = True
        self._add(column, count)
        if schema.terms and not column.sparse and self._records - len(numbers) >= self._often:
            self.flag_absence(name)

    def _adopt_as_names(self, name: str, numbers: Doubles, spread: Spread) -> bool:
        """Read numbers as times or codes, if they could be. True if they may be quantities too."""
        rising, is_time = survey.keeps_rising(numbers, spread), survey.may_be_epoch_time(spread)
        if is_time:
            self._add_clock(name, rising or survey.is_named_as_time(name))
            if rising or survey.is_named_as_time(name):
                return False
        if rising and (spread.whole or survey.is_named_as_time(name)):
            self._add(Column(name, "counter", "", spread.low, spread.high - spread.low), ENOUGH)
        is_row_number = rising and spread.distinct == len(numbers)
        if spread.whole and max(spread.high, -spread.low) >= EXACT:
            self._add_group("category", name)
            self._schema.closed.append(name)
            self._schema.exact.append(name)
        elif self._codes < MAX_CODES and _may_be_codes(spread) and not is_row_number:
            self._codes += 1
            self._add_group("id" if survey.are_lumpy(numbers) else "code", name)
        is_serial = survey.is_serial_number(name, len(numbers), spread)
        return not (is_serial or any(column.kind == "counter" for column in self._columns[name]))

    def _is_sparse(self, count: int, spread: Spread) -> bool:
        """Whether it is left out for being 0, as tags, counts and weights are."""
        if not self._schema.terms:
            return 2 * count <= self._records and spread.low == 1
        if math.isinf(spread.scale):
            return count < self._records and spread.centre != 0
        return 2 * count <= self._records and abs(spread.centre) < 6 * spread.scale

    def _refit(self, column: Column, numbers: Doubles) -> None:
        """These numbers lay far off the column's scale."""
        counts = Counter(numbers.tolist())
        [(commonest, count)] = counts.most_common(1)
        if math.isinf(column.scale):  # A constant now varies, and stays the centre.
            column.scale = spread_of(np.append(numbers, column.centre)).scale
        elif any(abs(commonest - m) < abs(commonest - column.centre) / 8 for m in column.markers):
            # A marker with neighbours is none: the number has moved on, as a day of the month does.
            ends = [column.centre, *column.markers, commonest]
            column.centre, column.scale = (min(ends) + max(ends)) / 2, (max(ends) - min(ends)) / 3
            column.markers = []
        elif self._schema.terms and count >= 8 and 3 * count > len(numbers) and not column.has_tail:
            column.markers = [*column.markers, commonest][-MAX_MARKERS:]
        elif 2 * len(numbers) > self._records and count < len(numbers):
            column.centre, column.scale = spread_of(numbers)[:2]
            column.sparse = column.has_tail = False
        elif len(counts) > MAX_MARKERS:
            column.has_tail = True

    def flag_absence(self, name: str) -> None:
        is_flagged = any(column.kind == "absence" for column in self._columns[name])
        if not is_flagged and len(self._schema.columns) < WIDE:
            self._add(Column(name, "absence", scale=2 * FLAG_SCALE), ENOUGH)

    def _adopt_texts(self, name: str, texts: list[str]) -> list[Value]:
        schema = self._schema
        spellings = {text: fold(text).strip() for text in dict.fromkeys(texts)}
        counts = Counter(map(spellings.__getitem__, texts))
        if schema.terms and not self._adopt_as_terms(name, texts, len(counts)):
            return []
        first = {spelling: text.strip() for text, spelling in reversed(spellings.items())}
        known = sum(column.kind == "category" for column in self._columns[name])
        often = max(self._often, schema.terms * RAREST_CATEGORY * self._records)
        for spelling, count in counts.most_common():
            if count < often:
                break
            if known == (FEW_CATEGORIES if schema.terms else MAX_CATEGORIES):
                self._close(name, known)
                return []
            if self._has_room(count):
                self._add(Column(name, "category", first[spelling], scale=FLAG_SCALE), count)
                known += 1
        return [] if schema.terms else [t for t in texts if counts[spellings[t]] < often]

    def _adopt_as_terms(self, name: str, texts: list[str], distinct: int) -> bool:
        """True if the values are few enough to get columns too."""
        declared = self._schema.type_of(name)
        if not self._has_room(len(texts)) or len(self._schema.groups) >= MAX_GROUPS:
            return False
        varied = distinct > 0.8 * len(texts)
        few = FEW_DECLARED if declared else FEW_CATEGORIES
        many = distinct > few or (varied and len(texts) >= ENOUGH)
        is_time = not declared and survey.are_dates(texts)
        if is_time:
            self._add_clock(name, True)
        spaced = varied and any(" " in text.strip() for text in texts[:ENOUGH])
        is_name = declared or is_time or self._schema.is_in_address(name)
        could_be_text = (many or spaced) and not (is_name or survey.are_serials(texts))
        if declared == "text" or could_be_text:
            self._add_group("words", name)
            self._add_group("letters", name)
            if many or declared:
                self._schema.prose[name] = prose_of(texts)
        if declared != "text" and not (is_time and varied):
            self._add_group("category", name)
        if many or is_time or declared == "text":
            self._schema.closed.append(name)
            return False
        return True

    def _has_room(self, count: int) -> bool:
        """Terms cost nothing while they are absent, and columns do."""
        is_rare = self._schema.terms and 16 * count < self._records
        return len(self._schema.columns) < (WIDE if is_rare else MAX_FEATURES)

    def _add_clock(self, name: str, with_columns: bool) -> None:
        if ("time", name) not in self._groups and self._add_group("time", name) and with_columns:
            for wave in ("sine", "cosine"):
                self._add(Column(name, "hour", wave, scale=2.0), ENOUGH)

    def _add(self, column: Column, uses: int) -> None:
        column.uses = uses
        self._schema.columns.append(column)
        self._columns[column.field].append(column)

    def _add_group(self, kind: Any, name: str) -> bool:
        is_added = (kind, name) not in self._groups and len(self._schema.groups) < MAX_GROUPS
        if is_added:
            self._groups.add((kind, name))
            self._schema.groups.append(Group(kind, [name]))
        return is_added

    def _close(self, name: str, known: int) -> None:
        if self._schema.terms:
            self._schema.closed.append(name)
        else:
            self._ignore(name, f"all but its first {known} categories")

    def _ignore(self, name: str, reason: str) -> None:
        if len(self._schema.ignored) < MAX_IGNORED:
            self._schema.ignored.setdefault(name, reason)
