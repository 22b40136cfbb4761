import json
import logging
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from ranlsh_worker import logs
from ranlsh_worker.errors import UserError
from ranlsh_worker.monitoring.health import Health, serving
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import feed, pendigits, scored, worker


@pytest.fixture
def partition():
    return worker(RecordSettings())


def sample(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"ranlsh_{name}", labels)


def status(port, path):
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}") as response:
            return response.status
    except HTTPError as error:
        return error.code


def test_a_chunk_is_counted(partition):
    metrics = Metrics()
    outcome = feed(
        worker(model=partition.model, join={"wait": 0}),
        [*pendigits(500), None, {"id": 1, "label": 2}],
    )
    metrics.count(outcome)
    metrics.count(feed(partition, [b"?"]))
    correct = sum(truth == served for truth, served in scored(outcome))
    assert sample(metrics, "records_total") == 503
    assert sample(metrics, "labelled_records_total") == 500
    assert sample(metrics, "selected_records_total") == partition.model.selected
    assert sample(metrics, "selection_ratio") == partition.model.selected / 500
    assert sample(metrics, "scored_predictions_total", result="correct") == correct
    assert sample(metrics, "scored_predictions_total", result="wrong") == 500 - correct
    assert sample(metrics, "rejected_records_total", reason="tombstone") == 1
    assert sample(metrics, "label_events_total", event="unmatched") == 1


def test_records_unlike_the_learned_ones_are_unfamiliar(partition):
    rows = pendigits(3200)
    feed(partition, rows[:3000])
    usual = [{**row, "label": None} for row in rows[3000:]]
    shuffled = [dict(zip(row, sorted(row.values(), key=str), strict=True)) for row in usual]
    assert feed(partition, usual).unfamiliar < 20
    assert feed(partition, shuffled).unfamiliar > 150


def test_classes_do_not_add_series_without_bound(partition):
    metrics = Metrics()
    metrics.count(feed(partition, [{"x": n, "label": f"{n}" * 50} for n in range(300)]))
    (family,) = (f for f in metrics.registry.collect() if f.name == "ranlsh_class_predictions")
    assert len({series.labels["class"] for series in family.samples}) == 51
    assert sum(series.value for series in family.samples) == 300


def test_a_partition_that_left_has_no_series(partition):
    metrics = Metrics()
    metrics.describe(4, partition.server.watch, partition.model)
    assert sample(metrics, "units", partition="4") == 0
    metrics.forget(4)
    assert sample(metrics, "units", partition="4") is None


def test_the_probes_follow_the_loop():
    health, stuck = Health(), Health(patience=0)
    with serving(Metrics().registry, health, "127.0.0.1", 0) as port:
        paths = ["/metrics", "/healthz", "/readyz", "/"]
        assert [status(port, path) for path in paths] == [200, 200, 503, 404]
        health.ready = True
        assert status(port, "/readyz") == 200
        with (
            pytest.raises(UserError, match="--metrics-port"),
            serving(Metrics().registry, health, "127.0.0.1", port),
        ):
            pass
    with serving(Metrics().registry, stuck, "127.0.0.1", 0) as port:
        assert status(port, "/healthz") == 200  # for as long as the model takes to load
        stuck.beat()
        assert status(port, "/healthz") == 503


@pytest.mark.parametrize("format", ["text", "json"])
def test_text_from_a_record_cannot_forge_a_log_line(capsys, monkeypatch, format):
    monkeypatch.setattr(logging.root, "handlers", [])
    logs.configure(format, "info")
    logging.getLogger("ranlsh_worker.test").info("field %s", "a\nERROR \x1b[2J")
    (line,) = capsys.readouterr().err.splitlines()
    if format == "json":
        assert json.loads(line)["message"] == "field a\nERROR \x1b[2J"
    else:
        assert line.endswith(r"INFO field a\nERROR \x1b[2J")


def test_a_json_log_stays_json_when_the_command_gives_up(refusal, digits):
    arguments = ("evaluate", digits, "--label-field", "truth", "--log-level", "error")
    text = refusal(*arguments)
    event = json.loads(refusal(*arguments, "--log-format", "json"))
    assert "truth" in text
    assert (event["level"], f"Error: {event['message']}") == ("error", text)
