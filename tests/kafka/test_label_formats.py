"""Wrapped records, with labels in a format of their own."""

import json

from tests.support.outputs import await_examples, examples, predictions, settle
from tests.support.protos import WHOLE_SET, Audit
from tests.support.records import binary_headers, change, with_schema


def send_changes(app, events):
    app.send((b"key", json.dumps(with_schema(event)).encode()) for event in events)


def example_rows(app):
    return sorted(
        (str(each["id"]), each["features"]["kg"], each["label"], each["source"])
        for _, each in examples(app)
    )


def test_a_row_is_learned_as_it_was_served_and_never_as_it_came_with_its_label(narrow_app):
    app, rows = narrow_app, [{"id": n, "kg": 1, "label": None} for n in range(4)]
    heavier = [row | {"kg": 2} for row in rows]
    lost = heavier[0] | {"kg": 0, "label": "lost"}
    send_changes(app, [change("c", after=row) for row in rows])
    send_changes(app, [change("u", None, row) for row in heavier[:2]])
    send_changes(app, [change("u", None, lost), change("u", None, lost), change("d", rows[3])])
    app.start("--envelope", "debezium", "--default-label", "fine", "--label-wait", "2s")
    await_examples(app, 6)
    send_changes(app, [change("u", rows[2], rows[2] | {"label": "lost"})])
    await_examples(app, 7)
    settle(app)
    assert [each["id"] for each in predictions(app)] == [0, 1, 2, 3, 0, 1]
    assert example_rows(app) == [
        ("0", 1, "lost", "late"),
        ("0", 2, "lost", "late"),
        ("1", 1, "fine", "default"),
        ("1", 2, "fine", "default"),
        ("2", 1, "fine", "default"),
        ("2", 1, "lost", "correction"),
        ("3", 1, "fine", "default"),
    ]


def test_protobuf_labels_in_events_for_the_rows_of_a_table(narrow_app, tmp_path):
    app, topic = narrow_app, narrow_app.add_label_topic(2)
    send_changes(app, [change("c", after={"id": n, "kg": n}) for n in range(3)])
    for n in range(3):
        verdict = Audit.Verdict(id="of the audit", label=n).SerializeToString()
        app.producer.produce(topic, verdict, headers=binary_headers(subject=str(n)))
    app.producer.flush()
    (descriptor := tmp_path / "set").write_bytes(WHOLE_SET)
    app.start(
        *("--envelope", "debezium", "--labels", topic, "--labels-envelope", "cloudevents"),
        *("--labels-format", "protobuf", "--proto-descriptor", descriptor),
        *("--labels-proto-message", "shipping.Audit.Verdict"),
        *("--labels-id-from", "header:ce_subject"),
    )
    settle(app)
    assert example_rows(app) == [("1", 1, "ON_TIME", "late"), ("2", 2, "DELAYED", "late")]
    [unspecified] = app.read(app.rejected)
    assert dict(unspecified.headers())["topic"].decode() == topic
