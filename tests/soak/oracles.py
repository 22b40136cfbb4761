"""What the topics must hold, for a follower too, and although the release began them."""

import json
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from ranlsh_worker.runtime.models import checkpoints
from ranlsh_worker.serving.partition import Partition

from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.transactions.state import StateCheckpoint, TaskState, input_place
from ranlsh_worker.learning.snapshot import saved_model
from ranlsh_worker.settings import RecordSettings
from tests.support.checker import (
    JUNK,
    Offline,
    check_outputs,
    check_predictions,
    compare,
    read_input,
    tally,
)
from tests.support.outputs import examples, published


class Handover(NamedTuple):
    checkpoint: StateCheckpoint | None = None
    """The release's last."""
    offset: int = 0
    """From here on the outputs are today's."""

    def offline(self, number, messages):
        """A run that stands at the checkpoint, and the messages that are left for it."""
        offline, start = Offline(number), 0
        if self.checkpoint:
            start, data = self.checkpoint.offset, self.checkpoint.data
            offline.partition = Partition.from_bytes(number, RecordSettings(), data)
        return offline, [message for message in messages if message.offset() >= start]


def handovers(app):
    """By partition. To be asked before compaction takes the release's checkpoints."""
    values, last, found = {}, {}, {}
    for message in app.read(app.state):
        number, values[message.key()] = message.partition(), message.value()
        if message.key().endswith(b"/manifest") and number not in found:
            checkpoint = TaskState(input_place(number), values).checkpoint()
            if json.loads(message.value())["format"] == 1:
                last[number] = checkpoint
            else:
                found[number] = Handover(last.get(number), checkpoint.offset)
    return found


def own_violations(app, handovers):
    """The release learns otherwise, so of its predictions only the model's version is known."""
    found, total = published(app), Counter()
    for number, checkpoint in checkpoints(Cluster(app.broker), app.name, None):
        handover, messages = handovers.get(number, Handover()), list(app.read(app.name, number))
        offline, rest = handover.offline(number, messages)
        before = Offline(number).process(m for m in messages if m.offset() < handover.offset)
        expected = offline.process(rest).outputs | {
            offset: _outline(output) for offset, output in before.outputs.items()
        }
        outputs = [(at, _outline(o) if at < handover.offset else o) for at, o in found[number]]
        total += compare(expected, outputs)
        if expected:
            final = saved_model(checkpoint.data).to_bytes()
            total += Counter(models=int(final != offline.partition.model.to_bytes()))
    return total


def _outline(output):
    kind, key, value = output
    return kind, key, json.loads(value)["model_version"] if kind == "prediction" else value


def follower_violations(app, learner, handovers):
    """Each prediction must be that of the learner's model at the version that it names."""
    records, junk, _ = read_input(app)
    found, answers = check_outputs(app, records, junk)
    lessons = list(learner.read(learner.name))
    sent = [_lesson(message.key().decode(), **json.loads(message.value())) for message in lessons]
    found += tally(set(_lessons_in(app)), sent, "examples")

    handover = handovers.get(0, Handover())
    offline, _ = handover.offline(0, [])
    released = sum(message.offset() < handover.offset for message in lessons)

    def model_at(version):
        return offline.process(lessons[offline.partition.model.version : version]).partition.model

    served = [(a["model_version"], records[place][1], a) for place, a in answers.items()]
    served = [each for each in served if each[0] > released or not handovers]
    found["stale models"] += max(version for version, *_ in served) < 0.8 * len(lessons)
    return +found + check_predictions(model_at, served)


def _lessons_in(app):
    """Once partitions are added, a late label may go to another than its record."""
    features = {}
    for message in app.read(app.name):
        if message.value() not in JUNK:
            fields = json.loads(message.value())
            key, label = fields.pop("id"), fields.pop("label")
            if (own := features.setdefault((message.partition(), key), fields)) and label:
                yield _lesson(key, own, label)


def _lesson(key, features, label):
    return key, label, *features.items()


def early_defaults(app, wait):
    """Of records whose label the brokers had taken within the wait, in milliseconds."""
    deadlines, in_time = {}, set()
    for topic in (app.name, *app.label_topics):
        for message in app.read(topic):
            if message.value() not in JUNK:
                fields, (_, stamp) = json.loads(message.value()), message.timestamp()
                if "x0" in fields:
                    deadlines[fields["id"]] = stamp + wait
                delivered = app.delivered_at[bisect_left(app.delivered_at, stamp)]
                if fields["label"] and delivered < deadlines.get(fields["id"], 0):
                    in_time.add(fields["id"])
    log = [each for _, each in examples(app) if "label" in each]
    assert {each["source"] for each in log} == {"inline", "late", "default", "correction"}
    early = sum(each["source"] == "default" and each["id"] in in_time for each in log)
    return +Counter({"early defaults": early})
