"""An entity's past, through `ranlsh.Entities`."""

import math
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from ranlsh import (
    Entities,
    EntitiesFileError,
    Model,
    likely_entities,
    pack_events,
    unpack_events,
)

FIXTURE = Path(__file__).parents[1] / "fixtures" / "entities-v1.entities"
START, HOUR, DAY = 1_700_000_000, 3600, 86400


def tables(kinds=("card", "shop", "card+shop"), **settings):
    return Entities(kinds, **{"time": "t", "id": "id", "positive": 1} | settings)


def payments(count, first=0):
    """Arithmetic and not random numbers, for the stored fixture was made from them."""
    return [
        {
            "id": n,
            "t": START + 600 * n,
            "card": f"card{n * n % 23}",
            "shop": n * 7 % 5,
            "amount": 1 + n * 37 % 90,
            "land": "abc"[n % 11 % 3],
        }
        for n in range(first, first + count)
    ]


def frauds(records):
    return [int(record["id"] % 13 < 2) for record in records]


def visit(t=0, card="a", **more):
    return {"t": START + t, "card": card, **more}


def count(past, span="30d", kind="card"):
    return pytest.approx(math.expm1(past[f"{kind}::count_{span}"]), rel=2e-3, abs=1e-3)


def alike(one, other):
    return one == pytest.approx(other, abs=2e-3)


def test_a_record_is_judged_by_what_came_before_it():
    cards = tables(["card"])
    usual = [visit(n * DAY, amount=10, land="fr") for n in range(5)]
    first, *_, last = cards.enrich([*usual, visit(4 * DAY + HOUR, amount=62, land="br")], [1] * 6)
    assert {value for name, value in first.items() if ":" in name} == {0}
    assert {cards.describe(*field) for field in last.items()} >= {
        "amount is 6.2 times this card's usual",
        "amount is far above this card's usual",
        "this land is new or rare for this card",
        "land hardly varies for this card",
        "this card's last record was 60 minutes before",
        "this card had about 5 records in the last month",
        "this card's last label was 1",
    }
    assert all(cards.describe(name, value) for name, value in last.items() if ":" in name)
    assert cards.describe("amount", 62) is None


def test_counts_fade_until_they_are_read():
    _, past = tables(["card"]).enrich([visit(), visit(DAY)])
    assert (count(past, "1d"), count(past, "1h")) == (0.5, 0)


@pytest.mark.parametrize("size", [1, 7, 100])
@pytest.mark.parametrize("most", [5, 1000])
def test_batches_make_no_difference(size, most):
    records = payments(300)
    for record in records[::3]:
        del record["land"]
    whole, parts = tables(max_entities=most), tables(max_entities=most)
    expected = list(whole.enrich(records, frauds(records), after=2 * HOUR))
    batches = [records[at : at + size] for at in range(0, 300, size)]
    found = [row for batch in batches for row in parts.enrich(batch, frauds(batch), after=2 * HOUR)]
    assert found == expected


def test_a_label_counts_from_when_it_is_known():
    records = [visit(0), visit(HOUR - 1), visit(HOUR)]
    pasts = tables(["card"]).enrich(records, [1, None, None], after=timedelta(hours=1))
    assert pasts.columns["card::last"] == [None, None, 1]


def test_records_of_one_time_see_those_before_and_not_their_own_labels():
    pasts = tables(["card"]).enrich([visit()] * 3, [1, 0, 1])
    assert pasts.columns["card::last"] == [None, 1, 0]
    assert [count(past) for past in pasts] == [0, 1, 2]


def test_a_record_that_comes_again_counts_once_and_never_sees_its_label():
    a, b, c = (visit(n, id=n, amount=10 + n) for n in range(3))
    once, again = tables(["card"]), tables(["card"])
    once.enrich([a, b], [1, 0])
    pasts = again.enrich([a, b, a, b], [1, 0, 1, 0])
    assert pasts.columns["card::last"] == [None, 1, 0, 1]
    assert again.enrich([c])[0] == once.enrich([c])[0]


def test_the_order_of_arrival_leaves_counts_and_outcomes_as_they_are():
    records = [record | {"t": START + record["id"] * 60} for record in payments(200)]
    shuffled = [records[n * 77 % 200] for n in range(200)]
    pasts = []
    for order in records, shuffled:
        cards = tables(["card"], types={"amount": "text", "shop": "text", "land": "text"})
        cards.enrich(order)
        cards.learn(order, frauds(order))
        pasts.append(cards.enrich([visit(4 * HOUR, "card1")])[0])
    assert alike(*pasts)
    assert "card::odds_1h" in pasts[0]


def test_one_time_in_the_future_does_not_make_the_rest_late():
    records = [visit(n * 60) for n in range(400)]
    records[20]["t"] += 1000 * DAY
    cards = tables(["card"])
    cards.enrich(records[:21])
    cards.learn(records[:21], [1] * 21)
    past = cards.enrich(records[21:], [0] * 379)[-1]
    assert cards.describe("card::gap", past["card::gap"]).endswith("60 seconds before")
    assert (count(past, "1m"), past["card::last"]) == (1, 0)


