"""The guarantee, checked from outside: the topics must hold what an offline run gives."""

import json
from collections import Counter, defaultdict
from itertools import islice

from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.learning.snapshot import saved_model
from ranlsh_worker.runtime.models import checkpoints
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.partition import Partition
from ranlsh_worker.settings import RecordSettings


class Offline:
    """An uninterrupted run, with no Kafka in it, over one partition's records."""

    def __init__(self, number, settings=None, model=None):
        self.partition = Partition(number, settings or RecordSettings(), model)
        self.outputs = {}
        """By input offset: the kind of output, its key and its value."""

    def process(self, messages):
        messages = iter(messages)
        while chunk := list(islice(messages, 997)):
            outcome = self.partition.process(
                Chunk(
                    [message.value() for message in chunk],
                    [message.offset() for message in chunk],
                    [message.timestamp()[1] for message in chunk],
                )
            )
            for row, value in zip(*outcome.predictions[:2], strict=True):
                self.outputs[chunk[row].offset()] = ("prediction", chunk[row].key(), value)
            for row, reason, _ in outcome.rejections:
                self.outputs[chunk[row].offset()] = (reason, chunk[row].key(), chunk[row].value())
        return self


def published(app):
    """By input partition: each output as its input offset, and its kind, key and value."""
    outputs = defaultdict(list)
    for message in app.read(app.predictions):
        fields = json.loads(message.value())
        output = ("prediction", message.key(), message.value())
        outputs[fields["partition"]].append((fields["offset"], output))
    for message in app.read(app.rejected):
        headers = dict(message.headers())
        output = (headers["reason"].decode(), message.key(), message.value())
        outputs[int(headers["partition"])].append((int(headers["offset"]), output))
    return outputs


def compare(expected, found):
    times = Counter(offset for offset, _ in found)
    return +Counter(
        lost=len(expected.keys() - times.keys()),
        doubled=times.total() - len(times),
        different=sum(expected.get(offset) != output for offset, output in found),
    )


def violations(app, settings=None):
    """Counts of outputs lost, doubled or different, and of final models that differ."""
    found, inputs, total = published(app), defaultdict(list), Counter()
    for message in app.read(app.name):
        inputs[message.partition()].append(message)
    for number, checkpoint in checkpoints(Cluster(app.broker), app.name, None):
        offline = Offline(number, settings).process(inputs[number])
        total += compare(offline.outputs, found[number])
        if offline.outputs:
            final = checkpoint and saved_model(checkpoint.data).to_bytes()
            total += Counter(models=int(final != offline.partition.model.to_bytes()))
    return total


def finish(app):
    """Let the workers catch up and save, and stop them."""
    app.drain()
    running = [worker for worker in app.workers if worker.running]
    for worker in running:
        worker.stop()
    saved = [
        each.offset if each else 0 for _, each in checkpoints(Cluster(app.broker), app.name, None)
    ]
    if saved != app.ends(app.name):  # one was stopped in mid-rebalance or mid-replay
        app.run()


def assert_exactly_once(app):
    finish(app)
    assert not violations(app)
