"""Text and ids, and junk that must not stay for ever."""

import itertools
import random
import string
import uuid

import numpy as np
import pytest

from ranlsh import Model

TOPICS = ("refund", "lost", "limit", "pin", "fee")
_RNG = random.Random(0)
FILLERS, FOREIGN = (
    ["".join(_RNG.choices(string.ascii_lowercase, k=5)) for _ in range(300)] for _ in range(2)
)


def ideographs(words):
    return "".join(chr(0x4E00 + ord(letter) * 40 + ord(w[0])) for w in words for letter in w[1:3])


def questions(count, written=" ".join, seed=0):
    rng = random.Random(seed)
    labels = rng.choices(TOPICS, k=count)
    words = (rng.sample([label, *rng.sample(FILLERS, 6)], 7) for label in labels)
    return [{"text": written(each)} for each in words], labels


def late_accuracy(records, labels, model):
    predicted = model.predict_learn(records, labels, strict=False).labels
    return np.mean([a == b for a, b in zip(predicted, labels, strict=True)][-500:])


@pytest.fixture(scope="module")
def reader():
    model = Model()
    model.learn(*questions(3000))
    return model


@pytest.mark.parametrize(
    "written", [" ".join, "".join, ideographs, lambda words: "https://a.example/" + "/".join(words)]
)
def test_text_is_learned_however_it_is_divided(written):
    model = Model()
    assert late_accuracy(*questions(2000, written), model) > 0.95
    assert model.fields["text"].startswith("text")


def test_text_that_changes_its_meaning_is_followed(reader):
    records, labels = questions(3000, seed=1)
    shifted = [TOPICS[TOPICS.index(label) - 1] for label in labels]
    assert late_accuracy(records, shifted, Model.from_bytes(reader.to_bytes())) > 0.9


def test_text_of_other_words_is_unfamiliar(reader):
    usual = reader.predict(questions(200, seed=1)[0]).similarity
    foreign = reader.predict([{"text": " ".join(FOREIGN[i : i + 7])} for i in range(200)])
    assert usual.min() > 0.5 > foreign.similarity.max()


def test_explain_names_the_word_that_decided(reader):
    why = reader.explain({"text": f"{FILLERS[0]} Refund {FILLERS[1]} {FILLERS[2]}"})
    prediction, _units, _relevance = why
    assert prediction.label == "refund"
    assert why.reasons[0][:2] == ("text", "Refund")


def test_uuids_and_row_numbers_beside_text_are_harmless():
    (records, labels), rng = questions(2000), random.Random(0)
    for row, record in enumerate(records):
        record |= {"row": row, "trace": str(uuid.UUID(int=rng.getrandbits(128)))}
    assert late_accuracy(records, labels, Model()) > 0.95


def events(count):
    """Text of any length and script, ids, times, and for a while fields that then go."""
    (records, labels), rng = questions(count), random.Random(1)
    for row, record in enumerate(records):
        record["text"] += rng.choice(["", " GRÖSSE ﬁne", "\0", " x" * 3000 * (row % 50 == 0)])
        record |= {"shop": rng.randrange(300) * 977, "user": f"u{rng.randrange(900)}"}
        record |= {"sent": 1.7e9 + 600 * row, "kg": rng.choice([2, 2.5, None, rng.random()])}
        if row < 40:
            record |= {f"gone{row // 4}.{i}": rng.random() for i in range(4)}
    return records, [label if row % 9 else None for row, label in enumerate(labels)]


def test_batches_and_saving_change_nothing():
    (records, labels), whole = events(3000), Model()
    expected = list(whole.predict_learn(records, labels))
    cuts = sorted({*range(20), *range(1500, 1560), *random.Random(0).sample(range(3000), 40), 3000})
    model, predictions = Model(), []
    for start, end in itertools.pairwise(cuts):
        predictions += model.predict_learn(records[start:end], labels[start:end])
        if end % 3 == 0:
            model = Model.from_bytes(model.to_bytes())
    assert predictions == expected
    assert model.to_bytes() == whole.to_bytes()
    assert set(model.fields) == {"text", "shop", "user", "sent", "kg"}


def plain(count, seed):
    x = np.random.default_rng(seed).random((count, 2))
    return [{"a": a, "b": b} for a, b in x.tolist()], (x[:, 0] > x[:, 1]).tolist()


def test_keys_that_come_a_few_times_give_their_columns_back():
    model, (records, labels) = Model(), plain(1024, 0)
    for row, record in enumerate(records):
        record |= {f"key{row // 4}-{i}": row + 0.5 for i in range(8)}
    model.learn(records, labels)
    assert len(model.fields) > 100
    model.learn(*plain(2500, 1))
    assert set(model.fields) == {"a", "b"}
    records, labels = plain(2000, 2)[0], plain(2000, 3)[1]
    told = [record | {"new": label + 0.5} for record, label in zip(records, labels, strict=True)]
    assert late_accuracy(told, labels, model) > 0.95


def test_one_off_labels_give_their_classes_back():
    model = Model()
    model.learn(*plain(600, 0))
    model.learn(plain(100, 1)[0], [f"ticket {n}" for n in range(100)])
    assert late_accuracy(*plain(3500, 2), model) > 0.95
    assert set(model.classes) == {False, True}
    assert "100 classes that hardly ever came were dropped" in model.warnings[0]


def test_a_class_that_recurs_is_admitted_past_the_limit():
    model = Model(max_units=16)
    model.predict_learn([[n % 9] for n in range(4100)], range(4100), strict=False)
    assert "new labels such as '4096' are refused" in model.warnings[0]
    model.predict_learn([[20]] * 50, ["real"] * 50, strict=False)
    assert model.predict_one([20]).label == "real"


@pytest.mark.long
def test_a_flood_of_classes_is_refused_for_as_long_as_it_lasts():
    rng, sizes = np.random.default_rng(0), []
    whole, parts = Model(max_units=1024), Model(max_units=1024)
    x, y = rng.normal(size=(9000, 2)), rng.integers(100_000, size=9000)
    errors = whole.predict_learn(x, y, strict=False).errors
    for start in range(0, len(y), 1400):
        parts.predict_learn(x[start : start + 1400], y[start : start + 1400], strict=False)
        sizes.append(len(data := parts.to_bytes()))
        parts = Model.from_bytes(data)
    assert parts.to_bytes() == whole.to_bytes()
    assert max(sizes) < 4e6
    assert {error.reason for error in errors.values()} == {"too_many_classes"}
    assert sum(row >= 5000 for row in errors) > 0.9 * 4000
    assert len(whole.classes) < 500
    whole.predict_learn(x[:1500], x[:1500, 0] > 0, strict=False)
    whole.learn_one([20, 20], "new")
    assert "new" in whole.classes


def test_a_stray_first_vector_is_outvoted():
    records, labels = plain(1500, 0)
    vectors = [[1, 2, 3], *([*record.values()] for record in records)]
    assert late_accuracy(vectors, [True, *labels], Model()) > 0.95
