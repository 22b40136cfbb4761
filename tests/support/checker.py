"""The guarantee, checked from outside with `json` and the library alone."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

from ranlsh import Model
from tests.support.commands import ranlsh
from tests.support.entities import check_tables, served_pasts
from tests.support.oracle import OfflinePass
from tests.support.outputs import examples, published, settle
from tests.support.process import Process

JUNK = (None, b"{not json")


class Sent(NamedTuple):
    """A place is a topic, a partition and an offset."""

    records: dict
    """By place, the id and the fields of each that is to be predicted."""
    junk: dict
    """By place, the value of each that is to be rejected."""
    keys: dict
    labels: dict
    """By id."""


def read_input(app):
    sent = Sent({}, {}, {}, defaultdict(list))
    for topic in (*app.inputs, *app.label_topics):
        for message in app.read(topic):
            place = topic, message.partition(), message.offset()
            sent.keys[place] = message.key()
            if message.value() not in JUNK:
                fields = json.loads(message.value())
                record_id, label = fields.pop("id"), fields.pop("label", None)
                if label is not None:
                    sent.labels[record_id].append(label)
                if fields:
                    sent.records[place] = record_id, fields.get("features", fields)
            elif topic in app.inputs:
                sent.junk[place] = message.value()
    return sent


def violations(app, default=None, first=None):
    """Counts of what is lost, doubled or different, in a settled application.

    Its records have ids, and one label each at most. With a default label, every wait must be over.
    """
    sent, log = read_input(app), examples(app)
    found, answers = check_outputs(app, sent)
    if pasts := served_pasts(app):
        for place, (_, fields) in sent.records.items():
            fields |= pasts.get(place, {})
        found += check_tables(app, {key: each["card"] for key, each in sent.records.values()}, log)
    found += check_examples(log, sent, answers, default)
    return found + check_predictions(OfflinePass(log, first), sent, answers)


def check_outputs(app, sent):
    """Also returns the predictions, by their records' places."""
    expected = {(place, sent.keys[place], "id", key) for place, (key, _) in sent.records.items()}
    expected |= {(place, sent.keys[place], "junk", value) for place, value in sent.junk.items()}
    seen, answers = [], {}
    for topic in app.inputs:
        for number, outputs in published(app, topic).items():
            for offset, (kind, key, value) in outputs:
                place = topic, number, offset
                if kind == "prediction":
                    answers[place] = json.loads(value)
                    seen.append((place, key, "id", answers[place]["id"]))
                else:
                    seen.append((place, key, "junk", value))
    return differences(expected, seen, "outputs"), answers


def check_examples(log, sent, answers, default=None):
    """A default label that is put right later is no fault here."""
    by_id = {record_id: (place, fields) for place, (record_id, fields) in sent.records.items()}
    learned = [record for _, record in log if "label" in record]
    corrected = {record["id"] for record in learned if record["source"] == "correction"}
    expected = {(key, (sent.labels.get(key) or [default])[0]) for key in by_id}
    expected = {(key, label) for key, label in expected if label is not None}
    expected |= {(key, default) for key in corrected}
    found = differences(expected, [(each["id"], each["label"]) for each in learned], "examples")
    for record in learned:
        place, fields = by_id.get(record["id"], (None, None))
        is_true = record["features"] == fields and record["served"] == answers.get(place)
        found["different examples"] += not is_true
    return +found


def check_predictions(offline, sent, answers):
    served = [(sent.records[at][1], each) for at, each in answers.items() if at in sent.records]
    return +Counter({"different predictions": len(offline.wrong(served))})


def differences(expected, seen, what):
    times = Counter(seen)
    return +Counter(
        {
            f"lost {what}": len(expected - times.keys()),
            f"doubled {what}": times.total() - len(times),
            f"different {what}": len(times.keys() - expected),
        }
    )


def exported_model(app):
    """What the newest checkpoint and the examples after it give."""
    file = app.folder / f"{app.name}.model"
    file.unlink(missing_ok=True)
    ranlsh(app, "checkpoint", "export", file)
    return Model.load(file)


def evaluated(app, *options):
    """The lines that `evaluate --predictions` writes for partition 0 of the input."""
    file, out, log = (app.folder / f"{app.name}.{end}" for end in ("jsonl", "out.jsonl", "log"))
    file.write_bytes(b"".join((m.value() or JUNK[1]) + b"\n" for m in app.read(app.name, 0)))
    command = Process(["evaluate", file, "--predictions", out, *options], log)
    assert command.wait() == 0, command.output
    return out.read_bytes().splitlines()


def assert_equals_evaluate(app, *options):
    """For one partition, with labels that come with their records."""
    finish(app)
    assert [message.value() for message in app.read(app.predictions)] == evaluated(app, *options)


def finish(app):
    """Let the workers catch up, and stop them."""
    settle(app)
    for worker in [worker for worker in app.workers if worker.running]:
        worker.stop()


def assert_exactly_once(app, first=None):
    finish(app)
    found = violations(app, first=first)
    assert not found, found
    offline = OfflinePass(examples(app), first).model_at(app.ends(app.examples)[0])
    assert exported_model(app).to_bytes() == offline.to_bytes()