@pytest.mark.parametrize("null", [None, "", " ", math.nan, pd.NA, "null", [1]])
def test_a_null_entity_has_no_past_nor_has_its_pair(null):
    _, past = tables().enrich([visit(card=null, shop=1)] * 2, [1, 1])
    assert {name.split(":")[0] for name in past if ":" in name} == {"shop"}


def test_an_entity_is_the_same_however_it_is_sent():
    cards = [0, "0", 0.0, np.int64(0), b"0", False, "false", 2**70, str(2**70), 2**70 + 1]
    pasts = tables(["card"]).enrich([visit(card=card) for card in cards])
    assert [count(past) for past in pasts] == [0, 1, 2, 3, 4, 0, 1, 0, 1, 0]


def test_a_pair_has_an_order_and_nested_fields_have_dotted_names():
    records = [{"by": {"id": a}, "to": b} for a, b in ("xy", "yx", "xy")]
    pasts = Entities(["by.id+to"]).enrich(records)
    assert [count(past, kind="by.id+to") for past in pasts] == [0, 0, 1]


def test_the_longest_idle_entity_goes_first():
    cards = tables(["card"], max_entities=3)
    pasts = cards.enrich([visit(card=card) for card in "abcadacb"])
    assert [count(past) for past in pasts] == [0, 0, 0, 1, 0, 2, 1, 0]
    assert cards.fill["card"][:3] == (3, 3, 2)


def test_forgetting_leaves_what_the_other_labels_would_have():
    records = payments(60)
    good, bad = records[:40], records[40:]
    clean, mended = tables(), tables()
    for each in clean, mended:
        each.enrich(good, frauds(good))
    clean.enrich(bad)
    mended.enrich(bad, [1] * 20, after=HOUR)
    mended.forget(bad, [1] * 20)
    probes = [record | {"t": START + DAY, "shop": None} for record in payments(23, first=60)]
    for found, expected in zip(mended.enrich(probes), clean.enrich(probes), strict=True):
        assert alike(found, expected)


def test_a_rate_starts_from_that_of_all_entities():
    crowd = [visit(card=n) for n in range(1000)]
    cards = tables(["card"])
    cards.enrich(crowd, [n % 10 == 0 and 1 for n in range(1000)])
    odds = cards.enrich([visit()] * 200, [0] * 200).columns["card::odds_30d"]
    assert -0.25 < odds[1] < 0
    assert odds[-1] < -3


def test_many_classes_give_the_last_label_and_the_usual_one():
    users = Entities(["card"])
    past = users.enrich([visit()] * 7, [*"abbbbc", None])[-1]
    assert {users.describe(*field) for field in past.items()} >= {
        "this card's last label is 'c'",
        "this card's usual label is 'b'",
    }


def test_an_overlay_answers_as_the_tables_would_and_leaves_them_alone():
    base, twin, records = tables(), tables(), payments(200)
    for each in base, twin:
        each.enrich(records[:100], frauds(records[:100]), after=DAY / 4)
    before, later = base.to_bytes(), [record | {"fee": 2} for record in records[100:]]
    lower = base.overlay()
    found = [*lower.enrich(later[:10]), *lower.overlay().enrich(later[10:])]
    assert found == list(twin.enrich(later))
    assert base.to_bytes() == before


def test_tables_that_fold_the_events_of_others_are_the_same():
    source, follower = tables(), tables()
    for first in range(0, 200, 50):
        activity = source.read(batch := payments(50, first))
        source.observe(activity)
        source.fold(outcomes := activity.outcomes(frauds(batch), activity.times + DAY / 4))
        for events in activity, outcomes:
            assert b"card1" not in pack_events(events)
            follower.fold(unpack_events(pack_events(events)))
    assert follower.to_bytes() == source.to_bytes()
    assert b"card1" not in source.to_bytes()


def test_a_kind_can_be_added_and_another_dropped():
    cards = tables(["shop", "card"])
    cards.enrich([visit(shop=1, land="fr")], [1], after=10)
    cards.resize(["card", "land"], 10)
    [past] = cards.enrich([visit(10, shop=1, land="fr")])
    assert (count(past), count(past, kind="land"), past["card::last"]) == (1, 0, 1)
    assert "shop::gap" not in past


def made_like_the_fixture():
    cards = tables(max_entities=20)
    cards.enrich(records := payments(150), frauds(records), after=3 * HOUR)
    return cards


@pytest.mark.parametrize("stored", [FIXTURE.read_bytes, lambda: made_like_the_fixture().to_bytes()])
def test_stored_tables_go_on_as_they_would_have(stored):
    later = payments(60, first=140)
    found = Entities.from_bytes(stored()).enrich(later, frauds(later))
    expected = made_like_the_fixture().enrich(later, frauds(later))
    assert all(map(alike, found, expected))


