"""What the topics must hold, beyond what the tests' checker asks."""

import json
from bisect import bisect_left
from collections import Counter
from itertools import zip_longest

from tests.support.checker import JUNK, evaluated, exported_model
from tests.support.oracle import OfflinePass
from tests.support.outputs import examples


def unlike_evaluate(app):
    pairs = zip_longest((message.value() for message in app.read(app.predictions)), evaluated(app))
    return +Counter({"predictions unlike evaluate's": sum(ours != its for ours, its in pairs)})


def unlike_the_log(app):
    """The model that the checkpoints give, beside that of one pass over the examples."""
    offline = OfflinePass(examples(app)).model_at(app.ends(app.examples)[0])
    return +Counter({"different models": exported_model(app).to_bytes() != offline.to_bytes()})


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
