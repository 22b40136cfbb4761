"""`ranlsh check` says what `run` would do, and leaves no trace."""

import json

import pytest

from tests.support.check import check
from tests.support.checker import assert_exactly_once
from tests.support.records import change
from tests.support.registry import avro, running_registry


def encoded(records):
    return [(None, json.dumps(record).encode()) for record in records]


def test_a_sample_is_described_and_nothing_is_changed(narrow_app):
    app = narrow_app
    rows = [
        {"id": n, "kg": n % 7 * 1.5, "port": "ab"[n % 2], "label": "xy"[n % 2] if n < 100 else None}
        for n in range(400)
    ]
    late = [{"id": n, "label": "xy"[n % 2]} for n in range(100, 300)]
    app.send([(None, b"too old to be sampled"), *encoded(rows + late), (None, b"junk")])
    report = check(app, "--sample", 601)
    assert report["samples"][app.name] == {
        "records": 601,
        "rejected": {"format": 1},
        "with_id": 1,
        "distinct_ids": 1,
        "labelled": 0.25,
        "late_labels": 200,
        "classes": {"x": 150, "y": 150},
    }
    assert [report["fields"][name].split()[0] for name in ("kg", "port")] == ["number", "category"]
    assert (report["ok"], report["lines"]["error"]) == (True, "")
    assert f"{app.state} would be created with 1 partition" in report["lines"]["ok"]
    assert [name for name in app.admin.list_topics().topics if app.name in name] == [app.name]
    groups = app.admin.list_consumer_groups().result().valid
    assert app.name not in [group.group_id for group in groups]


@pytest.mark.long
def test_it_disturbs_no_worker_and_knows_what_the_checkpoint_refuses(app):
    with app.under_load(500):
        worker = app.start().await_ready()
        worker.await_metric("ranlsh_checkpoints_total", 3)
        assert "3 of 3 partitions would go on" in check(app)["lines"]["ok"]
        assert "contradicts the checkpoint" in check(app, "--model", "paper")["lines"]["error"]
    assert worker.metric("ranlsh_recoveries_total") == 0
    assert_exactly_once(app)


@pytest.mark.slow
def test_a_topic_of_labels(narrow_app):
    app = narrow_app
    app.send(encoded({"id": n, "x": n % 3} for n in range(50)))
    topic = app.add_label_topic(1)
    for n in range(0, 50, 5):
        app.producer.produce(topic, json.dumps({"id": f"claim-{n}", "order": n}))
    app.producer.flush()
    labels = ("--labels", topic, "--labels-value", 1)
    warnings = check(app, *labels)["lines"]["warning"]
    assert "Are 'claim-45' and '49' ids of one kind?" in warnings
    assert "--default-label" in warnings

    labels += ("--labels-id-field", "order", "--default-label", 0)
    report = check(app, *labels)["lines"]
    assert (report["error"], report["warning"]) == ("", "")
    assert "10 labels come late, 10 for records in the sample" in report["ok"]
    assert f"{app.examples} would be created" in report["ok"]
    assert not app.state_dir.exists()

    app.run(*labels)
    assert "the model would go on" in check(app, *labels)["lines"]["ok"]
    assert "contradicts the checkpoint" in check(app, *labels, "--model", "ran")["lines"]["error"]


def test_internal_topics_that_were_made_wrongly(narrow_app):
    app = narrow_app
    app.create(app.pending, 2)
    app.create(app.examples, 1, {"cleanup.policy": "compact"})
    lines = check(app)["lines"]
    assert f"Kafka would delete from {app.pending}" in lines["error"]
    assert f"may delete from {app.pending}" in check(app, "--label-wait", "1h")["lines"]["warning"]
    assert f"{app.pending} has more partitions" in lines["error"]
    assert f"{app.examples} is compacted" in lines["error"]


@pytest.mark.parametrize(
    ("options", "level", "advice"),
    [
        ([], "warning", "--envelope debezium"),
        (["--envelope", "debezium"], "warning", "See --label-field"),
        (["--envelope", "debezium", "--id-from", "key"], "warning", "no record has one in key"),
        (["--format", "msgpack"], "warning", "use --format json"),
        (["--format", "msgpack"], "error", "too many records would be rejected"),
        (["--no-manage-topics"], "error", "cleanup.policy=compact"),
        (["--input", "no-such-topic"], "error", "check --input"),
        (["--labels", "no-such-topic"], "error", "check --labels"),
        (["--time-field", "at"], "warning", "See --time-field"),
        (["--state-dir", "/dev/null/stores"], "error", "another --state-dir"),
    ],
)
def test_a_mistake_is_named(narrow_app, options, level, advice):
    narrow_app.send(encoded(change("c", after={"id": n, "kg": n % 5}) for n in range(20)))
    assert advice in check(narrow_app, *options)["lines"][level]


def test_the_registry_is_asked_but_not_written_to(narrow_app):
    narrow_app.send([(None, avro(1, id="a", x=1.0))])
    with running_registry() as registry:
        options = ["--format", "avro", "--output-format", "avro", "--schema-registry", registry.url]
        assert "-value is to be registered" in check(narrow_app, *options)["lines"]["ok"]
        assert registry.subjects == {}
        registry.fault = 503
        assert "HTTP 503" in check(narrow_app, *options)["lines"]["error"]
