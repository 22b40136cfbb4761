"""Forgetting ids by the thousand, and looking for what is left of a record."""

import json

import numpy as np

from ranlsh_worker.audit.past import past_of
from ranlsh_worker.kafka.application import input_place
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.transactions.state_reader import read_state
from ranlsh_worker.learning.commands import FOR_GOOD
from tests.support.waiting import wait_for


def erase(app, ids):
    """As `forget --id` does, for ids that have no example. Returns how many bytes that took."""
    command = {"command": "forget", "start": 0, "stop": FOR_GOOD}
    values = [json.dumps(command | {"of_id": each}) for each in ids]
    for value in values:
        app.producer.produce(app.examples, value, b"command")
    assert app.producer.flush() == 0
    return sum(map(len, values))


def await_checkpoint_with(app, commands):
    def found():
        saved = past_of(Cluster(app.broker), app.name).saved
        return next((each for each in saved if len(each.commands) == commands), None)

    return wait_for(found, f"a checkpoint with {commands} commands")


def profile_has(app, number):
    place = input_place(0).within("profile")
    stored = read_state(Cluster(app.broker), app.name, place).checkpoint()
    return bool(stored) and np.float32(number).tobytes() in stored.data
