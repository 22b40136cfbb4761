"""Streams as upstream systems send them score as well as clean twins with the same information."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from ranlsh import Model

ROWS = 4000


def accuracy(records, labels):
    return 100 * np.equal(Model().predict_learn(records, labels).labels, labels).mean()


def omitted_defaults(rng):
    for _ in range(ROWS):
        row = {"kg": rng.gauss(9, 2), "insured": rng.random() < 0.7}
        yield row, {name: value for name, value in row.items() if value}, row["insured"]


def sparse_weights(rng):
    for _ in range(ROWS):
        topic = rng.randrange(4)
        terms = rng.sample(range(15 * topic, 15 * topic + 15), 2) + rng.sample(range(60), 2)
        weights = {f"t{term}": rng.uniform(0.2, 0.6) for term in terms}
        yield {f"t{term}": 0.0 for term in range(60)} | weights, weights, topic


def unit_shrinks(rng):
    for row in range(3 * ROWS):
        clean = {"energy": rng.uniform(0, 2000), "volts": rng.uniform(220, 240)}
        sent = clean | {"energy": clean["energy"] / 1000} if row > ROWS else clean
        yield clean, sent, clean["energy"] > 100 * (clean["volts"] - 220)


def postcodes(rng):
    depots = {code: rng.randrange(2) for code in rng.sample(range(1000, 99999), 200)}
    for code in rng.choices(list(depots), k=ROWS):
        kg = rng.gauss(9, 2)
        yield {"post": f"p{code}", "kg": kg}, {"post": f"{code:05}", "kg": kg}, depots[code]


def resetting_counter(rng):
    for row in range(3 * ROWS):
        cycle, load = row % 1500, rng.uniform(0, 1500)
        yield {"cycle": cycle + 0.5, "load": load}, {"cycle": cycle, "load": load}, cycle > load


def sizes_like_unix_time(rng):
    for _ in range(ROWS):
        size, files = rng.randrange(1_080_000_000, 1_160_000_000), rng.randrange(50)
        yield {"size": size / 1e6, "files": files}, {"size": size, "files": files}, size > 1.12e9


def long_ids(rng):
    kinds = {rng.randrange(15 * 10**17, 16 * 10**17): rng.randrange(2) for _ in range(40)}
    for shop in rng.choices(list(kinds), k=ROWS):
        total = rng.gauss(30, 5)
        yield {"shop": f"s{shop}", "total": total}, {"shop": shop, "total": total}, kinds[shop]


def _times(rng, written):
    for row in range(2 * ROWS):
        time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=42 * row + rng.randrange(42))
        rest = {"total": rng.gauss(30, 5)}
        yield {"hour": time.hour} | rest, {"created": written(time)} | rest, time.hour < 6


def hour_in_text(rng):
    return _times(rng, datetime.isoformat)


def hour_in_milliseconds(rng):
    return _times(rng, lambda time: int(1000 * time.timestamp()))


def careless_spelling(rng):
    for _ in range(ROWS):
        town = rng.choice(["köln", "kiel", "bonn", "jena"])
        spellings = [town.upper(), f" {town.title()} ", town.replace("ö", "o\u0308")]
        yield {"town": town}, {"town": rng.choice(spellings)}, town < "k"


@pytest.mark.parametrize(
    "case",
    [
        omitted_defaults,
        sparse_weights,
        unit_shrinks,
        postcodes,
        resetting_counter,
        sizes_like_unix_time,
        long_ids,
        hour_in_text,
        hour_in_milliseconds,
        careless_spelling,
    ],
)
def test_a_stream_scores_as_its_clean_twin(case):
    clean, sent, labels = map(list, zip(*case(random.Random(0)), strict=True))
    assert accuracy(sent, labels) > accuracy(clean, labels) - (4 if case is unit_shrinks else 2)


@pytest.mark.parametrize("marker", [-9999, 65535])
def test_a_marker_for_no_reading_scores_as_a_gap(digits, marker):
    x, labels = digits[0][:ROWS], digits[1][:ROWS]
    lost = np.random.default_rng(0).random(x.shape) < 0.15
    gaps, markers = np.where(lost, np.nan, x), np.where(lost, marker, x)
    assert accuracy(markers, labels) > accuracy(gaps, labels) - 2
