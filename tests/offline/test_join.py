"""`evaluate --labels`: the join of a shared model, on files."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.support.offline import payments, write_csv

START = 1_700_000_000
OPTIONS = ("--labels-id-field", "payment", "--labels-value", "fraud", "--positive", "fraud")
TIMED = ("--time-field", "at", "--labels-time-field", "reported", "--label-wait", "100s")


@pytest.fixture
def job(tmp_path):
    """A payment a second. Only fraud is reported, in no order. Returns the command's arguments."""

    def write(count=1500, delay=50, written=int):
        rows = [{"id": n, "at": written(START + n), **row} for n, row in enumerate(payments(count))]
        reports = [
            {"payment": n, "reported": written(START + n + delay)}
            for n, row in enumerate(rows)
            if row.pop("label") == "fraud"
        ]
        random.Random(0).shuffle(reports)
        labels = write_csv(tmp_path / "reports.csv", reports)
        return write_csv(tmp_path / "payments.csv", rows), "--labels", labels, *OPTIONS

    return write


def served(evaluate, tmp_path, *arguments):
    report = evaluate(*arguments, "--predictions", tmp_path / "out")
    return report, [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]


def test_positives_and_silence_teach_both_classes_and_never_before_the_wait_ends(
    job, evaluate, tmp_path
):
    report, answers = served(evaluate, tmp_path, *job(), *TIMED, "--default-label", "fine")
    truths = [row["label"] for row in payments(1500)]
    right = sum(each["prediction"] == truth for each, truth in zip(answers, truths, strict=True))
    assert report["accuracy"] == right / 1500
    assert report["roc_auc"] > 0.7
    assert all(each["model_version"] <= max(n - 100, 0) for n, each in enumerate(answers))
    assert answers[-1]["model_version"] > 1200


def test_labels_after_the_default_put_the_figures_right(job, evaluate, tmp_path):
    arguments = (*job(delay=400), *TIMED, "--default-label", "fine")
    report, answers = served(evaluate, tmp_path, *arguments)
    truths = [row["label"] for row in payments(1500)]
    right = sum(each["prediction"] == truth for each, truth in zip(answers, truths, strict=True))
    assert report["accuracy"] == right / 1500


@pytest.mark.parametrize(
    "written",
    [
        lambda seconds: seconds * 1000,
        lambda seconds: seconds * 10**9,
        lambda seconds: datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S"),
        lambda seconds: datetime.fromtimestamp(seconds, timezone(timedelta(hours=-5))).isoformat(),
    ],
    ids=["milliseconds", "nanoseconds", "text", "text with a zone"],
)
def test_a_time_means_the_same_however_it_is_written(job, evaluate, written):
    options = (*TIMED, "--default-label", "fine")
    assert evaluate(*job(600, written=written), *options) == evaluate(*job(600), *options)


@pytest.mark.parametrize("time", [START * 2, None, "soon"])
def test_one_wild_time_neither_ends_all_waits_nor_holds_them_up(job, evaluate, tmp_path, time):
    options = (*TIMED, "--default-label", "fine")
    _, expected = served(evaluate, tmp_path, *job(600), *options)
    wild = job(600, written=lambda seconds: time if seconds == START + 49 else seconds)
    assert served(evaluate, tmp_path, *wild, *options)[1] == expected


@pytest.mark.parametrize(
    ("delay", "options", "said"),
    [
        (50, TIMED, "--default-label"),
        (400, TIMED, "--label-wait"),
        (50, ("--labels-id-field", "reported"), "--labels-id-field"),
    ],
)
def test_a_job_that_cannot_work_says_why(job, cli, delay, options, said):
    assert said in cli("evaluate", *job(600, delay), *options)[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--labels-id-field", "id"), "Give --labels-id-field"),
        (("--time-field", "at"), "Give --labels-time-field"),
        (("--default-label", "fraud"), "the same class"),
        (("--label-wait", "long"), "--label-wait"),
    ],
)
def test_a_mistake_names_its_option(job, cli, options, cause):
    status, _, errors = cli("evaluate", *job(100), *options)
    assert status > 0
    assert cause in errors
