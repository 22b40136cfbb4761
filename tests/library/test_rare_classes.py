"""Rare classes: faint rates, sharp rules, drift, and ids that tell too late."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from ranlsh import Model, Table


def table(**columns):
    return Table({name: np.asarray(column).tolist() for name, column in columns.items()})


def scores(predictions):
    return predictions.probabilities[:, predictions.classes.index(True)]


def payments(count, seed=0):
    """Fraud is a large amount, or two signs together. Ten more fields are noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 13))
    is_risky = (x[:, 0] > 2.5) | ((x[:, 1] > 1.5) & (x[:, 2] < -1.2))
    return x, rng.random(count) < np.where(is_risky, 0.9, 0.001), is_risky


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("slots", [10, 100])
def test_faint_rates_are_ranked_as_counting_ranks_them(slots, seed):
    rng, known = np.random.default_rng(seed), 30_000 if slots == 10 else 100_000
    slot = rng.integers(slots, size=known + 50_000)
    y = rng.random(len(slot)) < 0.004 * (slot % 10 + 1)
    records = table(slot=np.char.add("s", slot.astype(str)))
    model = Model()
    served = scores(model.predict_learn(records[:known], y[:known]))
    counted = (np.bincount(slot[:known], y[:known]) / np.bincount(slot[:known]))[slot[known:]]
    stated = scores(model.predict(records[known:]))
    assert roc_auc_score(y[known:], stated) > roc_auc_score(y[known:], counted) - 0.02
    assert served[known // 2 :].mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize("delay", [0, 5000])
def test_sharp_rules_are_found_among_noise(delay):
    (x, y, _), (fresh, truth, is_risky) = payments(60_000), payments(40_000, seed=1)
    model = Model()
    model.learn(x, y, delay=delay)
    found = average_precision_score(truth, scores(model.predict(fresh)))
    assert found > 0.9 * average_precision_score(truth, is_risky)


def test_a_new_pattern_takes_the_place_of_the_old():
    x, y, _ = payments(120_000)
    x[60_000:] = x[60_000:, ::-1]
    stated = scores(Model().predict_learn(x, y))
    before, after = slice(40_000, 60_000), slice(100_000, None)
    assert roc_auc_score(y[after], stated[after]) > roc_auc_score(y[before], stated[before]) - 0.05


def test_ids_whose_labels_tell_too_late_do_no_harm():
    """A terminal is abused for a short while, which is over before its first label comes."""
    rng, count, delay = np.random.default_rng(0), 80_000, 8000
    terminal, amount = rng.integers(300, size=count), rng.normal(size=count)
    is_abused = (rng.random((count // 4000, 300)) < 0.1)[np.arange(count) // 4000, terminal]
    y = is_abused | (rng.random(count) < 1 / (1 + np.exp(3 - 2 * amount)))
    areas = []
    for fields in ({}, {"terminal": np.char.add("t", terminal.astype(str))}):
        model, records = Model(), table(amount=amount, **fields)
        model.learn(records[: -2 * delay], y[: -2 * delay], delay=delay)
        areas.append(roc_auc_score(y[-delay:], scores(model.predict(records[-delay:]))))
    assert areas[1] > areas[0] - 0.01


@pytest.mark.parametrize("delay", [0, 300])
def test_no_cut_and_no_save_changes_a_model_with_trees(delay):
    """Fields come and go, a third class appears, and in the end the rare one is common."""
    x, y, _ = payments(26_000)
    records = [dict(zip("abcdefghijklm", row, strict=True)) for row in x.tolist()]
    for row, record in enumerate(records):
        record["shop"] = f"s{row * 7 % 101}"
        if row < 60:
            record |= {f"old{i}": x[row, i % 13] * i for i in range(20)}
        if row > 3000:
            record["new"] = x[row - 1, 0]
    labels = np.where(y | (np.arange(len(y)) > 12_000), "fraud", "fine")
    labels[5000::700] = "test"
    whole, parts, stated = Model(), Model(), []
    expected = whole.predict_learn(records, labels, delay=delay)
    for start in range(0, len(y), 1300):
        rows = slice(start, start + 1300)
        stated += parts.predict_learn(records[rows], labels[rows], delay=delay)
        parts = Model.from_bytes(parts.to_bytes())
    assert "old1" not in whole.fields
    assert stated == list(expected)
    assert parts.to_bytes() == whole.to_bytes()
    assert expected.probabilities[1:].sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_a_common_value_in_a_long_tail_is_not_taken_for_a_missing_one():
    """Amounts are small at first. Large ones then begin, and later one of those is frequent."""
    rng = np.random.default_rng(0)
    amount = rng.normal(50, 5, 4096)
    amount[600::10] = rng.uniform(200, 2000, len(amount[600::10]))
    amount[2005::10] = 999
    model = Model()
    model.learn(table(amount=amount), amount > 100)
    assert "999" not in model.fields["amount"]
