"""Records of three classes that one field tells apart, with right or wrong labels."""

import json
import random

from ranlsh_worker.join import join, sampling
from ranlsh_worker.join.settings import JoinSettings
from tests.support.oracle import OfflinePass
from tests.support.outputs import examples, predictions, settle

CLASSES = "abc"


def record(number, **more):
    noise = random.Random(number)
    return {"id": number, "x": number % 3 + noise.gauss(0, 0.2), "noise": noise.random(), **more}


def truth(number):
    return CLASSES[number % 3]


def lie(number):
    return CLASSES[(number + 1) % 3]


def send(app, records):
    app.send((str(each["id"]), json.dumps(each)) for each in records)
    settle(app)


def teach(app, numbers, label=truth, step=100):
    """The labels come late, and in steps, so that predictions have many model offsets."""
    for start in range(0, len(numbers), step):
        some = numbers[start : start + step]
        send(app, [*map(record, some), *({"id": n, "label": label(n)} for n in some)])


def teach_inline(app, numbers, label=truth, step=1000):
    for start in range(0, len(numbers), step):
        send(app, (record(n, label=label(n)) for n in numbers[start : start + step]))


def probe(app, number):
    """The prediction for a record that does not wait for a label."""
    app.send([(None, json.dumps(record(number) | {"id": None}))])
    settle(app)
    return [each for each in predictions(app) if each["id"] is None][-1]


def labelled_examples(app, but=()):
    """The examples with their offsets, without those of some ids."""
    return [(at, each) for at, each in examples(app) if "label" in each and each["id"] not in but]


def learned_from(log, model=None):
    return OfflinePass(log, model).model_at(2**62).to_bytes()


class SlowWorkers:
    """Like a fault: they can afford only 200 default labels a second, and a burst of 100."""

    def install(self):
        sampling._AFFORDABLE_PER_MS, sampling._BURST = 0.2, 100


class ShortMemory:
    """Joins remember an id for a second, and not for an hour."""

    def install(self):
        JoinSettings.memory = join.LEAST_MEMORY = join._CHORE_MS = 1000
        join._EARLY_BY = (1000, 1000)
