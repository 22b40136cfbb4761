import json
import subprocess
import sys

import pytest

from ranlsh import Model
from tests.support.offline import PENDIGITS, pendigits, write_csv


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_report_agrees_with_the_predictions_and_the_saved_model(tmp_path, evaluate):
    predictions, saved = tmp_path / "out.jsonl", tmp_path / "model"
    report = evaluate(PENDIGITS, "--predictions", predictions, "--save", saved)
    labels, model = [row["label"] for row in pendigits(None)], Model.load(saved)
    hits = [line["prediction"] == y for line, y in zip(lines(predictions), labels, strict=True)]
    assert report["rows"] == model.version == 10_992
    assert report["accuracy"] == sum(hits) / (len(hits) - report["unscored"]) > 0.95
    assert report["selection_ratio"] == model.selected / model.version
    assert report["units"] == model.units


def test_the_figures_on_a_stream_small_enough_to_work_out(tmp_path, evaluate):
    path = tmp_path / "runs.jsonl"
    rows = [{"x": 1, "label": label} for label in "aaaab"] + [{"x": 1}, "not a record"]
    path.write_text("\n".join(map(json.dumps, rows)))
    report = evaluate(path)
    assert (report["rows"], report["rejected"]) == (7, 1)
    assert report["unscored"] == 1  # nothing is predicted for the first row
    assert report["accuracy"] == report["majority_accuracy"] == 3 / 4
    assert report["balanced_accuracy"] == (1 + 0) / 2
    assert report["last_label_accuracy"] == 3 / 4
    assert evaluate(path, "--label-delay", 1)["last_label_accuracy"] == 2 / 3


@pytest.mark.parametrize("model", ["adaptive", "paper"])
def test_the_chunk_size_changes_no_prediction(tmp_path, digits, evaluate, model):
    outputs = [tmp_path / f"{size}" for size in (1, 7, 1000)]
    for path in outputs:
        evaluate(digits, "--model", model, "--chunk-size", path.name, "--predictions", path)
    assert len({path.read_bytes() for path in outputs}) == 1


def test_a_holdout_is_scored_and_not_learned(tmp_path, digits, evaluate):
    rows = [{name.upper(): cell for name, cell in row.items()} for row in pendigits(900)[600:]]
    holdout = write_csv(tmp_path / "holdout.csv", rows)
    report = evaluate(digits, "--holdout", holdout, "--predictions", tmp_path / "out")
    assert report["rows"] == 300
    assert report["accuracy"] > 0.85
    assert [line["model_version"] for line in lines(tmp_path / "out")] == [600] * 300


def test_a_label_is_learned_after_its_delay_and_the_last_ones_at_the_end(
    tmp_path, digits, evaluate
):
    out, saved = tmp_path / "out", tmp_path / "model"
    evaluate(digits, "--label-delay", 50, "--predictions", out, "--save", saved)
    assert [line["model_version"] for line in lines(out)] == [max(n - 50, 0) for n in range(600)]
    assert Model.load(saved).version == 600


def test_delayed_labels_that_lose_their_records_are_reported(tmp_path, cli):
    path = write_csv(tmp_path / "data.csv", [{"id": "same", **row} for row in pendigits(50)])
    assert "Are the ids unique" in cli("evaluate", path, "--label-delay", 5)[2]


def test_the_plot_is_a_picture(tmp_path, digits, evaluate):
    assert evaluate(digits, "--plot", tmp_path / "plot.png") == evaluate(digits)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_options_are_environment_variables_too(tmp_path, digits, cli, monkeypatch):
    renamed = tmp_path / "renamed.csv"
    renamed.write_text(digits.read_text().replace("label", "y"))
    monkeypatch.setenv("RANLSH_LABEL_FIELD", "y")
    monkeypatch.setenv("RANLSH_JSON", "true")
    assert json.loads(cli("evaluate", renamed)[1])["rows"] == 600


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--model", "best"], "'adaptive'"),
        (["--max-units", "0"], "--max-units"),
        (["--tolerant-distance", "3"], "--tolerant-distance"),
        (["--lable-field", "y"], "--label-field"),
        (["--holdout", "absent.csv"], "does not exist"),
        (["--save", "absent/model"], "create the folder"),
        (["--predictions", "digits.csv"], "overwritten"),
        (["--plot", "plot.docx"], ".png"),
        (["--encoding", "klingon"], "unknown"),
        (["--id-field", "label"], "both 'label'"),
        (["--label-delay", 5, "--label-wait", "0s"], "--label-wait"),
    ],
)
def test_a_mistake_gets_one_line(digits, refusal, monkeypatch, arguments, expected):
    monkeypatch.chdir(digits.parent)
    assert expected in refusal("evaluate", digits, *arguments)


def test_help_loads_neither_the_library_nor_kafka():
    script = (
        "import sys; from ranlsh_worker.cli import cli; cli(['--help'], standalone_mode=False);"
        "assert not {'numpy', 'confluent_kafka', 'duckdb'} & set(sys.modules)"
    )
    listing = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"evaluate" in listing
