import json

import pytest
from rich.console import Console

from ranlsh_worker.cli.demo.view import DemoView
from ranlsh_worker.monitoring.metrics import Metrics
from tests.support.offline import feed, pendigits, ranlsh, worker


def test_the_demo_serves_every_record_and_learns_the_digits(tmp_path):
    demo = ranlsh("demo", "--json", cwd=tmp_path)
    assert (demo.returncode, demo.stderr) == (0, "")
    totals = json.loads(demo.stdout)
    assert totals.pop("checkpoints") >= 1
    assert totals.pop("accuracy") > 0.9
    assert totals == {"records": 10_992, "predictions": 10_992}


def test_the_view_shows_the_workers_figures():
    metrics, partition = Metrics(), worker()
    view = DemoView(metrics, 640)
    rows = pendigits(640)
    for at in range(0, 640, 20):
        metrics.count(feed(partition, rows[at : at + 20]))
        metrics.chunk_duration.observe(0.012)
        metrics.describe(0, partition.server.watch, partition.model)
        view.update(20)
    console = Console(record=True, width=80)
    console.print(view)
    text = " ".join(console.export_text().split())
    assert f"selection ratio {partition.model.selected / 640:.1%}" in text
    assert f"units {partition.model.units:,}" in text
    assert "chunk latency 12.0 ms" in text
    assert "640 records in, 640 predictions out" in text


@pytest.mark.long
def test_the_demo_finds_the_sevens_from_late_positives_alone(tmp_path):
    demo = ranlsh("demo", "--labels", "--json", cwd=tmp_path)
    assert (demo.returncode, demo.stderr) == (0, "")
    totals = json.loads(demo.stdout)
    assert (totals["records"], totals["predictions"]) == (10_992, 10_992)
    assert totals["late_labels"] + totals["default_labels"] == 10_992
    assert totals["precision"] > 0.8
    assert totals["recall"] > 0.5
