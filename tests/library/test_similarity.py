"""The three measures against their batch definitions, and the two classifiers on each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ranlsh import Model
from ranlsh._learners.similarity.measures import MEASURES, update_inverse

HOSTS = ["takagi-sugeno", "kmeans"]


def mahalanobis(x, records):
    centred = records - records.mean(axis=0)
    covariance = (np.eye(len(x)) + centred.T @ centred) / len(records)
    return (x - records.mean(axis=0)) @ np.linalg.solve(covariance, x - records.mean(axis=0))


DISTANCES = {
    "euclidean": lambda x, records: np.square(x - records.mean(axis=0)).sum(),
    "mahalanobis": mahalanobis,
    "incremental": lambda x, records: np.square(x - records).sum(axis=1).mean(),
}


def blobs(rows, features, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    return 4 * rng.normal(size=(classes, features))[y] + rng.normal(size=(rows, features)), y


@pytest.mark.parametrize("name", MEASURES)
def test_a_measure_equals_its_batch_definition(name):
    rng = np.random.default_rng(0)
    sets = [rng.normal(size=(count, 5)) @ rng.normal(size=(5, 5)) for count in (1, 2, 500)]
    x = rng.normal(size=5)
    measure = MEASURES[name]()
    for index, records in enumerate(sets):
        measure.start(index, records[0])
        for record in records[1:]:
            measure.add(index, record)

    assert_allclose(measure.similarities(x), [1 / (1 + DISTANCES[name](x, s)) for s in sets])


@pytest.mark.parametrize("name", MEASURES)
def test_an_added_feature_counts_as_0_in_earlier_records(name):
    x, *records = np.random.default_rng(0).normal(size=(21, 3))
    records = np.array(records)
    records[:10, 2] = 0
    measure = MEASURES[name]()

    measure.start(0, records[0, :2])
    for record in records[1:10]:
        measure.add(0, record[:2])
    measure.resize(sets=1, features=3)
    for record in records[10:]:
        measure.add(0, record)

    assert_allclose(measure.similarities(x), 1 / (1 + DISTANCES[name](x, records)))


def test_recursive_least_squares_equals_the_weighted_batch_fit():
    rng = np.random.default_rng(0)
    x, targets, weights = rng.normal(size=(50, 4)), rng.normal(size=50), rng.random(50)
    inverse, fit = np.eye(4), np.zeros(4)

    for record, target, weight in zip(x, targets, weights, strict=True):
        fit += (target - fit @ record) * update_inverse(inverse, record, weight)

    assert_allclose(fit, np.linalg.solve(np.eye(4) + x.T * weights @ x, x.T * weights @ targets))


@pytest.mark.parametrize("similarity", MEASURES)
@pytest.mark.parametrize("kind", HOSTS)
def test_every_pairing_learns_from_the_first_record_and_survives_a_reload(kind, similarity):
    x, y = blobs(700, 6, 4)
    whole, cut = Model(kind, similarity=similarity), Model(kind, similarity=similarity)
    predictions = list(whole.predict_learn(x, y))
    cut.learn(x[:600], y[:600])
    cut = Model.from_bytes(cut.to_bytes())

    assert predictions[1].label == y[0]
    assert np.mean([p.label for p in predictions[100:]] == y[100:]) > 0.97
    assert list(cut.predict_learn(x[600:], y[600:])) == predictions[600:]


@pytest.mark.parametrize("kind", HOSTS)
def test_wide_records_are_learned_without_matrices_of_their_width(kind):
    x, y = blobs(60, 1536, 2)
    x[:, :128] = np.random.default_rng(1).normal(size=(60, 128))
    model = Model(kind, similarity="mahalanobis", max_units=4)

    model.learn(x[:40], y[:40])

    assert model.predict(x[40:]).labels == y[40:].tolist()
    assert len(model.to_bytes()) < 1536**2 * 8 / 4


def test_at_the_budget_a_new_class_takes_a_cluster_from_the_class_with_most():
    model = Model("kmeans", max_units=4)

    model.learn([[0], [10], [11], [12], [30]], ["a", "b", "b", "b", "c"])

    assert model.units == 4
    assert model.predict([[0], [11], [30]]).labels == ["a", "b", "c"]


def test_an_unknown_measure_is_answered_with_the_known_ones():
    with pytest.raises(ValueError, match="euclidean, mahalanobis, incremental"):
        Model("kmeans", similarity="cosine")
