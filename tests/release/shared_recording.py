"""A shared application's topics as a file, and back into a broker.

tests/fixtures/applications-v2/shared.msgpack.xz, which never changes, was written by

    python -m tests.release.shared_recording BROKERS
"""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.release import recording
from tests.support.application import Application
from tests.support.commands import ranlsh
from tests.support.outputs import predictions, settle

_WRITTEN_AT = "2026-12-27T00:00:00Z"
_READ = ("", "-labels0", ".pending")
_WRITTEN = (".predictions", ".rejected", ".state", ".examples", ".history")


def options(app):
    """Ids are remembered for three such waits, from `_WRITTEN_AT`."""
    waits = ("--time-field", "at", "--label-wait", "3650d", "--history", "3650d")
    return "--labels", f"{app.name}-labels0", *waits


def features(number):
    return {"id": number, "x": number % 2 + number % 7 / 10, "note": f"from shop {number % 5}"}


def label(number):
    return {"id": number, "label": "ab"[number % 2]}


def send(app, records, suffix=""):
    for record in records:
        app.producer.produce(app.name + suffix, json.dumps(record | {"at": _WRITTEN_AT}))
    assert app.producer.flush() == 0


def record(app):
    topics = {}
    for suffix in (*_READ, *_WRITTEN):
        topic = app.name + suffix
        found = (
            [m.partition(), m.offset(), m.key(), m.value(), m.headers()] for m in app.read(topic)
        )
        topics[suffix] = {
            "id": recording.topic_id(app, topic),
            "messages": sorted(found),
            "ends": app.ends(topic),
            "committed": app.committed(topic=topic) if suffix in _READ else None,
        }
    return {"name": app.name, "topics": topics}


def restore(app, recorded):
    """Everything is as recorded, except for the topics' names and ids, which keep their lengths."""
    recording.keep_input(app)
    renamed = {recorded["name"]: app.name}
    for suffix, each in recorded["topics"].items():
        if suffix:
            policy = "compact" if suffix in (".state", ".history") else "delete"
            config = {"cleanup.policy": policy, "retention.ms": "-1"}
            app.create(app.name + suffix, len(each["ends"]), config)
        renamed[each["id"]] = recording.topic_id(app, app.name + suffix)
    for suffix, each in recorded["topics"].items():
        messages = [_renamed(message, renamed) for message in each["messages"]]
        recording.restore_log(app, app.name + suffix, messages, each["ends"])
        if each["committed"]:
            recording.commit(app, app.name + suffix, each["committed"])
    app.label_topics.append(f"{app.name}-labels0")


def _renamed(message, renamed):
    partition, offset, key, value, headers = message
    for old, new in renamed.items():
        key, value = (each and each.replace(old.encode(), new.encode()) for each in (key, value))
    return [partition, offset, key, value, headers]


def _write(app):
    """400 records, of which 100 still wait, a label that is early, and a command."""
    app.add_label_topic(1)
    worker = app.start(*options(app), "--checkpoint-interval", 3600).await_ready()
    send(app, map(features, range(400)))
    settle(app)
    send(app, map(label, [*range(300), 400]), "-labels0")
    settle(app)
    ranlsh(app, "forget", "--offsets", "10:20")
    worker.stop()
    recorded = record(app)
    send(app, map(features, range(1000, 1020)))
    app.run(*options(app))
    recording.save("shared", recorded | {"probes": predictions(app)[-20:]}, version=2)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Application(sys.argv[1], Path(folder), partitions=1)) as application,
    ):
        _write(application)
