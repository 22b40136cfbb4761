"""What `evaluate` and `demo` print and write for programs."""

import json

import pytest

from ranlsh import Model
from tests.release.shapes import PREDICTION, assert_shape
from tests.support.offline import pendigits, ranlsh, write_csv

EVALUATION = {
    "rows": int,
    "rejected": int,
    "accuracy": float,
    "balanced_accuracy": float,
    "majority_accuracy": float,
    "last_label_accuracy": float,
    "selection_ratio": float,
    "units": int,
    "model_seconds": float,
}


@pytest.fixture
def digits(tmp_path):
    return write_csv(tmp_path / "digits.csv", pendigits(300))


@pytest.mark.parametrize("how", ["as it comes", "late", "held out"])
def test_evaluate(cli, digits, tmp_path, how):
    options = {"late": ["--label-delay", 10], "held out": ["--holdout", digits]}.get(how, [])
    answers, model = tmp_path / "answers.jsonl", tmp_path / "digits.model"
    status, output, _ = cli(
        "evaluate", digits, *options, "--json", "--predictions", answers, "--save", model
    )
    assert status == 0
    report = json.loads(output)
    assert_shape(report, EVALUATION)
    assert (report["rows"], report["rejected"]) == (300, 0)
    assert all(0 < value <= 1 for name, value in report.items() if name.endswith("accuracy"))
    lines = answers.read_text().splitlines()
    assert len(lines) == 300
    assert_shape(json.loads(lines[-1]), PREDICTION)
    assert Model.load(model).version == 300


def test_demo(tmp_path):
    totals = json.loads(ranlsh("demo", "--json", cwd=tmp_path).stdout)
    assert_shape(
        totals, {"records": int, "predictions": int, "accuracy": float, "checkpoints": int}
    )
    assert totals["records"] == totals["predictions"] == 10_992


def test_a_wrong_option_exits_with_2_and_a_wrong_file_with_1(cli, tmp_path):
    assert cli("evaluate", "--no-such-option")[0] == 2
    assert cli("evaluate", write_csv(tmp_path / "unlabelled.csv", [{"kg": 1, "cm": 2}]))[0] == 1


def test_a_json_log(cli, digits):
    _, _, errors = cli("evaluate", digits, "--label-field", "absent", "--log-format", "json")
    event = json.loads(errors.splitlines()[-1])
    assert_shape(event, {"time": str, "level": str, "message": str})
    assert event["level"] == "error"
