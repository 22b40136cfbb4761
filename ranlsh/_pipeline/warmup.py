"""A young model's labelled records, and the counts at which a model takes stock."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ranlsh._features.codes import drop_doubtful_codes
from ranlsh._features.crosses import add_contrasts
from ranlsh._features.encoder import Encoded, Encoder
from ranlsh._features.review import fit
from ranlsh._features.schema import Schema
from ranlsh._features.values import Fields, Record, flatten
from ranlsh._learners.contract import ARRIVAL, PLAIN_ARRIVAL, UNLABELLED, Arrivals, Ints

REFITS = (1, 2, 8, 32, 128, 512, 2048)
"""At these counts of labelled records, while it warms up, a model starts afresh."""
REVIEW = 512
"""After that, its fields and classes are reviewed once in this many."""
_ENOUGH_FOR_CONTRASTS = 128


def next_milestone(version: int, warm_up: int) -> int:
    if version < warm_up:
        return min(count for count in (*REFITS, warm_up) if count > version)
    return (version // REVIEW + 1) * REVIEW


@dataclass
class FirstRecords:
    records: list[Fields] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)
    arrivals: list[tuple[int, int, bool, float]] = field(default_factory=list)
    """The place, delay, `asked` and weight of each label whose arrival was not plain."""

    def add(
        self, records: Sequence[Record], y: Ints, arrivals: Arrivals | None, schema: Schema
    ) -> None:
        for row in np.flatnonzero(y != UNLABELLED).tolist():
            fields = flatten(records[row])
            if str in set(map(type, fields.values())):
                fields = dict(zip(fields, map(schema.kept, fields.values()), strict=True))
            self.records.append(fields)
            if arrivals is not None and arrivals[row].item() != PLAIN_ARRIVAL:
                delay, asked, weight = arrivals[row].item()
                self.arrivals.append((len(self.classes), delay, asked, weight))
            self.classes.append(int(y[row]))

    def all_arrivals(self) -> Arrivals:
        arrivals = np.full(len(self.classes), np.array(PLAIN_ARRIVAL, ARRIVAL))
        for place, delay, asked, weight in self.arrivals:
            arrivals[place] = delay, asked, weight
        return arrivals

    def encode_afresh(self, old: Schema) -> tuple[Encoder, Encoded]:
        """By a new schema with the old one's settings, which is fitted to these records."""
        schema = Schema(old.terms, old.types)
        fit(schema, self.records)
        drop_doubtful_codes(schema, self.records, self.classes)
        encoder = Encoder(schema)
        encoded = encoder.encode(self.records)
        is_enough = schema.terms and len(self.records) >= _ENOUGH_FOR_CONTRASTS
        if is_enough and add_contrasts(schema, encoded.x):
            schema.clear_tallies()
            encoder = Encoder(schema)
            encoded = encoder.encode(self.records)
        return encoder, encoded
