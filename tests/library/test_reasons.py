"""Reasons and relevance say what moves a model."""

import math
import random

import pytest

from ranlsh import Model, Reasons

FILLERS = ("please", "call", "today", "about", "your", "order", "thanks", "soon", "again", "we")


def payments(count, seed=0):
    """Fraud is a large amount from abroad. The other fields say nothing."""
    rng = random.Random(seed)
    records = [
        {
            "amount": rng.uniform(0, 100),
            "origin": rng.choice(["home", "abroad"]),
            "colour": rng.choice("rgb"),
            "noise": rng.gauss(0, 1),
        }
        for _ in range(count)
    ]
    is_fraud = (r["amount"] > 70 and r["origin"] == "abroad" for r in records)
    return records, ["fraud" if fraud != (rng.random() < 0.03) else "fine" for fraud in is_fraud]


def trained(kind="adaptive", count=3000):
    model = Model(kind)
    model.learn(*payments(count))
    model.flush()
    return model


def log_odds(model, record, label):
    probability = model.predict_one(record).probabilities[label]
    return math.log(probability / (1 - probability))


FRAUD = {"amount": 95.0, "origin": "abroad", "colour": "r", "noise": 0.1}


def test_an_effect_is_what_blanking_the_field_takes_away():
    model = trained()
    (reasons,) = model.predict([FRAUD], reasons=Reasons(2, "fraud")).reasons
    assert {(r.field, r.value) for r in reasons} == {("amount", 95.0), ("origin", "abroad")}
    assert reasons[0].effect >= reasons[1].effect > 1
    for field, _, effect in reasons:
        blanked = log_odds(model, FRAUD | {field: None}, "fraud")
        assert effect == pytest.approx(log_odds(model, FRAUD, "fraud") - blanked, abs=1e-3)


@pytest.mark.parametrize("length", [8, 300])
def test_the_word_that_decides_is_found(length):
    rng, model = random.Random(0), Model(types={"text": "text"})
    labels = rng.choices(["spam", "ham"], k=1000)
    words = ([*rng.choices(FILLERS, k=6), "prize" if y == "spam" else "lunch"] for y in labels)
    model.learn([{"text": " ".join(rng.sample(each, 7))} for each in words], labels)
    unheard = [f"{n}x" for n in range(length)]
    text = " ".join([*unheard[:5], "Prize,", *unheard[5:]])
    (reasons,) = model.predict([{"text": text}], reasons=Reasons(1, "spam")).reasons
    assert [(r.field, r.value, r.effect > 0) for r in reasons] == [("text", "Prize", True)]


def test_only_flagged_records_get_reasons():
    predictions = trained().predict(payments(200, 1)[0], reasons=Reasons(3, "fraud", 0.5))
    assert list(map(bool, predictions.reasons)) == [y == "fraud" for y in predictions.labels]


def test_a_record_that_is_rejected_or_was_answered_before_gets_none():
    batch = [FRAUD, {"amount": None}, FRAUD], [None, None, "fraud"]
    predictions = trained().predict_learn(*batch, strict=False, delay=[0, 0, 5], reasons=1)
    assert list(map(len, predictions.reasons)) == [1, 0, 0]


@pytest.mark.parametrize("kind", ["adaptive", "ran-mrg", "kmeans"])
def test_reasons_are_of_the_model_that_answered_and_change_nothing(kind):
    records, labels = payments(560)
    labels[::10] = [None] * 56
    whole, plain, stepped = Model(kind), Model(kind), Model(kind)
    predictions = whole.predict_learn(records, labels, reasons=2)
    assert list(predictions) == list(plain.predict_learn(records, labels))
    assert whole.to_bytes() == plain.to_bytes()
    for record, label, reasons in zip(records, labels, predictions.reasons, strict=True):
        assert stepped.predict([record], reasons=2).reasons == [reasons]
        stepped.predict_learn_one(record, label)


@pytest.mark.parametrize("reasons", [-1, 1.5, "3", Reasons(3, "fraud", 2)])
def test_a_bad_wish_for_reasons_is_named(reasons):
    with pytest.raises(ValueError, match="must be"):
        Model().predict([FRAUD], reasons=reasons)


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_little_relevance(seed):
    model = Model()
    model.learn(*payments(4000, seed))
    relevance = model.relevance()
    assert set(list(relevance)[:2]) == {"amount", "origin"}
    assert relevance["noise"] < relevance["amount"] / 3
    assert sum(relevance.values()) == pytest.approx(1)


def test_fields_that_count_only_together_are_relevant():
    rng, model = random.Random(0), Model()
    records = [{name: rng.gauss(0, 1) for name in "abcd"} for _ in range(6000)]
    model.learn(records, [r["b"] * r["d"] > 0 for r in records])
    assert set(list(model.relevance())[:2]) == {"b", "d"}
