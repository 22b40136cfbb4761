import json

import pytest
from ranlsh_worker.serving.partition import Partition
from rich.console import Console

from ranlsh_worker.cli.demo.view import DemoView
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import PENDIGITS, feed, pendigits, ranlsh


def test_the_demo_serves_every_record_as_evaluate_would(tmp_path, evaluate):
    demo = ranlsh("demo", "--json", cwd=tmp_path)
    assert (demo.returncode, demo.stderr) == (0, "")
    totals = json.loads(demo.stdout)
    assert totals.pop("checkpoints") >= 1
    accuracy = evaluate(PENDIGITS)["accuracy"]
    assert totals == {"records": 10_992, "predictions": 10_992, "accuracy": accuracy}


def test_the_view_shows_the_workers_figures():
    metrics, partition = Metrics(), Partition(0, RecordSettings())
    view = DemoView(metrics, 640)
    rows = pendigits(640)
    for at in range(0, 640, 20):
        metrics.count(feed(partition, rows[at : at + 20]))
        metrics.chunk_duration.observe(0.012)
        metrics.describe(partition)
        view.update(20)
    console = Console(record=True, width=80)
    console.print(view)
    text = " ".join(console.export_text().split())
    assert f"selection ratio {partition.model.selected / 640:.1%}" in text
    assert f"units {partition.model.units:,}" in text
    assert "chunk latency 12.0 ms" in text
    assert "640 records in, 640 predictions out" in text


@pytest.mark.slow
def test_the_demo_finds_the_sevens_from_late_positives_alone(tmp_path):
    demo = ranlsh("demo", "--labels", "--json", cwd=tmp_path)
    assert (demo.returncode, demo.stderr) == (0, "")
    totals = json.loads(demo.stdout)
    assert (totals["records"], totals["predictions"]) == (10_992, 10_992)
    assert totals["late_labels"] + totals["default_labels"] == 10_992
    assert totals["precision"] > 0.8
    assert totals["recall"] > 0.5