def test_damaged_bytes_are_refused():
    data = made_like_the_fixture().to_bytes()
    flipped = data[:900] + bytes([data[900] ^ 1]) + data[901:]
    for damaged in b"", b"tables", data[:-1], data[:2000], flipped, Model().to_bytes():
        with pytest.raises(EntitiesFileError):
            Entities.from_bytes(damaged)
        with pytest.raises(EntitiesFileError):
            unpack_events(damaged)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_dates_give_what_dicts_and_numbers_do(frame):
    records = payments(50)
    dated = [each | {"t": pd.Timestamp(each["t"], unit="s").to_pydatetime()} for each in records]
    texts = [each | {"t": str(each["t"]), "amount": str(each["amount"])} for each in dated]
    expected = tables().enrich(records, frauds(records), after=HOUR).columns
    for form in dated, texts:
        found = tables().enrich(frame(form), frauds(records), after=pd.Timedelta("1h")).columns
        assert all(found[name] == expected[name] for name in expected if ":" in name)


def test_wild_numbers_leave_every_field_finite_and_the_usual_alone():
    amounts = [9, 10, 11, 10] * 10 + [1e17, math.inf, 10**400, "many", -1e300] + [10] * 2
    pasts = tables(["card"]).enrich([visit(n, amount=each) for n, each in enumerate(amounts)])
    assert all(math.isfinite(value) for past in pasts for k, value in past.items() if ":" in k)
    assert pasts[-1]["card::amount:ratio"] > 0.8


@pytest.mark.parametrize("kinds", [[], ["a+"], [""], ["k"] * 17])
def test_bad_kinds_are_refused(kinds):
    with pytest.raises(ValueError, match="kind"):
        Entities(kinds)


def auc_with_past(records, labels):
    enriched = tables(["card"]).enrich(records, labels)
    for name in "t", "card":
        del enriched.columns[name]
    model, half = Model(), len(labels) // 2
    answers = model.predict_learn(enriched, labels)
    return roc_auc_score(labels[half:], answers.probabilities[half:, model.classes.index(1)])


def test_random_labels_cannot_be_told():
    random = np.random.default_rng(0)
    records = [visit(n // 3, int(card)) for n, card in enumerate(random.integers(30, size=6000))]
    assert auc_with_past(records, random.integers(2, size=6000).tolist()) < 0.55


def test_a_burst_within_seconds_is_seen():
    random, records, labels = np.random.default_rng(1), [], []
    for n in range(4000):
        card, extra = int(random.integers(100)), 4 * (random.random() < 0.05)
        records += [visit(n / 4 + more / 20, card) for more in range(1 + extra)]
        labels += [0] + [1] * extra
    assert auc_with_past(records, labels) > 0.95


def test_one_odd_number_in_a_hundred_is_seen():
    random = np.random.default_rng(2)
    machines, labels = random.integers(20, size=3000), (random.random(3000) < 0.1).astype(int)
    readings = random.normal(0, 20, (20, 100))[machines] + random.normal(size=(3000, 100))
    readings[np.arange(3000), random.integers(100, size=3000)] += 12 * labels
    records = [
        visit(n, int(machines[n]), **{f"s{i}": x for i, x in enumerate(readings[n].tolist())})
        for n in range(3000)
    ]
    assert auc_with_past(records, labels.tolist()) > 0.9


def test_fields_that_look_like_entities_are_named():
    records = [
        {
            "tail": f"N{n * n % 211}",
            "user_id": n % 40,
            "age": n % 60,
            "ref": f"r{n}",
            "colour": "abc"[n % 3],
            "day": f"2024-01-{n % 28 + 1:02}",
            "note": f"it is parcel number {n % 50}",
        }
        for n in range(500)
    ]
    assert likely_entities(records) == ["tail", "user_id"]


def test_a_label_that_is_taken_back_and_put_back_before_its_time_counts_once():
    past = tables(["card"])
    activity = past.read([visit(id=1)])
    past.fold(activity)
    at_once = activity.outcomes([1])
    for each in (activity.outcomes([1], START + HOUR), at_once.taken_back(), at_once):
        past.fold(each)
    before, after = past.enrich([visit(HOUR - 1), visit(HOUR)])
    assert ("card::last" in before, after["card::last"]) == (False, 1)


@pytest.mark.parametrize("learned", [0, 300])
def test_a_past_that_the_model_has_yet_to_learn_is_read_alike_in_columns_and_rows(learned):
    records, model = payments(learned + 40), Model()
    model.learn(records[:learned], frauds(records[:learned]))
    table = tables().enrich(records, frauds(records))[learned:]
    rows = [model.predict([row])[0] for row in table]
    assert list(model.predict(table)) == rows
