"""Records what the current release stores. Files that are there already never change.

python -m tests.release.write_fixtures BROKERS
"""

import json
import random
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from ranlsh import Model
from tests.release import recording
from tests.release.oracle import send
from tests.support.application import Application
from tests.support.commands import ranlsh
from tests.support.erasure import await_checkpoint_with, erase, profile_has
from tests.support.http import serve
from tests.support.offline import write_csv
from tests.support.outputs import await_examples, settle
from tests.support.process import Process
from tests.support.teaching import record, teach_inline
from tests.support.waiting import wait_for

MODELS = recording.FIXTURES / "models-v3"
APPLICATION, FORGETFUL = "v3/entities", "v4/forgotten-ids"
FORGOTTEN = [f"gone-{number}" for number in range(1200)]
AT = {"at": "2026-12-27T00:00:00Z"}
_NOTICE = "This message is meant only for those to whom it is addressed, and for nobody else"


def payment(number):
    return {"id": number, "card": f"c{number % 10}", "x": number % 2 + number % 7 / 10} | AT


def label(number):
    return {"id": number, "verdict": "ab"[number % 2]} | AT


def claims(count):
    """With a rare class, an entity, and fields that are unpacked or cut."""
    rng = random.Random(0)
    for number in range(count):
        kg, by = round(rng.uniform(0, 100), 1), rng.choice(["air", "rail"])
        yield {
            "at": 1_700_000_000 + 600 * number,
            "shop": f"s{rng.randrange(8)}",
            "parcel": json.dumps({"kg": kg, "by": by}),
            "sent": f"{number % 28 + 1}/3/2026",
            "note": f"claim {rng.randrange(300)} for {by}. {_NOTICE}",
            "label": "lost" if kg > 85 and by == "air" else "found",
        }


def write_model(folder):
    rows, file = list(claims(1112)), MODELS / "entities.model"
    MODELS.mkdir(exist_ok=True)
    options = ["--entity", "shop", "--time-field", "at", "--max-units", 16, "--save", file]
    evaluate = ["evaluate", write_csv(folder / "claims.csv", rows[:1100]), *options]
    assert Process(evaluate, folder / "evaluate.log").wait() == 0
    model = Model.load(file)
    records = [{name: row[name] for name in row.keys() - {"at", "label"}} for row in rows[1100:]]
    probabilities = model.predict(records).probabilities.ravel().tolist()
    expected = {"records": records, "probabilities": [round(share, 5) for share in probabilities]}
    (MODELS / "expected.json").write_text(json.dumps(expected, sort_keys=True) + "\n")


def write_application(app):
    """Of 120 records the last 20 wait, as does one that came over HTTP. The next has its label.

    Ten examples are forgotten, and the id 110 for good.
    """
    app.configure(app.name, "retention.ms", -1)
    app.configure(topic := app.add_label_topic(1), "retention.ms", -1)
    worker = app.start(
        *("--labels", topic, "--labels-label-field", "verdict", "--time-field", "at"),
        *("--entity", "card", "--ignore", "email", "--http", "--max-units", 16),
        *("--label-wait", "3650d", "--history", "3650d"),
    ).await_ready()
    send(app, map(payment, range(120)))
    server = serve(app)
    server.predict(payment(121))
    server.stop()
    app.drain(f"{app.name}.http")
    send(app, map(label, [*range(100), 120]), topic)
    await_examples(app, 100)
    ranlsh(app, "forget", "--offsets", "0:10")
    ranlsh(app, "forget", "--id", 110)
    worker.await_metric("ranlsh_entity_snapshots_total")
    settle(app)
    worker.stop()
    recording.save(APPLICATION, app)


def write_forgetful(app):
    """Its history has two blocks of forgotten ids, and its profile 30 records with their ids."""
    app.configure(app.name, "retention.ms", -1)
    options = ("--label-wait", "0s", "--history", "3650d", "--max-units", 4)
    worker = app.start(*options).await_ready()
    teach_inline(app, range(30))
    wait_for(lambda: profile_has(app, record(29)["noise"]), "the profile")
    worker.stop()
    erase(app, FORGOTTEN)
    worker = app.start(*options).await_ready()
    await_checkpoint_with(app, len(FORGOTTEN))
    worker.stop()
    recording.save(FORGETFUL, app)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if not MODELS.exists():
            write_model(Path(name))
        for recorded, write, partitions in (
            (APPLICATION, write_application, 2),
            (FORGETFUL, write_forgetful, 1),
        ):
            if not recording.file_of(recorded).exists():
                with closing(Application(sys.argv[1], Path(name), partitions)) as application:
                    write(application)
