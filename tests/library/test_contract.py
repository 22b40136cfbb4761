"""What every model promises."""

import itertools
import random

import numpy as np
import pytest

import ranlsh
from ranlsh import Model

pytestmark = pytest.mark.parametrize("kind", ranlsh.MODELS)

CORNERS = {"north": (0, 4), "east": (4, 0), "south": (0, -4), "west": (-4, 0)}


def stream(count, seed=0):
    """Blobs. From row 700 there is one more class, category and field; some rows are odd."""
    rng = random.Random(seed)
    records, labels = [], []
    for row in range(count):
        late = row >= 700
        label = rng.choice(list(CORNERS)[: 3 + late])
        x, y = CORNERS[label]
        record = {"x": rng.gauss(x, 1), "y": rng.gauss(y, 1), "tone": rng.choice("abc"[: 2 + late])}
        record["dial"] = rng.random() if late else 0
        if late:
            record["extra"] = {"size": rng.random()}
        if row % 41 == 40:
            record["x"] = None
        records.append(record if row % 97 != 96 else {})
        labels.append(label if row % 7 != 6 else None)
    return records, labels


def run(model, records, labels, size):
    return [
        prediction
        for i in range(0, len(records), size)
        for prediction in model.predict_learn(
            records[i : i + size], labels[i : i + size], strict=False
        )
    ]


def trained(kind, count=1000, **settings):
    model = Model(kind, **settings)
    model.predict_learn(*stream(count), strict=False)
    model.flush()
    return model


def test_batch_size_changes_nothing(kind):
    rows, whole = stream(2000), Model(kind)
    expected = run(whole, *rows, 2000)
    for size in (1, 7, 1000):
        model = Model(kind)
        assert run(model, *rows, size) == expected
        assert model.to_bytes() == whole.to_bytes()


def test_saving_and_loading_at_any_row_changes_nothing(kind):
    (records, labels), whole = stream(2000), Model(kind)
    expected = run(whole, records, labels, 2000)
    cuts = sorted({0, 1, 2, 3, 588, 589, 603, 604, 2000, *random.Random(1).sample(range(2000), 25)})
    model, predictions = Model(kind), []
    for start, end in itertools.pairwise(cuts):
        model = Model.from_bytes(model.to_bytes())
        predictions += run(model, records[start:end], labels[start:end], 2000)
    assert predictions == expected
    assert model.to_bytes() == whole.to_bytes()


def test_learning_alone_reaches_the_same_model(kind):
    records, labels = stream(900)
    records = [record or {"x": 0} for record in records]
    both, alone = Model(kind), Model(kind)
    both.predict_learn(records, labels)
    alone.learn(records, labels)
    assert alone.to_bytes() == both.to_bytes()


def test_predicting_changes_nothing(kind):
    model = trained(kind)
    before = model.to_bytes()
    model.predict(
        [*stream(300, seed=1)[0], {"x": 1e9, "tone": "new", "dial": 5, "z": 1}], strict=False
    )
    model.explain({"x": 1, "y": 2})
    assert model.to_bytes() == before


def test_a_record_is_predicted_before_it_is_learned(kind):
    model, record = trained(kind), {"x": 0, "y": 4}
    expected = model.predict_one(record)
    assert model.predict_learn_one(record, "a new class") == expected


def test_knows_every_class_also_one_that_came_late(kind):
    predictions = trained(kind, 2000).predict([{"x": x, "y": y} for x, y in CORNERS.values()])
    assert predictions.labels == list(CORNERS)
    assert predictions.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert ((predictions.similarity > 0) & (predictions.similarity <= 1)).all()


def test_an_empty_model_predicts_nothing(kind):
    model = Model(kind)
    assert model.predict_one({"x": 1}) == (None, 0, {}, 0, False, 0)
    assert model.explain({"x": 1}).units == []
    assert model.predict([]).labels == []


def test_size_is_bounded_on_noise(kind):
    rng = np.random.default_rng(0)
    model, sizes = Model(kind, max_units=20), []
    for _ in range(3):
        model.learn(rng.random((2000, 2)), rng.integers(3, size=2000))
        sizes.append(len(model.to_bytes()))
    assert 0 < model.units <= 20
    assert sizes[2] <= 1.05 * sizes[1]


def test_explains_in_the_users_names(kind):
    explanation = trained(kind).explain({"x": 4, "y": 0, "tone": "a"})
    nearest = explanation.units[0]
    assert explanation.prediction.label == nearest.label == "east"
    assert nearest.centre["x"] == pytest.approx(4, abs=2.5)
    assert sum(unit.share for unit in explanation.units) == pytest.approx(1, abs=1e-4)
    assert sum(explanation.relevance.values()) == pytest.approx(1)
    assert {"x", "y", "tone"} <= set(explanation.relevance)


def test_a_bad_setting_is_named(kind):
    with pytest.raises(ValueError, match="max_units"):
        Model(kind, max_units=0)
    with pytest.raises(ValueError, match="no setting 'depth'"):
        Model(kind, depth=3)


@pytest.mark.parametrize("size", [1, 900])
def test_a_table_is_its_records(kind, size):
    records, labels = stream(900)
    names = ["tone", "never", "y", "extra", "x", "dial"]
    table = ranlsh.Table({name: tuple(record.get(name) for record in records) for name in names})
    by_column, by_record = Model(kind), Model(kind)
    assert run(by_column, table, labels, size) == run(by_record, records, labels, 900)
    assert by_column.to_bytes() == by_record.to_bytes()
