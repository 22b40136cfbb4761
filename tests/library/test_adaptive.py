"""The default model's behaviour."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from ranlsh import Model

HALF = 5496


def trained(x, y, **settings):
    model = Model(**settings)
    model.learn(x, y)
    return model


def right(predictions, y):
    return np.array(predictions.labels) == y


def test_is_accurate_and_honest_from_a_part_of_the_records(digits):
    x, y = digits
    model = trained(x[:HALF], y[:HALF])
    predictions = model.predict(x[HALF:])
    hits, confidence = right(predictions, y[HALF:]), predictions.probabilities.max(axis=1)
    gaps = np.bincount((confidence * 15).astype(int), hits - confidence)
    assert hits.mean() >= SVC().fit(x[:HALF], y[:HALF]).score(x[HALF:], y[HALF:]) - 0.02
    assert np.abs(gaps).sum() / len(hits) <= 0.05
    assert model.selected < 0.4 * HALF


def test_predicts_from_the_first_label_on():
    predictions = Model().predict_learn([[1, 2], [8, 9], [1, 3], [9, 9]], ["a", "b", "a", "b"])
    assert predictions.labels == [None, "a", "a", "b"]
    assert not predictions.ready.any()


def test_follows_a_relabelling(digits):
    x, y = digits
    relabelled = np.r_[y[:HALF], (y[HALF:] + 1) % 10]
    steady, changed = (right(Model().predict_learn(x, z), z)[-2000:] for z in (y, relabelled))
    assert changed.mean() > steady.mean() - 0.03


def test_knows_a_class_that_was_long_absent(digits):
    x, y = digits
    rng = np.random.default_rng(0)
    model = trained(x[:3000], y[:3000], max_units=1024)
    others = rng.choice(np.flatnonzero(y[:8000] != 0), 100_000)
    model.learn(x[others] + rng.normal(0, 10, (len(others), 16)), y[others])
    zeros = x[8000:][y[8000:] == 0]
    assert model.units == 1024
    assert right(model.predict(zeros), 0).mean() > 0.9


def test_knows_classes_that_were_absent_while_others_came(digits):
    x, y = digits
    rng = np.random.default_rng(0)
    model = trained(x[:3000][y[:3000] < 5], y[:3000][y[:3000] < 5])
    newcomers = rng.choice(np.flatnonzero(y[:8000] >= 5), 20_000)
    model.learn(x[newcomers] + rng.normal(0, 3, (len(newcomers), 16)), y[newcomers])
    old = y[8000:] < 5
    assert right(model.predict(x[8000:][old]), y[8000:][old]).mean() > 0.9


def test_learns_classes_that_come_one_after_another(digits):
    x, y = digits
    order = np.argsort(y[:HALF], kind="stable")
    assert right(trained(x[order], y[order]).predict(x[HALF:]), y[HALF:]).mean() > 0.8


def test_keeps_a_class_of_one_in_a_thousand_while_noise_fills_the_budget():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150_000, 6))
    y = (x[:, 0] * x[:, 1] + rng.normal(0, 0.3, len(x)) > 0).astype(int)
    rare = rng.random(len(x)) < 0.001
    x[rare], y[rare] = 0.5 * x[rare] + [0, 0, 3, -3, 3, 0], 2
    model = Model(max_units=512)
    alarms = model.predict_learn(x, y).probabilities[30_000:, model.classes.index(2)] > 0.3
    assert model.units == 512
    assert alarms[rare[30_000:]].mean() > 0.8
    assert rare[30_000:][alarms].mean() > 0.8


def test_similarity_tells_a_class_that_was_never_learned(digits):
    x, y = digits
    areas = []
    for unseen in range(10):
        known = y[:HALF] != unseen
        similarity = trained(x[:HALF][known], y[:HALF][known]).predict(x[HALF:]).similarity
        areas.append(roc_auc_score(y[HALF:] != unseen, similarity))
    assert np.mean(areas) >= 0.9


def test_finds_the_features_that_matter():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 12))
    relevance = trained(x, x[:, 3] * x[:, 7] > 0).relevance()
    assert set(list(relevance)[:2]) == {"3", "7"}


@pytest.mark.parametrize("max_units", [4096, 12_000])
def test_hash_search_finds_what_exact_search_finds(digits, max_units):
    """This looks inside, for no public answer lists the units that were passed over."""
    x, y = digits
    rng = np.random.default_rng(0)
    rows = rng.choice(HALF, 120_000)
    model = trained(x[rows] + rng.normal(0, 20, (len(rows), 16)), y[rows], max_units=max_units)
    learner, encoder = model._pipeline.learner, model._pipeline.encoder
    state, found = learner.state(), []
    centres = state["units.centres"]
    ages = state["scalars"]["age_weight"] * (model.version - state["units.born"])
    assert model.units == max_units
    for query in encoder.encode(x[-300:].tolist()).x:
        nearest = np.argsort((centres - query) ** 2 @ learner.relevance() + ages)[:3]
        learner.active_units(query)
        found += np.isin(nearest, learner._work.active).tolist()
    assert np.mean(found) > 0.95


def test_takes_wide_embeddings_and_a_thousand_classes():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(1000, 1536)), rng.integers(1000, size=5000)
    x = centres[y] + rng.normal(0, 0.5, (len(y), 1536))
    model = trained(x[:4500], y[:4500])
    assert len(model.classes) > 980
    assert right(model.predict(x[4500:]), y[4500:]).mean() > 0.9
