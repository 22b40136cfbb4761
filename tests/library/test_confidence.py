"""Probabilities are true under late labels, for a rare class, and when labels were asked for."""

import itertools
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import ranlsh
from ranlsh import Model


def turning(count, period=3000):
    """Four blobs that circle, so that the newest labels say far more than older ones."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=count)
    angle = 2 * np.pi * (y / 4 + np.arange(count) / period)
    return np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.15, (count, 2)), y


def serve(x, y, delay, *, told=True, step=50):
    """Each row's confidence and whether it was right, as a library user would get them."""
    model, confidence, right, versions = Model(), [], [], []
    for start in range(0, len(y), step):
        served = model.predict(x[start : start + step])
        confidence += served.top(1)[1].ravel().tolist()
        right += (np.array(served.labels) == y[start : start + step]).tolist()
        versions += served.versions.tolist()
        if start >= delay:
            due = slice(start - delay, start - delay + step)
            model.learn(x[due], y[due], delay=told * (model.version - np.array(versions[due])))
    return np.array(confidence[len(y) // 2 :]), np.array(right[len(y) // 2 :])


def test_confidence_is_for_the_delay_that_the_model_is_told():
    x, y = turning(16_000)
    (told, right), (untold, right_untold) = serve(x, y, 800), serve(x, y, 800, told=False)
    assert untold.mean() - right_untold.mean() > 0.3
    assert abs(told.mean() - right.mean()) < 0.08


def test_late_labels_cost_a_steady_stream_little(digits):
    (confidence, right), (_, at_once) = serve(*digits, 1000), serve(*digits, 0)
    assert right.mean() > at_once.mean() - 0.01
    assert abs(confidence.mean() - right.mean()) < 0.02


def test_confidence_returns_once_labels_come_at_once_again():
    (x, y), model = turning(9000), Model()
    model.learn(x[:6000], y[:6000], delay=500)
    assert model.predict_learn(x[6000:], y[6000:]).top(1)[1][1000:].mean() > 0.95


@pytest.mark.parametrize("delay", [0, 1000])
def test_the_mean_score_of_a_rare_class_is_its_rate(delay):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40_000, 4))
    y = rng.random(len(x)) < 1 / (1 + np.exp(8 - 3 * x[:, 0]))
    predictions = Model().predict_learn(x, y, delay=delay)
    score = predictions.probabilities[20_000:, predictions.classes.index(True)]
    assert score.mean() == pytest.approx(y[20_000:].mean(), rel=0.15)
    assert roc_auc_score(y[20_000:], score) > 0.85


@pytest.mark.parametrize("delay", [0, 1000])
def test_the_first_positive_after_many_negatives_does_not_flag_the_rest(delay):
    rng, model = random.Random(0), Model()
    clicks = [{"app": f"a{rng.randrange(50)}", "os": f"o{rng.randrange(9)}"} for _ in range(3000)]
    model.learn(clicks[:2000], [0] * 1999 + [1], delay=delay)
    assert model.predict(clicks[2000:]).probabilities[:, 1].mean() < 0.1


def test_a_second_class_that_keeps_coming_is_still_learned_quickly():
    x, model = np.random.default_rng(0).normal(size=(2100, 2)), Model()
    model.learn(x[:2000], ["old"] * 2000)
    assert model.predict_learn(x[2000:] + 5, ["new"] * 100).labels.count("old") <= 5


def test_labels_of_doubtful_records_do_not_drive_the_confidence_down(digits):
    (x, y), model, rng = digits, Model(), np.random.default_rng(0)
    model.learn(x[:50], y[:50])
    for start in range(50, 9000, 100):
        best = model.predict(x[start : start + 100]).top(2)[1]
        rows = start + np.r_[np.argsort(best[:, 0] - best[:, 1])[:4], rng.integers(100)]
        model.learn(x[rows], y[rows], asked=[True] * 4 + [False])
    served = model.predict(x[9100:])
    assert served.top(1)[1].mean() == pytest.approx(np.mean(served.labels == y[9100:]), abs=0.05)


def test_labels_that_were_asked_for_do_not_count_as_noise(digits):
    def confidence(asked):
        (x, y), model = digits, Model()
        model.learn(x[:3000], y[:3000])
        model.learn(np.repeat(x[3000:3001], 500, axis=0), np.arange(500) % 10, asked=asked)
        return model.predict(x[9000:]).top(1)[1].mean()

    assert confidence(asked=True) > confidence(asked=False) + 0.1


def eventful(count):
    """Delays of all kinds. Fields, classes and words come and go, and one class is rare."""
    rng = random.Random(0)
    for row in range(count):
        label = rng.choice("abcdefghijklmnopqrst"[: 3 if row < 1500 else 20])
        label = "rare" if rng.random() < 0.01 else "once" if row == 40 else label
        record = {"x": rng.gauss(ord(label[0]), 1) + row / 500, "shop": f"s{rng.randrange(300)}"}
        record["note"] = f"the parcel {label} went to gate {rng.randrange(row + 1)} in the end"
        record |= {"early": rng.random()} if row < 300 else {}
        record |= {"newer": rng.random()} if row > 900 else {}
        delay = 0 if row < 100 or 2000 < row < 2500 else rng.randrange(400)
        yield record, label if row % 5 else None, delay, rng.random() < 0.2


def test_no_cut_and_no_save_changes_a_model_with_late_labels():
    rows = list(eventful(4000))

    def run(cuts, reload):
        model, predictions = Model(max_units=256), []
        for start, end in itertools.pairwise([0, *cuts, len(rows)]):
            model = Model.from_bytes(model.to_bytes()) if reload else model
            records, labels, delay, asked = zip(*rows[start:end], strict=True)
            predictions += model.predict_learn(records, labels, delay=delay, asked=asked)
        return predictions, model.to_bytes()

    whole = run([], reload=False)
    assert run(range(1, len(rows)), reload=False) == whole
    cuts = {*range(98, 112), 639, 640, 641, *random.Random(1).sample(range(1, len(rows)), 40)}
    assert run(sorted(cuts), reload=True) == whole


def test_a_delay_of_nothing_is_no_delay(digits):
    x, y = (each[:1500] for each in digits)
    plain, told = Model(), Model()
    plain.learn(x, y)
    told.learn(x, y, delay=np.zeros(len(y), int), asked=[False] * len(y))
    assert told.to_bytes() == plain.to_bytes()


@pytest.mark.parametrize("kind", ranlsh.MODELS)
def test_every_kind_takes_a_delay(kind):
    model = Model(kind)
    model.learn_one({"x": 1}, "a", delay=2**53, asked=True)
    assert model.version == 1


@pytest.mark.parametrize(
    ("arrival", "message"),
    [
        ({"delay": -1}, "at least 0"),
        ({"delay": float("nan")}, "finite"),
        ({"delay": [1, 2, 3]}, "each of 2 records"),
        ({"delay": "6h"}, "numeric"),
        ({"asked": None}, "numeric"),
    ],
)
def test_a_bad_arrival_is_named_and_nothing_is_learned(arrival, message):
    model = Model()
    with pytest.raises(ValueError, match=message):
        model.learn([{"x": 1}, {"x": 2}], ["a", "b"], **arrival)
    assert model.version == 0
