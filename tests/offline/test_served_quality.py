"""The live figures of what was served, held against the outputs themselves."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, log_loss

from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.offline.log import with_late_labels
from ranlsh_worker.offline.score import Score
from ranlsh_worker.serving.checks import Checks
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import answers, feed, payments, worker

ROWS = 5000


def series(metrics, name, by, **where):
    totals = Counter()
    for family in metrics.registry.collect():
        for each in family.samples:
            if each.name == f"ranlsh_{name}_total" and where.items() <= each.labels.items():
                totals[each.labels[by]] += each.value
    return totals


@pytest.fixture(scope="module")
def served():
    """The metrics, and each output beside whether its record was fraud."""
    settings = RecordSettings(positive="fraud", threshold=0.2, min_confidence=0.7)
    partition, metrics, outputs = worker(settings), Metrics("fraud"), []
    log = list(with_late_labels(payments(ROWS), 40, "id", "label"))
    for at in range(0, len(log), 170):
        outcome = feed(partition, log[at : at + 170], start=at)
        metrics.count(outcome)
        outputs += answers(outcome)
    return metrics, outputs, np.array([row["label"] == "fraud" for row in payments(ROWS)])


def test_the_predicted_classes_and_the_unsure_are_counted(served):
    metrics, outputs, _ = served
    predicted = Counter(each["prediction"] for each in outputs if each["prediction"])
    assert series(metrics, "predictions", "class") == predicted
    unsure = sum(each["status"] == "unsure" for each in outputs)
    assert metrics.registry.get_sample_value("ranlsh_unsure_records_total") == unsure > 0


def test_precision_and_recall_are_of_the_decisions(served):
    metrics, outputs, fraud = served
    expected = confusion_matrix(fraud, [each["prediction"] == "fraud" for each in outputs])
    counts = series(metrics, "positive_checks", "result")
    names = ("true_negative", "false_positive", "false_negative", "true_positive")
    assert [counts[name] for name in names] == expected.ravel().tolist()


def test_log_loss_and_calibration_are_of_the_scores(served):
    metrics, outputs, fraud = served
    scores = np.array([each["score"] for each in outputs], float)
    scores, fraud = scores[~np.isnan(scores)], fraud[~np.isnan(scores)]
    expected = log_loss(fraud, scores.clip(1e-6, 1 - 1e-6), normalize=False)
    assert series(metrics, "log_loss", "of")["score"] == pytest.approx(expected, rel=1e-4)
    inside = (scores >= 0.1) & (scores < 0.2)
    checks = series(metrics, "binned_checks", "came_true", of="score", bin="0.1")
    assert checks == {"yes": (fraud & inside).sum(), "no": (~fraud & inside).sum()}
    sums = series(metrics, "binned_probability", "bin", of="score")
    assert (len(sums), sums["0.1"]) == (16, pytest.approx(scores[inside].sum()))


def test_a_correction_is_taken_back_without_a_counter_falling():
    partition, metrics = worker(), Metrics()
    feed(partition, [{"x": 1, "label": "a"}] * 5)
    right = feed(partition, [{"x": 1, "label": "a"}])
    metrics.count(right)
    assert series(metrics, "scored_predictions", "result") == {"correct": 1, "wrong": 0}
    metrics.count(Outcome(checks=Checks(["b"], ["a"], right.checks.stated), retracted=right.checks))
    assert series(metrics, "scored_predictions", "result") == {"correct": 1, "wrong": 1}
    metrics.count(feed(partition, [{"x": 1, "label": "a"}] * 3))
    assert series(metrics, "scored_predictions", "result") == {"correct": 3, "wrong": 1}


def test_evaluate_s_figures_are_as_if_a_corrected_label_had_been_right_at_once():
    settings = RecordSettings(positive="fraud", min_confidence=0.8)
    outcome = feed(worker(settings), payments(300))
    truths, served, stated, _ = outcome.checks
    wrong = Checks(["typo"] * 50, served[250:], stated[250:])
    direct, corrected = (Score(0, settings, corrections=True) for _ in range(2))
    direct.add(outcome, 0)
    corrected.add(replace(outcome, checks=Checks(truths[:250] + wrong.truths, served, stated)), 0)
    right = Checks(truths[250:], served[250:], stated[250:])
    corrected.add(Outcome(checks=right, retracted=wrong), 0)
    guessed = {"last_label_accuracy": None}
    assert corrected.figures() | guessed == direct.figures() | guessed
    assert sorted(corrected.by_class()) == sorted(direct.by_class())
