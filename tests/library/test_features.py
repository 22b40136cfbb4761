"""Messy values and labels, through `Model`."""

import math
import random
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranlsh import Model, RecordError, Table


def shop(count, seed=0):
    rng = random.Random(seed)
    records = [
        {
            "amount": rng.uniform(0, 100),
            "items": rng.randint(1, 9),
            "land": rng.choice(["DE", "FR"]),
        }
        for _ in range(count)
    ]
    return records, [(r["amount"] > 50) == (r["land"] == "DE") for r in records]


def trained(records, labels):
    model = Model()
    model.learn(records, labels)
    return model


def late_accuracy(records, labels, model=None):
    predicted = (model or Model()).predict_learn(records, labels).labels
    return np.mean([a == b for a, b in zip(predicted, labels, strict=True)][-500:])


@pytest.fixture(scope="module")
def saved():
    return trained(*shop(700)).to_bytes()


@pytest.fixture
def model(saved):
    return Model.from_bytes(saved)


@pytest.mark.parametrize(
    "record",
    [
        {"land": "DE", "items": 1, "amount": 70},
        {"amount": " 70.0 ", "items": "1", "land": "DE"},
        {"amount": np.float32(70), "items": True, "land": " DE "},
        {"amount": 70, "items": "true", "land": "DE", "never seen": [1, {"a": "b"}]},
    ],
)
def test_other_spellings_of_a_record_give_its_prediction(model, record):
    assert model.predict_one(record) == model.predict_one(
        {"amount": 70.0, "items": 1, "land": "DE"}
    )


@pytest.mark.parametrize(
    "value", [None, "", "?", "NA", "NaN", math.nan, -math.inf, 10**400, [], {}]
)
def test_all_kinds_of_missing_value_are_alike(model, value):
    absent = model.predict_one({"amount": 70, "land": "DE"})
    assert model.predict_one({"amount": 70, "items": value, "land": "DE"}) == absent


def test_an_array_and_its_rows_as_lists_or_tuples_are_alike(digits):
    x, y = digits[0][:600], digits[1][:600]
    forms = (x, x.tolist(), list(x), [tuple(row) for row in x])
    assert len({trained(form, y).to_bytes() for form in forms}) == 1


@pytest.mark.parametrize("row", [0, 100, 900])
@pytest.mark.parametrize("value", [1.7e308, -1e30, 5e-324])
def test_an_extreme_value_does_not_poison_the_model(row, value):
    records, labels = shop(2000)
    records[row]["amount"] = value
    assert late_accuracy(records, labels) > 0.95


def test_nested_values_and_tags_are_features():
    records, labels = shop(1500)
    nested = [{"cart": {"sums": [r["amount"], 1]}, "tags": ["web", r["land"]]} for r in records]
    for record in nested[::2]:
        record["tags"].reverse()
    model = Model()
    assert late_accuracy(nested, labels, model) > 0.95
    assert {"cart.sums.0", "tags.DE"} <= set(model.relevance())


@pytest.mark.parametrize("early", [{}, {"signal": 0}, {"signal": "unknown"}])
@pytest.mark.parametrize("values", [(0.001, 0.003), ("low", "high")])
def test_a_field_or_category_that_wakes_after_warm_up_is_used(early, values):
    rng = random.Random(0)
    labels = [rng.randrange(2) for _ in range(3000)]
    records = [{"noise": rng.random(), **early} for _ in labels]
    for record, label in zip(records[1000:], labels[1000:], strict=True):
        record["signal"] = values[label]
    assert late_accuracy(records, labels) > 0.95


@pytest.mark.parametrize(
    "shape",
    [
        lambda time, signal: {"meta": {"ts": time, "signal": signal}},
        lambda time, signal: {"ts": time} if signal is None else {"signal": signal},
    ],
)
def test_a_new_field_is_not_hidden_by_one_that_is_ignored(shape):
    rng = random.Random(0)
    labels = [rng.randrange(2) for _ in range(3000)]
    records = [
        {"noise": rng.random(), **shape(1.7e9 + row, label if row > 1000 else None)}
        for row, label in enumerate(labels)
    ]
    assert late_accuracy(records, labels) > 0.95


