"""What an upgraded application must hold, by its input alone."""

import json
from collections import Counter

from tests.release.recording import TIMESTAMP
from tests.support.checker import check_outputs, exported_model, finish, read_input
from tests.support.oracle import OfflinePass
from tests.support.outputs import examples


def send(app, records, topic=None):
    for record in records:
        key, value = str(record["id"]), json.dumps(record)
        app.producer.produce(topic or app.name, value, key, timestamp=TIMESTAMP)
    assert app.producer.flush() == 0


def send_other_halves(app):
    """A label for each record that waits, and a record for each label that was early.

    Returns the id and the label of each.
    """
    sent = read_input(app)
    ids = {record_id for record_id, _ in sent.records.values()}
    labels = [{"id": each, "label": "late"} for each in sorted(ids - sent.labels.keys())]
    records = [{"id": each, "x0": 1, "x1": 2} for each in sorted(sent.labels.keys() - ids)]
    assert len(labels) > 100
    send(app, [*labels, *records])
    late = {(each["id"], "late") for each in labels}
    return late | {(each["id"], sent.labels[each["id"]][0]) for each in records}


def labelled_by(app, offsets):
    """The id and the label of each record that had both halves before these input offsets."""
    records, labels = set(), {}
    for message in app.read(app.name):
        value = message.value()
        if message.offset() < offsets[message.partition()] and value and b'"id"' in value:
            fields = json.loads(value)
            record_id, label = fields.pop("id"), fields.pop("label", None)
            records |= {record_id} if fields else set()
            labels |= {record_id: label} if label else {}
    return {(each, label) for each, label in labels.items() if each in records}


def assert_taken_over(app, expected):
    """Each record has one output, and the examples are these ids and labels, once each."""
    finish(app)
    sent = read_input(app)
    assert not check_outputs(app, sent)[0]
    learned = [each for _, each in examples(app) if "label" in each]
    assert Counter((each["id"], each["label"]) for each in learned) == Counter(expected)
    features = dict(sent.records.values())
    assert [each["features"] for each in learned] == [features[each["id"]] for each in learned]


def assert_is_one_pass(app, first=None):
    """The model is what the `first` one learns from the examples."""
    offline = OfflinePass(examples(app), first).model_at(app.ends(app.examples)[0])
    assert exported_model(app).to_bytes() == offline.to_bytes()
