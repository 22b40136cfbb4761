"""Which fields the options name, and which are left as features."""

import copy
import json

import pytest

from ranlsh_worker.learning.commands import Install
from ranlsh_worker.serde.input.features import plain
from ranlsh_worker.serde.input.paths import drop, take
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serde.input.selection import Selection
from ranlsh_worker.settings import RecordSettings
from tests.support.records import chunk_of, settings_for


def read_twice(records, **options):
    """The second time, a record may take the quick way."""
    reader = RecordReader(settings_for(**options))
    (first, rejections), (second, again) = (reader.read(chunk_of(records)) for _ in range(2))
    for batch in first, second:
        batch.features = [each and plain(each) for each in batch.features]
        batch.rows, batch.values = list(batch.rows), list(batch.values)
    assert (first, rejections) == (second, again)
    return first, rejections


@pytest.mark.parametrize(
    ("ignored", "secret"),
    [
        ("email", {"EMAIL": "x@y", "Email": "x@y"}),
        ("people.email", {"people": [{"email": "x@y", "seat": 1}, {"Email": "x@y"}]}),
        ("a.b.email", {"a": [{"b": [[{"email": "x@y"}]]}]}),
        ("people.1.email", {"people": [{"email": "kept"}, {"email": "x@y"}]}),
        ("user", {"user.email": "x@y"}),
        ("user.home.email", {"user.home": {"email": "x@y"}}),
        ("tags.user.email", {"tags": [{"key": "user.email", "value": {"text": "x@y"}}]}),
        ("headers.from", {"headers": [["From", "x@y"], ["Size", "3"]]}),
        ("log.email", {"log": json.dumps({"email": "x@y", "level": 3})}),
        ("log.email", {"log": '{"email": "x@y", "lev'}),
        ("log.email", {"log": json.dumps(json.dumps({"email": "x@y", "level": 3}))}),
        ("logs.email", {"logs": [json.dumps({"email": "x@y", "level": 3}), '{"email": "x@y']}),
        ("tags.email", {"tags": ["env:live", "email:x@y"]}),
        ("url.email", {"url": "/join?email=x@y&plan=2"}),
        ("email", {"features": {"email": "x@y", "kg": 3}}),
        ("features.email", {"features": {"email": "x@y", "kg": 3}}),
    ],
)
def test_an_ignored_field_goes_wherever_it_stands(ignored, secret, caplog):
    batch, _ = read_twice([{"kg": 3} | secret] * 200, ignore=(ignored,))
    assert batch.features[0]["kg"] == 3
    assert "x@y" not in str(batch.features[0])
    assert not caplog.messages


def test_the_rest_of_a_list_stays():
    people = [{"email": "x@y", "seat": 1}, {"seat": 2}]
    batch, _ = read_twice([{"people": people}], ignore=("people.email",))
    assert batch.features == [{"people": [{"seat": 1}, {"seat": 2}]}]


def test_names_count_in_any_capitals():
    record = {"ID": 7, "LABEL": "late", "AT": 5, "W": 2, "KG": 3, "KM": 4}
    batch, _ = read_twice([record], time_field="at", weight_field="w", features=("kg",))
    assert (batch.ids, batch.labels, batch.times, batch.weights) == ([7], ["late"], [5], [2])
    assert batch.features == [{"kg": 3}]


def test_the_name_that_is_spelled_the_same_comes_first():
    batch, _ = read_twice([{"ID": 1, "id": 2}])
    assert (batch.ids, batch.features) == ([2], [{"ID": 1}])


def test_a_name_that_matches_nothing_is_reported_once(caplog):
    reader = RecordReader(settings_for(ignore=("email", "kg"), text=("bdy",), copy=("zone",)))
    for _ in range(3):
        reader.read(chunk_of([{"kg": 1, "body": "hi", "people": [{"email": "x@y"}]}] * 150))
    assert caplog.messages == [
        "--ignore email matches no field of any record yet. Did you mean 'people.email'?",
        "--copy zone matches no field of any record yet.",
        "--text bdy matches no field of any record yet. Did you mean 'body'?",
    ]


