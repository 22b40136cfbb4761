"""The published model and its baselines, through `Model`."""

import math

import numpy as np
import pytest
import scipy.linalg
from threadpoolctl import threadpool_limits

from ranlsh import Model
from ranlsh._learners.paper import table


def trained(kind, x, y, **settings):
    model = Model(kind, **settings)
    model.learn(x, y)
    model.flush()
    return model


def accuracy(model, x, y):
    return np.mean(np.array(model.predict(x).labels) == y)


def test_pendigits_comes_near_the_published_accuracy_from_a_few_selected_records(digits):
    x, y = digits
    model = trained("paper", x[:5496], y[:5496])

    assert accuracy(model, x[5496:], y[5496:]) > 0.978 - 0.015
    assert 10 < model.selected - 500 < 200


def test_the_baselines_differ_in_what_they_select(digits):
    x, y = digits
    ran, margin = (trained(kind, x[:1500], y[:1500]) for kind in ("ran", "ran-mrg"))

    assert ran.selected == 1500
    assert 500 < margin.selected < 600
    assert ran.buckets == margin.buckets == 0
    assert min(accuracy(model, x[9000:], y[9000:]) for model in (ran, margin)) > 0.95


def test_records_wait_for_their_block(digits):
    x, y = digits
    model = Model("paper", initial_records=100)

    labels = model.predict_learn(x[:1099], y[:1099]).labels
    assert labels[:100] == [None] * 100
    assert None not in labels[100:]
    assert (model.selected, model.pending) == (100, 999)

    model.learn_one(x[1099], y[1099])
    assert model.pending == 0
    assert model.selected > 100


def test_cuts_and_reloads_around_block_ends_change_nothing(digits):
    x, y = digits[0][:2700], [None if row % 7 == 0 else d for row, d in enumerate(digits[1][:2700])]
    whole, cut = Model("paper", initial_records=60), Model("paper", initial_records=60)
    expected = list(whole.predict_learn(x, y))

    found = []
    for rows in np.split(np.arange(2700), [1, 69, 70, 71, 1236, 1237, 1238, 2500]):
        found += cut.predict_learn(x[rows], [y[row] for row in rows])
        cut = Model.from_bytes(cut.to_bytes())

    assert found == expected
    assert cut.to_bytes() == whole.to_bytes()


def test_the_number_of_blas_threads_changes_nothing():
    x = np.random.default_rng(0).normal(size=(700, 300))
    models = set()
    for threads in 1, 4:
        with threadpool_limits(threads):
            models.add(trained("paper", x, x[:, 0] > 0, initial_records=200).to_bytes())

    assert len(models) == 1


def test_learning_goes_on_when_the_quick_svd_does_not_converge(digits, monkeypatch):
    def slow_only(*arguments, lapack_driver=None, lstsq=scipy.linalg.lstsq, **options):
        if lapack_driver != "gelss":
            raise np.linalg.LinAlgError
        return lstsq(*arguments, lapack_driver=lapack_driver, **options)

    monkeypatch.setattr(scipy.linalg, "lstsq", slow_only)
    x, y = digits

    assert accuracy(trained("paper", x[:300], y[:300]), x[9000:], y[9000:]) > 0.9


def test_more_partitions_make_more_buckets(digits):
    x, y = digits[0][:600], digits[1][:600]
    coarse, fine = (trained("paper", x, y, initial_records=100, partitions=p) for p in (2, 32))

    assert coarse.buckets <= 2**4 < 400 < fine.buckets


def test_a_full_table_starts_again(monkeypatch):
    monkeypatch.setattr(table, "MAX_BUCKETS", 1500)
    x = np.random.default_rng(0).normal(size=(8000, 12))

    model = trained("paper", x, x[:, 0] > 0, initial_records=100, partitions=16)

    assert model.buckets < 1500 + 1000


def test_at_the_budget_a_new_class_takes_the_place_of_weak_units(digits):
    x, y = digits
    old = y[:1000] != 4
    model = trained("paper", x[:1000][old], y[:1000][old], max_units=60, partitions=16)
    assert model.units == 60

    model.learn(x[1000:5000], y[1000:5000])

    assert model.units == 60
    assert accuracy(model, x[9000:][y[9000:] == 4], 4) > 0.5


def test_a_field_that_comes_late_is_used():
    rng = np.random.default_rng(0)
    model = Model("ran", initial_records=100)
    model.learn([{"noise": value} for value in rng.normal(size=100)], ["a", "b"] * 50)
    records = [{"noise": n, "late": late} for n, late in rng.normal(size=(2500, 2))]
    labels = np.array(["a" if record["late"] > 0 else "b" for record in records])

    model.learn(records[:2000], labels[:2000])

    assert accuracy(model, records[2000:], labels[2000:]) > 0.8


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_it_initialises_on_identical_records_of_one_class(rows):
    model = trained("paper", [[1.0, 2.0]] * rows, ["only"] * rows)

    assert model.predict_one([1e9, 2.0]).probabilities == {"only": 1.0}


@pytest.mark.parametrize(
    "setting",
    [
        {"partitions": 1},
        {"partitions": 4.5},
        {"tolerant_distance": -1},
        {"tolerant_distance": math.nan},
        {"tolerant_distance": "far"},
        {"initial_records": 0},
        {"local_units": 0},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Model("paper", **setting)
