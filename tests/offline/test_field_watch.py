"""A broken field shows in the metrics, with no label to tell of it."""

import random
from copy import deepcopy
from itertools import islice
from pathlib import Path

import msgspec
import pytest

from ranlsh import Model
from ranlsh_worker.learning.snapshot import unpack
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.serde.input.ids import id_hash
from ranlsh_worker.serving.profile_store import StoredProfile
from tests.support.offline import feed, worker
from tests.support.traffic import orders

ALERT = 0.3
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def checkpoint():
    partition = worker()
    feed(partition, list(islice(orders(0), 2500)))
    return partition


@pytest.fixture
def partition(checkpoint):
    return restarted(checkpoint)


def restarted(former):
    running = worker(model=deepcopy(former.model))
    running.server.watch.profile = deepcopy(former.server.watch.profile)
    return running


def gauges(partition, change, seed=1, count=300, labelled=False):
    rows = [change(row) for row in islice(orders(seed), count)]
    feed(partition, rows if labelled else [row | {"label": None} for row in rows])
    metrics = Metrics()
    metrics.describe(0, partition.server.watch, partition.model)
    return {
        family.name.removeprefix("ranlsh_"): {
            s.labels.get("field"): s.value for s in family.samples
        }
        for family in metrics.registry.collect()
    }


def troubles(shown):
    missing, usual = shown["field_missing_ratio"], shown["field_learned_missing_ratio"]
    return {
        *(("missing", name) for name in missing if missing[name] - usual[name] > ALERT),
        *(("shifted", name) for name, shift in shown["field_shift"].items() if shift > ALERT),
        *(("unknown", name) for name in shown["unknown_field_ratio"]),
    }


def test_a_steady_stream_shows_no_trouble(partition):
    for seed in range(1, 30):
        shown = gauges(partition, dict, seed, 128)
        assert troubles(shown) == set()
    assert shown["field_learned_missing_ratio"]["coupon"] == pytest.approx(1 / 3, abs=0.1)
    assert shown["unknown_fields"] == {None: 0}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda row: row | {"amount": None}, {("missing", "amount")}),
        (lambda row: row | {"country": ""}, {("missing", "country")}),
        (lambda row: row | {"account": None}, {("missing", "account.age")}),
        (lambda row: {"sum": row.pop("amount")} | row, {("missing", "amount"), ("unknown", "sum")}),
        (lambda row: row | {"amount": row["amount"] * 100}, {("shifted", "amount")}),
        (lambda row: row | {"amount": row["amount"] / 1000}, {("shifted", "amount")}),
        (lambda row: row | {"amount": 1e300}, {("shifted", "amount")}),
        (lambda row: row | {"amount": f"{row['amount']} EUR"}, {("shifted", "amount")}),
        (
            lambda row: row | {"account": {"age": row["account"]["age"] * 365}},
            {("shifted", "account.age")},
        ),
        (lambda row: row | {"country": "de"}, {("shifted", "country")}),
        (lambda row: row | {"country": row["country"] + "u"}, {("shifted", "country")}),
        (lambda row: row | {"amount": str(row["amount"])}, set()),
    ],
)
def test_a_broken_field_is_named(partition, change, expected):
    assert troubles(gauges(partition, change)) == expected


def test_a_field_that_is_mostly_zero_shows_a_changed_unit():
    def with_refund(unit):
        rng = random.Random(unit)
        return lambda row: row | {"refund": (rng.random() < 0.12) * row["amount"] * unit}

    partition, steady = worker(), with_refund(1)
    gauges(partition, steady, count=2500, labelled=True)
    for seed in range(2, 30):
        assert troubles(gauges(partition, steady, seed, 128)) == set()
    assert troubles(gauges(partition, with_refund(100))) == {("shifted", "refund")}


def in_cents(row):
    return row | {"amount": row["amount"] * 100}


def test_a_change_shows_until_the_model_has_learned_it(partition):
    assert ("shifted", "amount") in troubles(gauges(partition, in_cents, count=5000))
    again = restarted(partition)
    assert ("shifted", "amount") in troubles(gauges(again, in_cents))
    assert troubles(gauges(again, in_cents, count=40_000, labelled=True)) == set()


def test_the_profile_moves_on_when_a_younger_model_takes_over(partition):
    gauges(partition, dict, count=10_000, labelled=True)
    partition.model = Model()
    assert troubles(gauges(partition, in_cents, count=5000, labelled=True)) == set()


def test_a_stored_profile_still_opens(partition):
    stored = (FIXTURES / "profile-v1.msgpack").read_bytes()
    partition.server.watch.profile = unpack(stored, StoredProfile).profile
    assert troubles(gauges(partition, dict)) == set()
    shown = gauges(partition, lambda row: row | {"amount": None, "country": "de"})
    assert troubles(shown) == {("missing", "amount"), ("shifted", "country")}


def test_forgotten_records_leave_the_profile_and_the_rest_still_shows_a_change():
    partition, rows = worker(), list(islice(orders(0), 2500))
    feed(
        partition,
        [row | {"id": n, "tags": ["secret"] * (n % 10 == 0)} for n, row in enumerate(rows)],
    )
    watch = partition.server.watch
    assert b"secret" in msgspec.msgpack.encode(watch.profile)
    assert watch.forget({id_hash(str(n)) for n in range(0, len(rows), 10)})
    assert b"secret" not in msgspec.msgpack.encode(watch.profile)
    assert troubles(gauges(partition, dict)) == set()
    assert troubles(gauges(partition, in_cents)) == {("shifted", "amount")}


def test_junk_keys_are_counted_and_make_no_series(partition):
    shown = gauges(partition, lambda row: row | {row["session"]: 1})
    assert (shown["unknown_fields"], shown["unknown_field_ratio"]) == ({None: 128}, {})


def test_twenty_fields_are_watched_and_no_text_is_kept():
    partition = worker()
    feed(partition, [{"note": "top secret"}] * 300)
    assert b"secret" not in msgspec.msgpack.encode(partition.server.watch.profile)

    def widen(row):
        return row | {f"x{n}": row["amount"] * n % 7 for n in range(1, 50)}

    assert len(gauges(partition, widen, labelled=True)["field_shift"]) == 20
