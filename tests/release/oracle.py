"""What the outputs must be, by the input alone and whatever the model has learned."""

import json
from collections import Counter, defaultdict

from tests.support.outputs import predictions


def record_of(message):
    """None for the traffic's junk."""
    try:
        return json.loads(message.value())
    except (TypeError, ValueError):
        return None


def is_late_label(record):
    return record.keys() == {"id", "label"}


def assert_answered_once(app):
    """Each input record has one output under its key, and a late label none."""
    expected, found = Counter(), Counter()
    for message in app.read(app.name):
        record, place = record_of(message), (message.partition(), message.offset(), message.key())
        if record is None:
            expected["rejection", *place] += 1
        elif not is_late_label(record):
            expected["prediction", *place] += 1
    for message in app.read(app.predictions):
        fields = json.loads(message.value())
        found["prediction", fields["partition"], fields["offset"], message.key()] += 1
    for message in app.read(app.rejected):
        headers = dict(message.headers())
        found["rejection", int(headers["partition"]), int(headers["offset"]), message.key()] += 1
    assert expected
    assert not expected - found, "outputs were lost"
    assert not found - expected, "outputs were repeated"


def assert_learned_once(app):
    """Each model counts every label of its partition, as predictions and checkpoints show.

    A late label counts only if it found its record, and the traffic's all follow theirs.
    """
    seen, version_at = defaultdict(int), {}
    for message in app.read(app.name):
        version_at[message.partition(), message.offset()] = seen[message.partition()]
        seen[message.partition()] += bool((record_of(message) or {}).get("label"))
    answers = predictions(app)
    assert not [a for a in answers if a["model_version"] != version_at[a["partition"], a["offset"]]]
    saved = map(json.loads, app.checkpoint("show", "--json").splitlines())
    assert {each["partition"]: each["model_version"] for each in saved} == seen


def assert_forwarded_once(follower, learner):
    """The learner gets each label once, with its record's features."""
    features, expected = {}, Counter()
    for message in follower.read(follower.name):
        if record := record_of(message):
            key, label = record.pop("id"), record.pop("label")
            features.setdefault(key, record)
            if label:
                expected[key.encode(), label, *features[key].items()] += 1
    found = Counter()
    for message in learner.read(learner.name):
        record = record_of(message)
        found[message.key(), record["label"], *record["features"].items()] += 1
    assert found == expected
