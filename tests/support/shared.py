"""The guarantee of a shared model, checked from outside with `json` and the library alone."""

import json
from collections import Counter, defaultdict

from ranlsh import Model
from tests.support.checker import published
from tests.support.waiting import wait_for

JUNK = (None, b"{not json")


def examples(app):
    """Offsets and records, commands among them."""
    return [(m.offset(), json.loads(m.value())) for m in app.read(app.examples)]


def predictions(app):
    return [json.loads(message.value()) for message in app.read(app.predictions)]


def await_examples(app, count):
    def enough():
        assert any(worker.running for worker in app.workers), "no worker is running"
        found = [each for _, each in examples(app) if "label" in each]
        return found if len(found) >= count else None

    return wait_for(enough, f"{count} examples")


def settle(app):
    """Wait until all input is served, and all that it led to is joined."""
    app.drain()
    for topic in (*app.label_topics, app.pending):
        app.drain(topic)


class OfflinePass:
    """The model as it is after each stretch of NAME.examples."""

    def __init__(self, log, first=None):
        self._log = log
        self._first = (first or Model()).to_bytes()
        self._forgets = {}
        self._restart()

    def model_at(self, offset):
        """Offsets must not go back."""
        stretch = []
        while self._read < len(self._log) and self._log[self._read][0] < offset:
            at, record = self._log[self._read]
            self._read += 1
            if "command" not in record:
                stretch.append((at, record))
            elif at > self._last_command:
                self._last_command = at
                self._carry_out(at, record)
                stretch = []
        self._learn([(at, record) for at, record in stretch if not self._is_forgotten(at, record)])
        return self.model

    def _restart(self):
        self.model, self._read = Model.from_bytes(self._first), 0
        self._last_command = getattr(self, "_last_command", -1)

    def _carry_out(self, offset, command):
        if command["command"] == "undo":
            del self._forgets[command["of"]]
        else:
            self._forgets[offset] = command
        self._restart()

    def _is_forgotten(self, offset, record):
        return any(
            forget["start"] <= offset < forget["stop"]
            and forget.get("of_class", str(record["label"])) == str(record["label"])
            and forget.get("of_id", str(record["id"])) == str(record["id"])
            for forget in self._forgets.values()
        )

    def _learn(self, stretch):
        delays = [at - record["served"].get("model_offset", at) for at, record in stretch]
        features, labels = ([r[name] for _, r in stretch] for name in ("features", "label"))
        self.model.learn(features, labels, delay=delays)


def read_input(app):
    """The records to be predicted and the junk, by partition and offset, and each id's labels."""
    records, junk, labels = {}, {}, defaultdict(list)
    for topic in (app.name, *app.label_topics):
        for message in app.read(topic):
            place = message.partition(), message.offset()
            if message.value() in JUNK:
                junk |= {place: message.value()} if topic == app.name else {}
                continue
            fields = json.loads(message.value())
            record_id, label = fields.pop("id"), fields.pop("label", None)
            if label is not None:
                labels[record_id].append(label)
            if fields:
                records[place] = record_id, fields
    return records, junk, labels


def violations(app, default=None, first=None):
    """For a settled application whose records have one label each at most.

    With a default label, every wait must be over.
    """
    records, junk, labels = read_input(app)
    found, answers = check_outputs(app, records, junk)
    log = examples(app)
    found += _check_examples(log, records, labels, answers, default)
    served = [(a["model_offset"], records[place][1], a) for place, a in answers.items()]
    found += check_predictions(OfflinePass(log, first).model_at, served)
    return +found


def check_outputs(app, records, junk):
    """Also returns the predictions, by their records' places."""
    keys = {(m.partition(), m.offset()): m.key() for m in app.read(app.name)}
    expected = {(place, keys[place], "id", key) for place, (key, _) in records.items()}
    expected |= {(place, keys[place], "junk", value) for place, value in junk.items()}
    seen, answers = [], {}
    for number, outputs in published(app).items():
        for offset, (kind, key, value) in outputs:
            if kind == "prediction":
                answer = answers[number, offset] = json.loads(value)
                seen.append(((number, offset), key, "id", answer["id"]))
            else:
                seen.append(((number, offset), key, "junk", value))
    return tally(expected, seen, "outputs"), answers


def tally(expected, seen, what):
    times = Counter(seen)
    return Counter(
        {
            f"lost {what}": len(expected - times.keys()),
            f"doubled {what}": times.total() - len(times),
            f"different {what}": len(times.keys() - expected),
        }
    )


def _check_examples(log, records, labels, answers, default):
    """A default label that is put right later is no fault here."""
    by_id = {record_id: (place, fields) for place, (record_id, fields) in records.items()}
    learned = [record for _, record in log if "label" in record]
    corrected = {record["id"] for record in learned if record["source"] == "correction"}
    expected = {(key, (labels.get(key) or [default])[0]) for key in by_id}
    expected = {(key, label) for key, label in expected if label is not None}
    expected |= {(key, default) for key in corrected}
    found = tally(expected, [(record["id"], record["label"]) for record in learned], "examples")
    for record in learned:
        place, fields = by_id.get(record["id"], (None, None))
        is_true = record["features"] == fields and record["served"] == answers.get(place)
        found["different examples"] += not is_true
    return found


def check_predictions(model_at, served):
    """Each that was `served` is its model's point in a log, a record's fields and the answer."""
    by_point, different = defaultdict(list), 0
    for point, fields, answer in served:
        by_point[point].append((fields, answer))
    for point, own in sorted(by_point.items()):
        again = model_at(point).predict([fields for fields, _ in own])
        for (_, answer), prediction in zip(own, again, strict=True):
            different += (answer["prediction"], answer["model_version"]) != (
                prediction.label,
                prediction.version,
            ) or abs(answer["confidence"] - prediction.confidence) > 0.000051
    return Counter({"different predictions": different})
