"""A weight says how many records one stands for."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import ranlsh.river
import ranlsh.sklearn
from ranlsh import Model


def risks(count, bias, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 3))
    return x, rng.random(count) < 1 / (1 + np.exp(-(bias + 1.5 * x[:, 0] - x[:, 1])))


def scores(x, y, fresh, **arrival):
    model = Model()
    model.learn(x, y, **arrival)
    return model.predict(fresh).probabilities[:, model.classes.index(True)]


@pytest.mark.parametrize("delay", [0, 100])
@pytest.mark.parametrize("bias", [-2, 0])
@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_scores_stay_true_when_a_tenth_of_the_negatives_stand_for_all(bias, delay, unit):
    (x, y), (fresh, truth) = risks(60_000, bias), risks(20_000, bias, seed=1)
    kept = y | (np.arange(len(y)) % 10 == 0)
    weight = unit * np.where(y[kept], 1, 10)
    stated = scores(x[kept], y[kept], fresh, weight=weight, delay=delay)
    assert stated.mean() == pytest.approx(truth.mean(), rel=0.25)


def test_easy_negatives_can_be_thinned():
    (x, y), (fresh, truth) = risks(100_000, -5), risks(50_000, -5, seed=1)
    is_easy = ~y & (scores(x[:10_000], y[:10_000], x) < 0.1)
    kept = ~is_easy | (np.arange(len(y)) % 10 == 0)
    whole = scores(x, y, fresh)
    thinned = scores(x[kept], y[kept], fresh, weight=np.where(is_easy, 10, 1)[kept])
    assert kept.mean() < 0.4
    assert thinned.mean() == pytest.approx(whole.mean(), rel=0.2)
    assert average_precision_score(truth, thinned) > 0.9 * average_precision_score(truth, whole)


def test_a_weight_of_one_is_no_weight_and_one_of_zero_is_no_label():
    x, y = risks(1500, 0)
    is_kept = np.arange(len(y)) % 3 > 0
    plain, weighted = Model(), Model()
    plain.learn(x[is_kept], y[is_kept])
    weighted.learn(x, y, weight=is_kept.astype(float))
    assert weighted.to_bytes() == plain.to_bytes()


@pytest.mark.parametrize("reasons", [0, 2])
@pytest.mark.parametrize("size", [1, 37, 5000])
def test_serving_between_the_labels_leaves_the_model_that_learning_alone_does(size, reasons):
    rng = np.random.default_rng(0)
    x, y = risks(2400, -3)
    records = [{"x": a, "y": b, "shop": f"s{int(40 * c)}"} for a, b, c in x.tolist()]
    is_labelled = rng.random(len(y)) < 0.6
    labels = np.where(is_labelled, y, None)
    arrival = {
        "delay": rng.choice([0, 0, 30, 200], len(y)),
        "asked": rng.random(len(y)) < 0.1,
        "weight": rng.choice([0.5, 1, 10], len(y)),
    }
    alone, serving = Model(), Model()
    alone.learn(
        [record for record, label in zip(records, labels, strict=True) if label is not None],
        labels[is_labelled],
        **{name: values[is_labelled] for name, values in arrival.items()},
    )
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        part = {name: values[rows] for name, values in arrival.items()}
        serving.predict_learn(records[rows], labels[rows], reasons=reasons, **part)
        if start % 370 == 0:
            serving = Model.from_bytes(serving.to_bytes())
    assert serving.to_bytes() == alone.to_bytes()


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "heavy", None, [1, 2, 3], [1, -2]])
def test_a_bad_weight_is_named_and_nothing_is_learned(weight):
    model = Model()
    with pytest.raises(ValueError, match="weight"):
        model.learn([[1], [2]], ["a", "b"], weight=weight)
    assert model.version == 0


def test_the_papers_models_refuse_what_they_would_ignore():
    model = Model("kmeans")
    model.learn([[1], [2]], ["a", "b"], weight=[1, 0])
    with pytest.raises(ValueError, match="only the adaptive model"):
        model.learn_one([2], "b", weight=3)
    assert model.version == 1


def test_the_adapters_pass_weights_on():
    x, y = risks(600, 0)
    weights, direct = np.where(y, 1, 5), Model()
    direct.learn(x.tolist(), y.tolist(), weight=weights)
    expected = direct.predict(x).probabilities

    estimator = ranlsh.sklearn.RANLSHClassifier(shuffle=False)
    estimator.fit(x[:300], y[:300], sample_weight=weights[:300])
    estimator.partial_fit(x[300:], y[300:], sample_weight=weights[300:])
    assert (estimator.model_.predict(x).probabilities == expected).all()

    learner = ranlsh.river.RANLSHClassifier()
    for row, label, weight in zip(x.tolist(), y.tolist(), weights.tolist(), strict=True):
        learner.learn_one(dict(enumerate(row)), label, w=weight)
    assert (learner.model.predict(x).probabilities == expected).all()
