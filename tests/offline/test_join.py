"""`evaluate --labels`: the join, on files."""

import json
import random
import re
from datetime import UTC, datetime, timedelta, timezone

import pytest

from ranlsh import Model
from tests.support.offline import payments, write_csv

START = 1_700_000_000
OPTIONS = ("--labels-id-field", "payment", "--labels-value", "fraud", "--positive", "fraud")
TIMED = ("--time-field", "at", "--labels-time-field", "reported", "--label-wait", "100s")
NO_HOUR = ("--ignore", "at")
"""The time then matters only to the join."""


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
    pairs = [(a, truth) for a, truth in zip(answers, truths, strict=True) if a["score"] is not None]
    assert report["accuracy"] == sum(a["prediction"] == truth for a, truth in pairs) / len(pairs)
    assert report["roc_auc"] > 0.7
    assert all(each["model_version"] <= max(n - 100, 0) for n, each in enumerate(answers))
    assert answers[-1]["model_version"] > 1200


def test_labels_after_the_default_put_the_figures_right(job, evaluate, tmp_path):
    arguments = (*job(delay=400), *TIMED, "--default-label", "fine")
    report, answers = served(evaluate, tmp_path, *arguments)
    truths = [row["label"] for row in payments(1500)]
    pairs = [(a, truth) for a, truth in zip(answers, truths, strict=True) if a["score"] is not None]
    assert report["accuracy"] == sum(a["prediction"] == truth for a, truth in pairs) / len(pairs)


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
    options = (*TIMED, *NO_HOUR, "--default-label", "fine")
    assert evaluate(*job(600, written=written), *options) == evaluate(*job(600), *options)


@pytest.mark.parametrize("time", [START * 2, None, "soon"])
def test_one_wild_time_neither_ends_all_waits_nor_holds_them_up(job, evaluate, tmp_path, time):
    options = (*TIMED, *NO_HOUR, "--default-label", "fine")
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


def payment_files(tmp_path, change=lambda rows: rows, change_labels=lambda labels: labels):
    """A payment a second, and a report five seconds after each fraud."""
    rows = [{"id": n, "at": START + n, **row} for n, row in enumerate(payments(2000))]
    labels = [{"id": r["id"], "at": r["at"] + 5} for r in rows if r.pop("label") == "fraud"]
    return (
        write_csv(tmp_path / "rows.csv", change(rows)),
        *("--labels", write_csv(tmp_path / "labels.csv", change_labels(labels))),
        *("--time-field", "at", "--labels-value", "fraud", "--default-label", "fine"),
        *("--label-wait", "200s", "--positive", "fraud", "--save", tmp_path / "model"),
    )


def test_only_what_is_due_is_learned_and_every_row_is_scored_or_counted(evaluate, tmp_path):
    report, answers = served(evaluate, tmp_path, *payment_files(tmp_path))
    assert Model.load(tmp_path / "model").version == 2000 - 200
    pairs = zip(answers, payments(2000), strict=True)
    with_a_score = [(each, row["label"]) for each, row in pairs if each["score"] is not None]
    frauds = [each["prediction"] for each, truth in with_a_score if truth == "fraud"]
    assert report["unscored"] == 2000 - len(with_a_score) >= 200
    assert report["recall"] == pytest.approx(frauds.count("fraud") / len(frauds))


def test_records_that_are_delivered_twice_are_learned_and_scored_once(evaluate, tmp_path):
    twin = evaluate(*payment_files(tmp_path))
    report = evaluate(*payment_files(tmp_path, lambda rows: [r for r in rows for _ in "12"]))
    assert Model.load(tmp_path / "model").version == 1800
    assert report["positive_rate"] == pytest.approx(twin["positive_rate"], abs=0.01)


@pytest.mark.parametrize("hours", [1, 8, 14])
def test_labels_that_are_dated_before_their_records_still_join(cli, tmp_path, hours):
    def ahead(rows):
        return [row | {"at": row["at"] + 3600 * hours} for row in rows]

    cli("evaluate", *payment_files(tmp_path), *NO_HOUR)
    twin = Model.load(tmp_path / "model").to_bytes()
    *_, said = cli("evaluate", *payment_files(tmp_path, ahead), *NO_HOUR)
    assert "dated before their records" in said
    assert Model.load(tmp_path / "model").to_bytes() == twin


@pytest.mark.parametrize(
    "arrange",
    [lambda rows: rows[::-1], lambda rows: random.Random(0).sample(rows, len(rows))],
    ids=["newest first", "shuffled"],
)
def test_records_in_the_wrong_order_are_refused(refusal, tmp_path, arrange):
    assert "not in order of time" in refusal("evaluate", *payment_files(tmp_path, arrange))


def test_labels_whose_ids_match_nothing_are_named_as_the_cause(cli, tmp_path):
    files = payment_files(tmp_path, lambda rows: [row | {"id": f"x{row['id']}"} for row in rows])
    assert "found no record with their id. Check --id-field" in cli("evaluate", *files)[2]


@pytest.mark.parametrize("spelling", ['"{}"', "{:03}", "aWQ{}=="])
def test_ids_that_are_written_in_two_ways_are_shown_side_by_side(cli, tmp_path, spelling):
    files = payment_files(
        tmp_path, lambda rows: [row | {"id": spelling.format(row["id"])} for row in rows]
    )
    shown = rf"a label's id '\d+'. The first row's is {spelling.format(0)!r}"
    assert re.search(shown, cli("evaluate", *files)[2])


def test_default_labels_wait_for_a_source_of_labels_that_is_out(cli, tmp_path):
    def held_up(labels):
        return [e | {"at": START + 1500} if 700 < e["id"] < 1495 else e for e in labels]

    assert "held back" in cli("evaluate", *payment_files(tmp_path, change_labels=held_up))[2]
    assert Model.load(tmp_path / "model").version == 1800  # so none needed a correction


def test_records_that_come_again_after_their_ids_are_forgotten_teach_nothing(tmp_path, evaluate):
    rows = [{"id": n, "at": START + 10 * n, **row} for n, row in enumerate(payments(3000))]
    frauds = [row for row in rows if row.pop("label") == "fraud"]
    reports = [{"payment": row["id"], "reported": row["at"] + 50} for row in frauds]
    labels = ("--labels", write_csv(tmp_path / "reports.csv", reports), "--default-label", "fine")
    learned = []
    for sent in (rows, [*rows[:2000], *rows[:1000], *rows[2000:]]):
        records = write_csv(tmp_path / "payments.csv", sent)
        evaluate(records, *labels, *OPTIONS, *TIMED, "--save", tmp_path / "model")
        learned.append(Model.load(tmp_path / "model").version)
    assert learned[0] == learned[1] > 2900
