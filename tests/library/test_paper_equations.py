"""The paper's equations, written out in plain NumPy, against the code that the learner runs."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ranlsh._learners.paper.hashing import HashFunction, hash_distances
from ranlsh._learners.paper.network import SVD_CUTOFF, GaussianNetwork, predict, select_units
from ranlsh._learners.paper.settings import PaperSettings
from ranlsh._learners.paper.table import BucketTable

VARIANCE = 1.5


@pytest.fixture
def records():
    """Three overlapping classes."""
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=300).astype(np.int32)
    return (rng.normal(size=(300, 4)) + 1.5 * np.eye(3, 4)[y]).astype(np.float32), y


@pytest.fixture
def codes(records):
    return HashFunction.fit(records[0], 6).codes(records[0])


@pytest.fixture
def network(records, codes):
    x, y = records
    network = GaussianNetwork.empty(VARIANCE, 4, codes.shape[1])
    network.learn(x[:80], y[:80], codes[:80], PaperSettings(local_units=1000))
    return network


def activations(x, centres):
    return np.exp(-np.square(x[:, None].astype(float) - centres).sum(axis=2) / VARIANCE)


def test_the_worked_example_has_distances_25_and_2_and_selects_the_second_centre():
    record = np.array([6, 3, 1, 10], np.int16)
    centres = np.array([[5, 12, 7, 1], [6, 2, 1, 9]], np.int16)

    assert hash_distances(centres, record).tolist() == [25, 2]
    assert select_units(centres, record, np.zeros(2), PaperSettings()).tolist() == [1]


def test_an_unbounded_tolerant_distance_selects_the_nearest_local_units():
    codes = np.array([[1], [900], [500]], np.int16)
    settings = PaperSettings(tolerant_distance=math.inf, local_units=2)

    assert select_units(codes, codes[0], np.array([9, 1, 4]), settings).tolist() == [1, 2]


def test_outputs_and_margins_follow_equations_1_2_and_8(records, network):
    x, _ = records
    z = activations(x, network.centres.T) @ network.weights

    assert_allclose(network.outputs(x), z, atol=1e-5)
    assert_allclose(network.margins(x), np.sort(z)[:, -1] - np.sort(z)[:, -2], atol=1e-5)


def test_prediction_scales_outputs_by_the_nearest_activation(records, network):
    x = records[0] * 3
    phi = activations(x, network.centres.T)

    z, remoteness = predict(network.centres, network.weights, VARIANCE, x)

    assert_allclose(z, phi @ network.weights / phi.max(axis=1, keepdims=True), atol=1e-4)
    assert_allclose(remoteness, np.sort(-VARIANCE * np.log(phi))[:, :3].mean(axis=1), rtol=1e-5)


def test_the_hash_takes_the_fewest_axes_that_hold_70_percent():
    x = np.random.default_rng(0).normal(size=(2000, 4)) * np.sqrt([1, 5, 1, 3])

    axes = HashFunction.fit(x.astype(np.float32), 8).axes

    assert_allclose(np.abs(axes), np.eye(4)[:, [1, 3]], atol=0.1)


def test_codes_follow_equation_5_and_clamp_what_lies_outside():
    hash = HashFunction(
        np.ones((1, 1), np.float32), np.float32([2]), np.float32([10]), partitions=4
    )

    codes = hash.codes(np.float32([[-50], [2], [4], [4.1], [8], [10], [50]]))

    assert codes.ravel().tolist() == [1, 1, 1, 2, 3, 4, 4]


def test_learning_follows_algorithm_1(records, codes, network):
    x, y = records
    targets = np.eye(3)[y]
    units, weights = [], np.zeros((0, 3))

    def error(rows):
        return targets[rows] - activations(x[rows], x[units]) @ weights

    for row in range(80):
        novel = all(np.linalg.norm(x[row] - x[units], axis=1) > VARIANCE**0.5 / 2)
        if not (np.linalg.norm(error([row])) > 0.5 and novel):
            near = np.abs(codes[units] - codes[row]).sum(axis=1) <= 3
            rows = [row, *np.array(units)[near]]
            phi = activations(x[rows], x[rows[1:]])
            weights[near] += np.linalg.pinv(phi, rcond=SVD_CUTOFF) @ error(rows)
        if np.linalg.norm(error([row])) > 0.5:
            weights = np.vstack([weights, error([row])])
            units.append(row)

    assert 20 < len(units) < 80
    assert_array_equal(network.centres.T, x[units])
    assert_allclose(network.weights, weights, atol=1e-3)


def test_the_table_follows_algorithms_4_and_5(records, codes, network):
    x, _ = records
    members, trained = {}, set()
    for record, code in zip(x, map(tuple, codes), strict=True):
        members.setdefault(code, []).append(record)
        prototype = np.mean(members[code], axis=0, keepdims=True)
        if network.margins(prototype)[0] > 0.05:
            trained.add(code)

    table = BucketTable.empty(4, codes.shape[1])
    table.update(x[:100], codes[:100], network)
    table.update(x[100:], codes[100:], network)

    assert 0 < len(trained) < len(members)
    assert table.select(codes).tolist() == [tuple(code) not in trained for code in codes]
    assert_allclose(table.prototypes, [np.mean(m, axis=0) for m in members.values()], atol=1e-5)