@pytest.mark.parametrize(
    ("member", "members"), [([0.5, 2], {"0": 0.5, "1": 2}), (["wifi"], {"wifi": 1})]
)
def test_fields_beside_a_list_of_features_count_too(member, members):
    batch, _ = read_twice([{"features": member, "kg": 3}, {"features": member, "kg": None}])
    assert batch.features == [members | {"kg": 3}, member]


def test_a_weight_is_no_feature_and_a_bad_one_is_rejected():
    records = [{"kg": 3, "n": weight} for weight in (10, "2.5", None, 0, -1, "many", [1], "inf")]
    batch, rejections = read_twice(records, weight_field="n")
    assert (batch.weights, batch.features) == ([10, 2.5, 1, 0], [{"kg": 3}] * 4)
    assert [each.reason for each in rejections] == ["weight"] * 4
    assert read_twice(records[:4], weight_field="n")[0].where([0, 1, 1, 0]).weights == [2.5, 1]
    assert read_twice(records[:1])[0].weights is None


def test_a_copy_of_the_label_in_a_map_of_features_is_no_feature():
    records = [{"label": "late", "features": {"kg": 3, "Label": "late"}}]
    batch, _ = read_twice(records)
    assert (batch.labels, batch.features) == (["late"], [{"kg": 3}])
    assert read_twice(records, features=("features",))[0].features == [{"features": {"kg": 3}}]


@pytest.mark.parametrize(
    "pair",
    [
        lambda name, value: {"key": name, "value": value},
        lambda name, value: {"Type": "any", "Value": value, "Name": name.upper()},
        lambda name, value: {"key": name, "value": {"intValue": value}},
        lambda name, value: [name, value],
    ],
)
def test_options_reach_into_a_list_of_names_and_values(pair):
    record = {"tags": [pair(*each) for each in {"ref": 7, "kg": 3, "late": 1, "km": 4}.items()]}
    options = {"id_field": "tags.ref", "label_field": "tags.late"}
    batch, _ = read_twice([record], **options)
    assert (batch.ids, batch.labels) == ([7], [1])
    assert batch.features == [{"tags": [pair("kg", 3), pair("km", 4)]}]
    assert read_twice([record], features=("tags.kg",), **options)[0].features == [{"tags.kg": 3}]


def test_every_pair_of_a_name_goes_whatever_else_it_holds():
    wide = {"key": "email", "value": "a@example.org", "type": "str", "ts": 1}
    late = {"name": "late", "stringValue": "yes"}
    record = {"tags": [wide, late, ["kg", 3], late, [16**5000, "odd"]]}
    fields = copy.deepcopy(record)
    assert (take(fields, "tags.late"), drop(fields, "tags.email")) == ("yes", True)
    assert fields == {"tags": record["tags"][2::2]}


def test_a_copy_of_the_label_among_pairs_goes_and_a_field_that_is_named_stays():
    pairs = [{"key": "label", "value": "late"}, {"key": "kg", "value": 3}]
    assert read_twice([{"label": "late", "features": pairs}])[0].features == [pairs[1:]]
    shoe = {"label": "late", "features": {"label": "shoe"}}
    assert read_twice([shoe], features=("features", "features.label"))[0].features == [
        {"features": {"label": "shoe"}, "features.label": None}
    ]


def test_an_example_that_is_narrowed_keeps_a_field_called_label():
    fields = {"features": {"label": "shoe"}, "kg": 1}
    assert Install("", features=("features", "kg")).narrowed([copy.deepcopy(fields)]) == [fields]


def test_a_value_is_no_namesake_of_an_ignored_field():
    fields = {"via": ["email", "sms"], "sent": [{"kind": "email"}], "billing": {"email": "a"}}
    found = Selection(RecordSettings(ignore=("email",))).namesakes(fields)
    assert list(found) == [("email", "billing.email")]
