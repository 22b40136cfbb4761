"""What a change on the page does to a record."""

import pytest

from ranlsh import Entities
from ranlsh_worker.http.page import fields


def test_changes_keep_each_fields_kind_and_reach_nested_ones():
    record = {
        "zip": "01234",
        "amount": 5,
        "account": {"age": 2**60 + 1, "tags": ["a"]},
        "note": "x",
    }
    changes = {"zip": "99", "amount": "7.5", "account.tags": '["b"]', "note": "", "other": "1"}
    expected = {"age": 2**60 + 1, "tags": ["b"]}
    changed = fields.changed(record, changes)
    assert changed == {"zip": "99", "amount": 7.5, "account": expected, "note": None}


def test_the_past_follows_a_changed_amount_and_otherwise_stays_as_served():
    cards = Entities(["card"])
    served = dict(cards.enrich([{"card": "a", "amount": n} for n in [10] * 30 + [500]])[30])
    cards.enrich([{"card": "a", "amount": 10}] * 30)
    records = cards.records
    changed = fields.with_past_to_match(served, served | {"amount": 10}, cards)
    assert served["card::amount:ratio"] > 20
    assert changed["card::amount:ratio"] == pytest.approx(1, abs=0.6)
    assert changed["card::count_1d"] == served["card::count_1d"]
    assert cards.records == records
