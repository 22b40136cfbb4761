"""Saving and loading."""

import json
import random
from pathlib import Path

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ranlsh
from ranlsh import Model, ModelFileError

FIXTURES = Path(__file__).parent.parent / "fixtures/models-v1"
WORDS = {"refund": "money back", "lost": "never came", "broken": "in Stücken"}


def tickets(count):
    """With a field for each kind of reading."""
    rng = random.Random(0)
    labels = rng.choices(list(WORDS), k=count)
    records = [
        {
            "note": f"parcel {row} {WORDS[label]}",
            "depot": rng.randrange(30) ** 3,
            "port": rng.choice(["Kiel", "Oslo"]),
            "sent": 1_700_000_000 + 4000 * row,
            "row": row,
            "kg": round(5 * sorted(WORDS).index(label) + rng.random(), 2)
            if row % 50 != 25
            else None,
        }
        for row, label in enumerate(labels)
    ]
    return records, labels


@pytest.fixture(scope="module")
def data():
    model = Model()
    model.learn([{"größe": 1, "art": "x"}, {"größe": 9, "art": "y"}], ["klein", "groß"])
    return model.to_bytes()


def test_saving_replaces_a_file_and_leaves_nothing_else(data, tmp_path):
    path = tmp_path / "model"
    path.write_text("an older model")
    Model.from_bytes(data).save(path)
    assert Model.load(path).predict_one({"größe": 8, "art": "y"}).label == "groß"
    assert list(tmp_path.iterdir()) == [path]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 40) | st.integers(min_value=0), st.integers(1, 255))
def test_any_changed_byte_or_cut_is_refused(data, position, change):
    position %= len(data)
    changed = bytearray(data)
    changed[position] ^= change
    for damaged in (bytes(changed), data[:position]):
        with pytest.raises(ModelFileError):
            Model.from_bytes(damaged)


def test_a_newer_format_asks_for_an_upgrade(data):
    name, version, *rest = msgpack.unpackb(data)
    with pytest.raises(ModelFileError, match=rf"format {version + 1}.*upgrade"):
        Model.from_bytes(msgpack.packb([name, version + 1, *rest]))


def test_another_kind_of_file_is_named_as_such():
    with pytest.raises(ModelFileError, match="not a ranlsh model file"):
        Model.from_bytes(b"x,label\n1,a\n")


@pytest.mark.parametrize("kind", ranlsh.MODELS)
@pytest.mark.parametrize("stage", ["warming", "ready"])
def test_files_of_format_1_open_whole_and_go_on_learning(kind, stage):
    """The files stay as they are for good. `expected.json` holds what they said when written.

    The adaptive model then spread its doubt evenly over the classes, and now does by their shares.
    """
    expected = json.loads((FIXTURES / "expected.json").read_text())
    facts, model = expected[f"{kind}-{stage}"], Model.load(FIXTURES / f"{kind}-{stage}.model")
    assert (model.kind, model.version, model.units) == (kind, facts["version"], facts["units"])
    probabilities = model.predict(expected["records"]).probabilities.ravel()
    assert probabilities == pytest.approx(
        facts["probabilities"], abs=0.01 if kind == "adaptive" else 1e-3
    )
    model.learn(expected["records"] * 200, expected["labels"] * 200)
    model.flush()
    assert model.predict(expected["records"]).labels == expected["labels"]


@pytest.mark.parametrize(
    "name", ["adaptive-warming", "adaptive-ready", "adaptive-late", "kmeans-ready"]
)
def test_files_of_format_2_open_whole_and_go_on_learning(name):
    folder = FIXTURES.with_name("models-v2")
    expected = json.loads((folder / "expected.json").read_text())
    facts, model = expected[name], Model.load(folder / f"{name}.model")
    assert (model.version, model.fields) == (facts["version"], facts["fields"])
    probabilities = model.predict(expected["records"]).probabilities.ravel()
    assert probabilities == pytest.approx(facts["probabilities"], abs=1e-3)
    model.learn(*tickets(1200))
    assert model.version == facts["version"] + 1200
    assert model.predict(expected["records"]).labels == expected["labels"]


def test_a_model_of_format_1_learns_words_as_a_new_one_does():
    model, (records, labels) = Model.load(FIXTURES / "adaptive-ready.model"), tickets(2000)
    model.learn(records, labels)
    assert any("text" in reading for reading in model.fields.values())