def test_a_position_that_was_empty_during_warm_up_is_used():
    rng = random.Random(0)
    labels = [rng.randrange(2) for _ in range(3000)]
    records = [[rng.random(), label if row > 1000 else None] for row, label in enumerate(labels)]
    assert late_accuracy(records, labels) > 0.95


def test_sentinels_during_warm_up_do_not_set_the_scale():
    records, labels = shop(2000)
    for record in records[:500:20]:
        record["amount"] = -9999
    assert late_accuracy(records, labels) > 0.95


def test_a_number_that_leaves_its_scale_is_fitted_anew():
    records, labels = shop(4000)
    for record in records[1000:]:
        record["amount"] = 1e6 + 1000 * record["amount"]
    assert late_accuracy(records, labels) > 0.95


def test_large_numbers_are_not_taken_for_timestamps():
    records, labels = shop(1500)
    for record in records:
        record["amount"] = 1.1e9 + 1e7 * record["amount"]
    assert late_accuracy(records, labels) > 0.95


def test_a_model_without_terms_reports_categories_past_its_limit():
    model = Model("kmeans")
    model.learn([{"town": f"t{row // 4}"} for row in range(2000)], [0, 1] * 1000)
    assert model.ignored_fields == {"town": "all but its first 256 categories"}


def test_a_record_of_unknown_fields_is_unfamiliar(model):
    assert model.predict_one({"sum": 70, "country": "DE"}).similarity == 0


def test_tags_may_come_in_any_number_and_as_a_set():
    model = trained([["wifi"], ["pool", "bar"]], "ab")
    assert model.predict_one(["bar", "pool", "gym"]).label == "b"
    model = trained([{"has": {"wifi"}}, {"has": {"pool", "bar"}}], "ab")
    assert set(model.relevance()) == {"has.wifi", "has.pool", "has.bar"}


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_data_frame_is_its_rows_and_one_of_one_column_holds_labels(library):
    module, (records, labels) = pytest.importorskip(library), shop(50)
    records[3]["amount"] = records[4]["land"] = None
    frame = module.Table.from_pylist if library == "pyarrow" else module.DataFrame
    model = trained(frame(records), frame([{"label": label} for label in labels]))
    assert model.to_bytes() == trained(records, labels).to_bytes()
    with pytest.raises(ValueError, match="one column, not 3"):
        model.learn(records, frame(records))


def test_pandas_na_is_no_label():
    model = trained([[1], [2], [3]], pd.Series([1, pd.NA, 0], dtype="Int64"))
    assert (model.classes, model.version) == ((1, 0), 2)


def test_zero_and_false_both_get_their_probability():
    prediction = trained([[0], [9]], [0, False]).predict_one([0])
    assert prediction.probabilities.keys() == {0, "false"}
    assert prediction.probabilities[0] == prediction.confidence


