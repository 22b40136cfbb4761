"""How tests/fixtures/applications-v1 was written. Those files never change.

python -m tests.release.write_fixtures BROKERS PATH/TO/THE/RELEASE/bin/ranlsh
"""

import json
import sys
import tempfile
from itertools import islice
from pathlib import Path

from tests.release import recording
from tests.release.released import Release
from tests.support.application import Application
from tests.support.outputs import predictions


def own_model():
    app = new_app(2)
    for _ in range(2):  # so that both checkpoint slots are in use, and the warm-up is over
        records = islice(app.traffic, 900)
        run(app, [(key, value) for key, value in records if not _has_late_label(value)])
    return {"app": recording.record(app), "probes": probe(app)}


def awaiting_labels():
    app = new_app(2)
    run(app, islice(app.traffic, 800))
    return {"app": recording.record(app), "probes": probe(app)}


def killed():
    app = new_app(2)
    run(app, islice(app.traffic, 400))
    worker = release.start(app, "--checkpoint-interval", 3600).await_ready()
    for _ in range(2):  # the first commit after a restore has a checkpoint, the second has none
        recording.send(app, islice(app.traffic, 200))
        app.drain()
    worker.kill()
    return {"app": recording.record(app)}


def follower():
    app, learner = new_app(2), new_app(1)
    run(learner, [])
    for _ in range(2):
        run(app, islice(app.traffic, 300), "--follow", learner.name)
        run(learner, [])
    recorded = {"app": recording.record(app), "learner": recording.record(learner)}
    return recorded | {"probes": probe(app, "--follow", learner.name)}


def probe(app, *options):
    """Records without labels, each with what the release went on to answer."""
    values = (value for _, value in app.traffic if value and b'"x0"' in value)
    records = [json.loads(next(values)) | {"id": f"probe{n}", "label": None} for n in range(20)]
    run(app, [(record["id"].encode(), json.dumps(record)) for record in records], *options)
    answers = {answer["id"]: answer for answer in predictions(app)}
    return [[record, answers[record["id"]]] for record in records]


def new_app(partitions):
    app = Application(brokers, Path(folder), partitions)
    recording.keep_input(app)
    apps.append(app)
    return app


def run(app, records, *options):
    recording.send(app, records)
    worker = release.start(app, *options).await_ready()
    app.drain()
    worker.stop()


def _has_late_label(value):
    return value and (b"null" in value or (b"label" in value and b"x0" not in value))


if __name__ == "__main__":
    brokers, release, apps = sys.argv[1], Release([sys.argv[2]]), []
    with tempfile.TemporaryDirectory() as folder:
        try:
            for shape in (own_model, awaiting_labels, killed, follower):
                recording.save(shape.__name__.replace("_", "-"), shape())
        finally:
            for each in apps:
                each.close()
