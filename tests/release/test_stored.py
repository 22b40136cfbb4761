"""What releases 0.3.0 and 0.3.1 stored opens whole. `write_fixtures` says what the files hold."""

import json

import pytest

from ranlsh import Entities, Model
from tests.release import recording
from tests.release.oracle import send
from tests.release.write_fixtures import APPLICATION, FORGETFUL, FORGOTTEN, MODELS, label, payment
from tests.support.checker import exported_model, finish
from tests.support.commands import ranlsh
from tests.support.entities import counts
from tests.support.erasure import await_checkpoint_with, profile_has
from tests.support.outputs import await_examples, examples, predictions
from tests.support.teaching import record
from tests.support.waiting import wait_for


def test_a_model_file_answers_as_it_did_and_has_its_entities():
    file, expected = MODELS / "entities.model", json.loads((MODELS / "expected.json").read_text())
    model = Model.load(file)
    assert (model.version, set(model.classes)) == (1100, {"lost", "found"})
    assert {"parcel.kg", "sent", "note"} <= model.fields.keys()
    probabilities = model.predict(expected["records"]).probabilities.ravel()
    assert probabilities == pytest.approx(expected["probabilities"], abs=1e-3)
    model.learn(expected["records"], ["found"] * 12)
    assert model.version == 1112

    tables, shops = Entities.load(file), [{"shop": f"s{number}"} for number in range(8)]
    pasts = tables.observe(tables.read(shops, times=[1_700_000_000 + 600 * 1100] * 8))
    assert all(counts(past, "shop")[1] > 50 for past in pasts)


def test_an_application_goes_on_by_its_name_alone(restored):
    app = restored(recording.load(APPLICATION)["app"])
    assert exported_model(app).version == 90
    send(app, [payment(120) | {"email": "x@example.com"}])
    send(app, map(label, [*range(100, 120), 121]), app.label_topics[0])
    own = ("--name", app.name, "--metrics-port", 0, "--state-dir", app.state_dir)
    app.workers.append(app.command("run", *own))
    await_examples(app, 121)
    finish(app)

    assert sorted(answer["id"] for answer in predictions(app)) == list(range(122))
    learned = [each for _, each in examples(app) if "label" in each]
    expected = [(number, "ab"[number % 2]) for number in range(122) if number != 110]
    assert sorted((each["id"], each["label"]) for each in learned) == expected
    [newest] = [each["features"] for each in learned if each["id"] == 120]
    assert "email" not in newest
    assert counts(newest)[0] == 12, "the records of its card"
    assert exported_model(app).version == 111
    first, _ = ranlsh(app, "history", "--json")["commands"]
    ranlsh(app, "forget", "--undo", first["offset"])
    assert exported_model(app).version == 121


def test_blocks_of_forgotten_ids_and_a_profile_with_ids_open(restored):
    app = restored(recording.load(FORGETFUL)["app"])
    saved = await_checkpoint_with(app, len(FORGOTTEN))
    assert [each.of_id for each in saved.commands] == FORGOTTEN
    assert profile_has(app, record(7)["noise"])

    app.start("--label-wait", "0s", "--history", "3650d").await_ready()
    ranlsh(app, "forget", "--id", 7)
    wait_for(lambda: not profile_has(app, record(7)["noise"]), "the profile without it")
    send(app, [record(0, label="a") | {"id": each} for each in (FORGOTTEN[0], "new")])
    finish(app)
    assert exported_model(app).version == 30