def test_records_with_gaps_and_new_fields_are_alike_together_and_one_by_one():
    random = np.random.default_rng(0)
    odd = [None, "n/a", "7", "word", True, 2**60, {"deep": 1}, ["tag"], float("nan")]

    def record(number):
        names = [f"f{n}" for n in range(6 + number // 200) if random.random() < 0.8]
        is_odd = dict(zip(names, random.random(len(names)) < 0.03, strict=True))
        return {n: odd[random.integers(9)] if is_odd[n] else random.normal() for n in names}

    records, labels = [record(n) for n in range(1200)], random.integers(2, size=1200).tolist()
    together, apart = Model(), Model()
    for size, model in ((100, together), (1, apart)):
        for at in range(0, 1200, size):
            model.predict_learn(records[at : at + size], labels[at : at + size], strict=False)
    assert together.to_bytes() == apart.to_bytes()


def test_a_field_may_vanish():
    records, labels = shop(2000)
    for record in records[1000:]:
        del record["items"]
    assert late_accuracy(records, labels) > 0.95


def with_identifiers(count):
    (records, labels), rng = shop(count), random.Random(0)
    for row, record in enumerate(records):
        record["trace"] = str(uuid.UUID(int=rng.getrandbits(128)))
        record["row"], record["orderId"] = row, rng.randrange(10**8)
        record["sent"], record["day"] = 1.7e12 + rng.random() * 1e9, f"2026-01-{row // 99 + 1:02}"
    return records, labels


def test_identifiers_and_timestamps_are_harmless():
    assert late_accuracy(*with_identifiers(1500)) > late_accuracy(*shop(1500)) - 0.015


def test_a_model_without_terms_ignores_and_names_identifiers_and_timestamps():
    model = Model("kmeans")
    model.learn(*with_identifiers(1500))
    assert model.ignored_fields == {
        **dict.fromkeys(["trace", "row", "orderId"], "identifier"),
        **dict.fromkeys(["sent", "day"], "timestamp"),
    }


def test_ever_new_keys_take_no_columns():
    records, labels = shop(3000)
    for row, record in enumerate(records[:1024]):
        record |= {f"key{row}-{i}": 2.5 for i in range(8)}
    model = Model()
    assert late_accuracy(records, labels, model) > 0.95
    assert set(model.fields) == {"amount", "items", "land"}


@pytest.mark.slow
def test_a_million_ids_leave_memory_flat():
    model, sizes, rng = Model(max_units=64), [], np.random.default_rng(0)
    for part in range(5):
        ids = np.repeat(np.arange(200_000) + 200_000 * part, 2)
        labels = np.repeat(rng.integers(2, size=200_000), 2)
        model.learn(Table({"session": [f"s{number}" for number in ids.tolist()]}), labels)
        sizes.append(len(model.to_bytes()))
    assert max(sizes) < 12_000_000


def test_labels_are_one_class_however_spelled_and_come_back_as_they_came():
    labels = [1.0, 1, "1", "1.0", np.int64(1), 0, False, "False", None, math.nan, ""]
    model = trained([[i] for i in range(len(labels))], labels)
    assert [repr(label) for label in model.classes] == ["1.0", "0", "False"]
    assert model.version == 8


def nest(depth):
    return {"a": nest(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("record", "label", "reason", "words"),
    [
        ({}, True, "no_features", "every feature is missing"),
        ({"amount": math.nan, "items": None, "land": ""}, True, "no_features", "missing"),
        ("text", True, "bad_features", "not str"),
        ({"deep": nest(16)}, True, "too_deep", "deep.a.a"),
        ({"wide": [0] * 8193}, True, "too_many_features", "'wide'"),
        ({"n" * 257: 1}, True, "long_name", "nnnn"),
        ({"amount": 1}, ["a"], "bad_label", "not list"),
        ({"amount": 1}, "a" * 257, "bad_label", "256"),
        ({"amount": 1}, math.inf, "bad_label", "64 bits"),
    ],
)
def test_an_unusable_record_is_refused_and_changes_nothing(
    model, saved, record, label, reason, words
):
    with pytest.raises(RecordError, match=words) as raised:
        model.learn_one(record, label)
    assert raised.value.reason == reason
    assert model.to_bytes() == saved


def test_a_vector_of_the_wrong_length_is_refused_and_its_batch_goes_on():
    model = Model()
    predictions = model.predict_learn([[1, 2], [1, 2, 3], [3, 4]], "abc", strict=False)
    assert str(predictions.errors[1]) == "features has 3 values; the first had 2"
    assert predictions.labels == [None, None, "a"]
    assert model.classes == ("a", "c")


def test_classes_are_limited():
    model = Model(max_units=16)
    predictions = model.predict_learn([[i % 9] for i in range(4098)], range(4098), strict=False)
    assert {row: e.reason for row, e in predictions.errors.items()} == {
        4096: "too_many_classes",
        4097: "too_many_classes",
    }


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
names = st.sampled_from(["amount", "items", "land"]) | st.text(max_size=3)
values = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(names, v), max_leaves=6)
rows = st.lists(st.tuples(st.dictionaries(names, values) | values, scalars), min_size=1, max_size=9)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(rows, st.booleans())
def test_any_records_are_used_or_refused_alike_in_any_batches(saved, rows, warm):
    whole, single = (Model.from_bytes(saved) if warm else Model() for _ in range(2))
    together = whole.predict_learn(*zip(*rows, strict=True), strict=False)
    apart = [single.predict_learn([r], [label], strict=False)[0] for r, label in rows]
    assert list(together) == apart
    assert Model.from_bytes(whole.to_bytes()).to_bytes() == single.to_bytes()
    assert np.isfinite(whole.predict([{"amount": 1}], strict=False).probabilities).all()
