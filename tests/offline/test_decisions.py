"""Scores, thresholds and doubt in the outputs, and the figures that `evaluate` makes of them."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn import metrics

from tests.support.offline import answers, feed, payments, pendigits, worker, write_csv


def served(records, **settings):
    return answers(feed(worker(**settings), records))


def test_the_score_is_the_positive_class_s_probability_once_there_are_two_classes():
    rows = payments(600)
    first = [row["label"] for row in rows].index("fraud")
    outputs = served(rows, positive="fraud")
    assert [each["score"] is None for each in outputs] == [n <= first for n in range(600)]
    for each in outputs[first + 1 :]:
        assert each["score"] == pytest.approx(each["probabilities"].get("fraud", 0), abs=6e-5)
        assert each["score"] == float(f"{each['score']:.6g}")
    assert any(each["score"] != round(each["score"], 4) for each in outputs[first + 1 :])
    assert "score" not in served(rows)[-1]


def test_a_positive_class_that_has_not_come_yet_scores_zero_and_is_pointed_out(caplog):
    outputs = served(payments(1000), positive="stolen", threshold=0.1)
    assert "no class 'stolen'" in caplog.text
    assert (outputs[-1]["score"], outputs[-1]["prediction"]) in [(0, "fine"), (0, "fraud")]


@pytest.mark.parametrize("threshold", [0.05, 0.5, 0.9, 1])
@pytest.mark.parametrize("positive", ["fraud", "fine", "8"])
def test_the_positive_class_is_predicted_exactly_from_the_threshold_up(positive, threshold):
    rows = pendigits(300) if positive == "8" else payments(300)
    plain, decided = served(rows), served(rows, positive=positive, threshold=threshold)
    for before, each in zip(plain, decided, strict=True):
        name = str(each["prediction"])
        assert (name == positive) == ((each["score"] or 0) >= threshold)
        assert each["probabilities"] == before["probabilities"]
        assert each["confidence"] == each["probabilities"].get(name, each["confidence"])
        others = [other for other in each["probabilities"] if other != positive]
        assert name == positive or not others or name == others[0]


def test_below_the_least_confidence_the_status_is_unsure():
    rows = payments(900)
    for before, each in zip(served(rows), served(rows, min_confidence=0.8), strict=True):
        assert each == before | ({"status": "unsure"} if before["confidence"] < 0.8 else {})


@pytest.mark.parametrize("shape", [[], ["--label-delay", 30], ["--default-label", "fine"]])
def test_under_a_threshold_only_flagged_records_get_reasons(evaluated, shape):
    rows, options = payments(600), ["--positive", "fraud", "--threshold", 0.2, *shape]
    _, plain = evaluated(rows, *options)
    _, outputs = evaluated(rows, *options, "--reasons", 2)
    reasons = [each.pop("reasons") for each in outputs]
    assert outputs == plain
    flagged = [each["prediction"] == "fraud" for each in outputs]
    assert list(map(bool, reasons))[200:] == flagged[200:]
    assert any(flagged[200:])
    for row, found in zip(rows, reasons, strict=True):
        assert len(found) <= 2
        assert found == sorted(found, key=lambda each: -abs(each["effect"]))
        assert all(str(each["value"]) == str(row[each["field"]]) for each in found)


def test_a_reason_s_effect_is_what_the_score_loses_without_its_field():
    partition = worker(positive="fraud", reasons=1)
    feed(partition, payments(1000))
    records = [row | {"label": None} for row in payments(1050)[1000:]]
    whole = answers(feed(partition, records))
    firsts = [each["reasons"][0] for each in whole]
    blanked = [row | {first["field"]: None} for row, first in zip(records, firsts, strict=True)]
    scores = [
        [each["score"] for each in some] for some in (whole, answers(feed(partition, blanked)))
    ]
    before, after = logit(scores)
    assert before - after == pytest.approx([first["effect"] for first in firsts], abs=0.01)


def test_delayed_labels_are_not_taken_for_missing_ones(tmp_path, cli):
    path = write_csv(tmp_path / "in.csv", payments(1200))
    status, _, errors = cli("evaluate", path, "--label-delay", 1100)
    assert (status, errors) == (0, "")


def test_evaluate_makes_its_state_dir(evaluated, tmp_path):
    report, _ = evaluated(
        payments(200), "--label-delay", 5, "--state-dir", tmp_path / "new" / "folder"
    )
    assert report["rows"] == 200


@pytest.mark.parametrize("delay", [0, 30])
def test_the_chunks_change_no_decision_and_no_figure(evaluated, delay):
    options = ["--positive", "fraud", "--threshold", 0.2, "--min-confidence", 0.7]
    options += ["--label-delay", delay]
    results = [evaluated(payments(200), *options, "--chunk-size", size) for size in (1, 7, 1000)]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("delay", [0, 100])
def test_the_figures_of_a_positive_class_are_scikit_learn_s(evaluated, delay):
    rows = payments(2000)
    options = ["--positive", "fraud", "--threshold", 0.3, "--label-delay", delay]
    report, outputs = evaluated(rows, *options)
    truth = np.array([row["label"] == "fraud" for row in rows])
    flagged = [each["prediction"] == "fraud" for each in outputs if each["score"] is not None]
    scores = np.array([each["score"] for each in outputs], float)
    scored = (truth[~np.isnan(scores)], scores[~np.isnan(scores)])
    expected = {
        "precision": metrics.precision_score(scored[0], flagged),
        "recall": metrics.recall_score(scored[0], flagged),
        "roc_auc": metrics.roc_auc_score(*scored),
        "average_precision": metrics.average_precision_score(*scored),
        "positive_rate": scored[0].mean(),
        "mean_score": scored[1].mean(),
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("delay", [0, 100])
def test_log_loss_and_calibration_are_of_what_was_served(evaluated, delay):
    rows = pendigits(1000)
    report, outputs = evaluated(rows, "--label-delay", delay, "--top", 10)
    pairs = [(row["label"], each) for row, each in zip(rows, outputs, strict=True)]
    pairs = [(label, each) for label, each in pairs if each["prediction"] is not None]
    likelihoods = [each["probabilities"].get(str(label), 1e-6) for label, each in pairs]
    assert report["log_loss"] == pytest.approx(-np.log(likelihoods).mean(), rel=0.03)
    gaps = np.zeros(15)
    for label, each in pairs:
        confidence = each["confidence"]
        gaps[min(int(confidence * 15), 14)] += confidence - (each["prediction"] == label)
    assert report["calibration_error"] == pytest.approx(np.abs(gaps).sum() / len(pairs))
    assert evaluated(rows, "--label-delay", delay, "--top", 1)[0] == report


def test_the_text_has_tables_by_class_and_by_threshold(tmp_path, cli, evaluate):
    path, picture = write_csv(tmp_path / "in.csv", payments(500)), tmp_path / "plot.svg"
    options = ["--positive", "fraud", "--threshold", 0.33]
    report = evaluate(path, *options)
    text = cli("evaluate", path, *options, "--plot", picture)[1]
    rows = {line.split()[0]: line.split()[2:] for line in text.splitlines() if line}
    expected = [f"{report['precision']:.2%}", f"{report['recall']:.2%}"]
    assert rows["fraud"] == rows["0.33"] == expected
    assert all(word in picture.read_text() for word in ("recall", "came true"))


def test_figures_that_one_class_cannot_give_are_null(evaluated):
    report, _ = evaluated([{"x": n, "label": "a"} for n in range(9)], "--positive", "a")
    assert (report["roc_auc"], report["mean_score"], report["precision"]) == (None, None, None)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--threshold", 0.5], "--positive"),
        (["--positive", 1, "--threshold", 0], "--threshold"),
        (["--positive", 1, "--threshold", "nan"], "--threshold"),
        (["--min-confidence", 80], "--min-confidence"),
        (["--positive", "eight"], "'8'"),
    ],
)
def test_a_mistake_gets_one_line(digits, refusal, options, expected):
    assert expected in refusal("evaluate", digits, *options)
