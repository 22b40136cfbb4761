"""What an application has written, as a `read_committed` reader finds it."""

import json
from collections import Counter, defaultdict

from tests.support.waiting import wait_for


def examples(app):
    """Offsets and records, commands among them."""
    return [(m.offset(), json.loads(m.value())) for m in app.read(app.examples)]


def predictions(app):
    return [json.loads(message.value()) for message in app.read(app.predictions)]


def published(app, topic=None):
    """By partition of an input: each output as its input offset, and its kind, key and value."""
    outputs, topic = defaultdict(list), topic or app.name
    for message in app.read(app.predictions):
        fields = json.loads(message.value())
        if fields.get("topic", topic) == topic:
            output = ("prediction", message.key(), message.value())
            outputs[fields["partition"]].append((fields["offset"], output))
    for message in app.read(app.rejected):
        headers = dict(message.headers())
        if headers["topic"].decode() == topic:
            output = (headers["reason"].decode(), message.key(), message.value())
            outputs[int(headers["partition"])].append((int(headers["offset"]), output))
    return outputs


def await_examples(app, count):
    def enough():
        assert any(worker.running for worker in app.workers), "no worker is running"
        found = [each for _, each in examples(app) if "label" in each]
        return found if len(found) >= count else None

    return wait_for(enough, f"{count} examples")


def settle(app):
    """Wait until all input is served, and all that it led to is joined."""
    for topic in (*app.inputs, *app.label_topics):
        app.drain(topic)
    if app.partitions(app.pending):
        app.drain(app.pending)


def label_counts(app):
    return Counter((each["id"], each["label"], each["source"]) for _, each in examples(app))


def label_events(worker):
    return {
        s.labels["event"]: s.value for s in worker.series("ranlsh_label_events_total") if s.value
    }
