"""`evaluate --weight-field`: each row counts for as many records as it stands for."""

import random

import numpy as np
import pytest
from sklearn import metrics

from tests.support.offline import write_csv

WEIGHTED = ("--positive", 1, "--weight-field", "w")


def views(count, seed):
    """About one in 45 is clicked."""
    rng = random.Random(seed)
    slots = rng.choices(range(10), k=count)
    return [{"slot": f"s{n}", "label": int(rng.random() < 0.004 * (n + 1))} for n in slots]


def sampled(rows):
    """All clicks, and a tenth of the rest."""
    rng = random.Random(0)
    kept = [row for row in rows if row["label"] or rng.random() < 0.1]
    return [row | {"w": 1 if row["label"] else 10} for row in kept]


@pytest.mark.parametrize("options", [(), ("--label-delay", 20)])
def test_the_figures_are_those_of_weighted_rows(evaluated, options):
    rows = sampled(views(10_000, 1))
    report, answers = evaluated(rows, *WEIGHTED, "--threshold", 0.03, *options)
    pairs = zip(rows, answers, strict=True)
    truth, weights, flagged, scores = np.array(
        [
            (row["label"], row["w"], answer["prediction"] in (1, "1"), answer["score"])
            for row, answer in pairs
            if answer["score"] is not None
        ]
    ).T
    expected = {
        "accuracy": metrics.accuracy_score(truth, flagged, sample_weight=weights),
        "precision": metrics.precision_score(truth, flagged, sample_weight=weights),
        "roc_auc": metrics.roc_auc_score(truth, scores, sample_weight=weights),
        "log_loss": metrics.log_loss(truth, scores, sample_weight=weights),
        "mean_score": np.average(scores, weights=weights),
        "positive_rate": np.average(truth, weights=weights),
        "majority_accuracy": 1 - np.average(truth, weights=weights),
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_scores_learned_from_a_sample_are_true_of_the_whole(evaluate, tmp_path):
    sample = write_csv(tmp_path / "sample.csv", sampled(views(30_000, 1)))
    fresh = write_csv(tmp_path / "fresh.csv", views(10_000, 2))
    report = evaluate(sample, *WEIGHTED, "--holdout", fresh)
    assert report["mean_score"] == pytest.approx(0.022, rel=0.25)
