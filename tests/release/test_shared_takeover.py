"""Today's worker goes on from the topics of a shared model, as their first format has them."""

import pytest

from tests.release import recording, shared_recording
from tests.release.shared_recording import features, label, options, send
from tests.support.commands import ranlsh
from tests.support.outputs import await_examples, predictions, settle


def test_the_model_its_waiting_records_its_early_label_and_its_command_are_all_there(narrow_app):
    app, recorded = narrow_app, recording.load("shared", version=2)
    shared_recording.restore(app, recorded)
    send(app, map(features, range(1000, 1020)))
    app.start(*options(app)).await_ready()
    settle(app)
    for now, then in zip(predictions(app)[400:], recorded["probes"], strict=True):
        for name in ("id", "offset", "prediction", "model_version", "model_offset"):
            assert now[name] == then[name]
        assert now["confidence"] == pytest.approx(then["confidence"], abs=1e-3)
    send(app, [features(400)])
    send(app, map(label, range(300, 400)), "-labels0")
    learned = await_examples(app, 401)
    assert sorted((each["id"], each["label"]) for each in learned) == [
        (number, label(number)["label"]) for number in range(401)
    ]
    [command] = ranlsh(app, "history", "--json")["commands"]
    ranlsh(app, "forget", "--undo", command["offset"])
