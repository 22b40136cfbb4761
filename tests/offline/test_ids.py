"""A record and its label name one id in different ways."""

import json
import struct

import pytest

from ranlsh import Model
from ranlsh_worker.serde.input.ids import id_text, id_texts
from ranlsh_worker.serde.input.records import RecordReader
from tests.support.offline import write_csv
from tests.support.records import change, chunk_of, read, settings_for

UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
OID = "65a1f0c2e4b0a1b2c3d4e5f6"
ROW = {"kg": 3}


def ids_in(keys, registry=None, values=None, **options):
    settings = settings_for(registry, id_from="key", **options)
    return [each.get("id") for each in read(settings, values or [ROW] * len(keys), keys)]


@pytest.mark.parametrize(
    "spellings",
    [
        [7, 7.0, "7", "7.0", "7   ", "Struct{id=7}", '{"$numberLong": "7"}'],
        [UUID, UUID.upper(), f"{{{UUID}}}", f"urn:uuid:{UUID}", UUID.replace("-", "").upper()],
        [OID, OID.upper(), json.dumps({"$oid": OID}), f'ObjectId("{OID}")'],
        ["01ARZ3NDEKTSV4RRFFQ69G5FAV", "01arz3ndektsv4rrffq69g5fav"],
        ["ab12" * 10, "AB12" * 10],
        ['["north",7]', '["north", "7"]', "Struct{shop=north,order=7}"],
    ],
)
def test_the_spellings_of_an_id_have_one_text(spellings):
    (text,) = set(map(id_text, spellings))
    assert id_text(text) == text
    assert all(list(id_texts([each, each])) == [text, text] for each in spellings)


def test_ids_that_differ_stay_apart():
    ids = [
        "aB3x",
        "Ab3x",
        "007",
        "7",
        "7.10",
        "7.1",
        "a" * 23 + "Z",
        "a" * 23 + "z",
        '["a","b"]',
        '["a,b"]',
    ]
    assert len(set(id_texts(ids))) == len(ids)


def test_two_fields_together_are_an_id_and_no_features():
    records = [
        {"shop": "north", "order": 7, "kg": 3},
        {"order": "7", "shop": "north", "label": "late"},
        {"shop": "north", "kg": 4},
    ]
    record, label, without = read(settings_for(id_field="shop,order"), records * 2)[3:]
    assert (record, without) == ({"id": '["north",7]', "kg": 3}, {"kg": 4})
    assert label.keys() == {"id", "label"}
    assert id_text(label["id"]) == id_text(record["id"])
    assert id_text(ids_in([b'{"shop": "north", "order": 7}'])[0]) == id_text(record["id"])


def test_the_id_of_a_struct_key_is_its_column():
    assert ids_in([b"Struct{id=7}", b"Struct{ref=a,b}"]) == ["7", "a,b"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"$oid": OID}, OID),
        ({"$numberLong": "1004"}, 1004),
        ("a7", "a7"),
        ({"$binary": "D4+tW9nLRp+hZXCGdyiVDg==", "$type": "04"}, UUID),
    ],
)
def test_a_mongodb_id_is_the_same_in_the_key_and_in_the_document(written, expected):
    event = change("c", after=json.dumps({"_id": written, "kg": {"$numberDecimal": "2.5"}}))
    key = json.dumps({"id": json.dumps(written)}).encode()
    assert ids_in([key], values=[event], envelope="debezium") == [expected]
    for settings, record in [
        (settings_for(envelope="debezium", id_field="_id"), event),
        (settings_for(id_field="_id"), {"_id": written, "kg": 2.5}),
    ]:
        assert read(settings, [record]) == [{"id": expected, "kg": 2.5}]


def test_integer_keys_stay_numbers_where_their_bytes_look_like_text():
    numbers = range(0x41414100, 0x41414200)
    assert ids_in([struct.pack(">i", n) for n in numbers]) == list(numbers)
    assert ids_in([b"AAAB", b"1234"]) == ["AAAB", "1234"]


@pytest.mark.parametrize("first", [1, 20_000_000, 0x01808000])
def test_long_keys_are_no_registry_frames(registry, first):
    registry.add("long")
    schema_id = registry.add(
        {"type": "record", "name": "R", "fields": [{"name": "kg", "type": "int"}]}
    )
    numbers, value = range(first, first + 300), b"\0" + schema_id.to_bytes(4) + b"\6"
    keys = [struct.pack(">q", n) for n in numbers]
    assert ids_in(keys, registry, [value] * 300, format="avro") == list(numbers)
    assert len(registry.requests) <= 3


def test_a_framed_key_of_eight_bytes_is_read_by_its_schema(registry):
    key = b"\0" + registry.add("long").to_bytes(4) + b"\x80\x80\x01"
    schema_id = registry.add(
        {"type": "record", "name": "R", "fields": [{"name": "kg", "type": "int"}]}
    )
    value = b"\0" + schema_id.to_bytes(4) + b"\6"
    assert ids_in([key], registry, [value], format="avro") == [8192]


def test_a_label_with_a_null_id_is_told_from_one_without_the_field():
    settings = settings_for(labels_only=True, label_value=1, id_field="click.id")
    labels = [{"click": {"id": None}}, {"click": None}, {"clack": 7}]
    assert [each.reason for each in read(settings, labels)] == ["no_id", "no_id", "empty"]


def test_a_label_without_a_key_has_a_null_id_once_another_has_had_one():
    reader = RecordReader(settings_for(labels_only=True, label_value=1, id_from="key"))
    reasons = [reader.read(chunk_of([{}, {}], keys))[1][0].reason for keys in (None, [b"a", None])]
    assert reasons == ["empty", "no_id"]


def test_labels_join_by_an_id_of_two_columns_in_other_capitals(evaluated, tmp_path):
    ids = [{"shop": UUID, "order": n} for n in range(300)]
    labels = [each | {"shop": UUID.upper(), "label": each["order"] % 2} for each in ids]
    options = ["--id-field", "shop,order", "--labels", write_csv(tmp_path / "labels.csv", labels)]
    report, _ = evaluated([each | {"kg": each["order"] % 2} for each in ids], *options)
    assert report["unscored"] < 150
    assert report["accuracy"] > 0.95


@pytest.mark.parametrize(("options", "matched"), [((), 300), (("--exact-ids",), 150)])
def test_exact_ids_match_only_as_they_are_spelled(evaluated, tmp_path, options, matched):
    ids = [f"abc{n:029x}" for n in range(300)]
    labels = [{"id": key.upper() if n % 2 else key, "label": n % 3} for n, key in enumerate(ids)]
    options += ("--labels", write_csv(tmp_path / "labels.csv", labels), "--save", tmp_path / "m")
    evaluated([{"id": key, "kg": n % 3} for n, key in enumerate(ids)], *options)
    assert Model.load(tmp_path / "m").version == matched


def test_exact_ids_leave_the_text_of_a_key_alone():
    keys = [b"Struct{id=7}", json.dumps({"id": json.dumps({"$oid": OID})}).encode()]
    assert ids_in(keys, exact_ids=True) == ["Struct{id=7}", json.dumps({"$oid": OID})]
