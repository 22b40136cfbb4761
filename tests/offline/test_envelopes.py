"""Records that come wrapped, and ids that come beside the value."""

import base64
import json
import random
from uuid import UUID

import msgpack
import pytest

from tests.support.offline import answers, feed, pendigits
from tests.support.records import (
    binary_headers,
    change,
    chunk_of,
    cloud_event,
    partition_for,
    read,
    settings_for,
    with_schema,
)
from tests.support.registry import SCHEMAS, avro, avro_body, framed

ROW = {"id": 7, "kg": 2.5}
LABELLED = ROW | {"label": "late"}
LATE = {"id": 7, "label": "late"}
CONNECT = "org.apache.kafka.connect.data."
MONEY = {"type": "bytes", "name": CONNECT + "Decimal", "parameters": {"scale": "2"}}
DAY = {"type": "int32", "name": CONNECT + "Date"}


def test_json_reads_the_same_with_a_schema_id_in_front():
    values = [json.dumps(row).encode() for row in pendigits(60)]
    mixed = [framed(123, v) if n % 3 else v for n, v in enumerate(values)]
    plain, wrapped = partition_for(), partition_for()
    for start in (0, 30):
        expected = answers(feed(plain, values[start : start + 30]))
        assert answers(feed(wrapped, mixed[start : start + 30])) == expected


@pytest.mark.parametrize(
    ("kind", "written", "expected"),
    [
        (MONEY, "+x4=", -12.5),
        (MONEY, 12.5, 12.5),
        (DAY, 19_844, "2024-05-01"),
        ({"type": "int64", "name": CONNECT + "Timestamp"}, 1000, "1970-01-01T00:00:01Z"),
        ({"type": "int64", "name": "io.debezium.time.MicroTime"}, 3_600_000_000, "01:00:00"),
        ({"type": "array", "items": MONEY}, ["ZA==", None], [1.0, None]),
        ({"type": "map", "keys": DAY, "values": MONEY}, [[0, "ZA=="]], {"1970-01-01": 1.0}),
        (with_schema(None, day=DAY)["schema"], {"day": 1}, {"day": "1970-01-02"}),
    ],
)
def test_connects_values(kind, written, expected):
    record = with_schema({"v": written}, v=kind)
    assert read(settings_for(envelope="connect"), [record]) == [{"v": expected}]


def test_what_else_connects_envelope_may_hold():
    records = [
        {"schema": None, "payload": ROW},
        {"schema": None, "payload": None},
        ROW,
        with_schema({"v": [1]}, v={"type": "struct"}),
    ]
    schemaless, null, bare, broken = read(settings_for(envelope="connect"), records)
    assert (schemaless, null.reason, broken.reason) == (ROW, "tombstone", "format")
    assert "schemas.enable=false" in bare.message


@pytest.mark.parametrize("wrap", [lambda event: event, with_schema], ids=["bare", "with schema"])
@pytest.mark.parametrize(
    ("event", "on_input", "on_labels"),
    [
        (change("c", after=ROW), ROW, None),
        (change("r", after=LABELLED), LABELLED, LATE),
        (change("u", ROW, ROW | {"kg": 3}), ROW | {"kg": 3}, None),
        (change("u", ROW, LABELLED), LATE, LATE),
        (change("u", None, LABELLED), LATE, LATE),
        (change("u", ROW | {"label": "early"}, LABELLED), LATE, LATE),
        (change("u", LABELLED, LABELLED | {"kg": 3}), None, None),
        (change("u", None, ROW | {"note": "__debezium_unavailable_value"}), ROW, None),
        (change("u", None, json.dumps(LABELLED)), LATE, LATE),
        (change("d", LABELLED), None, None),
        (change("t"), None, None),
    ],
)
def test_what_debeziums_events_mean(wrap, event, on_input, on_labels):
    for labels_only, expected in ((False, on_input), (True, on_labels)):
        settings = settings_for(envelope="debezium", labels_only=labels_only)
        assert read(settings, [wrap(event), None]) == [expected, None]


def test_an_update_without_an_id_says_how_to_find_one():
    update = change("u", None, {"ref": 7, "kg": 1, "label": "late"})
    assert "--id-from key" in read(settings_for(envelope="debezium"), [update])[0].message
    assert read(settings_for(envelope="debezium", id_from="key"), [update], [b'{"ref":7}']) == [
        LATE
    ]


def test_debezium_in_avro(registry):
    images = [("before", ["null", SCHEMAS[1]]), ("after", ["null", "Event"]), ("op", "string")]
    schema = {"type": "record", "name": "E", "fields": [{"name": n, "type": t} for n, t in images]}
    event = change("u", None, {"id": "a", "x": 1.0, "label": "late"})
    value = framed(registry.add(schema), avro_body(schema, event))
    settings = settings_for(registry, format="avro", envelope="debezium")
    assert read(settings, [value]) == [{"id": "a", "label": "late"}]


def test_a_tables_accuracy_is_that_of_what_was_served(tmp_path, evaluate):
    rows, shuffle = pendigits(400), random.Random(0)
    events = []
    for number, row in enumerate(rows):
        row |= {"id": number}
        events.append((number, change("c", after=row | {"label": None})))
        events.append((number + shuffle.uniform(1, 50), change("u", None, row)))
        events.append((number + 60, change("u", None, row)))
        events.append((number + 70, change("d", row)))
    path, output = tmp_path / "changes.jsonl", tmp_path / "out.jsonl"
    path.write_text("".join(json.dumps(e) + "\n" for _, e in sorted(events, key=lambda e: e[0])))
    report = evaluate(path, "--envelope", "debezium", "--predictions", output)
    served = [json.loads(line) for line in output.read_text().splitlines()]
    assert [answer["id"] for answer in served] == list(range(400))
    right = sum(answer["prediction"] == rows[answer["id"]]["label"] for answer in served)
    assert (report["accuracy"], report["rejected"]) == (right / (400 - report["unscored"]), 0)


def test_cloud_events_read_alike_in_both_modes():
    data, about = {"kg": 2.5}, {"subject": "p7", "type": "parcel.lost"}
    structured = [("content-type", b"Application/CloudEvents+json; charset=UTF-8")]
    encoded = base64.b64encode(json.dumps(data).encode()).decode()
    records, headers = zip(
        (cloud_event(data, **about), None),
        (cloud_event(data, **about), structured + binary_headers()),
        (cloud_event(json.dumps(data), **about), structured),
        (cloud_event(data_base64=encoded, **about), structured),
        (data, binary_headers(**about)),
        strict=True,
    )
    for options, expected in [
        ({}, {"id": "e1"}),
        ({"id_from": "header:ce_subject"}, {"id": "p7"}),
        (
            {"id_field": "ce_subject", "label_field": "ce_type"},
            {"id": "p7", "label": "parcel.lost"},
        ),
    ]:
        settings = settings_for(envelope="cloudevents", **options)
        assert read(settings, records, headers=headers) == [data | expected] * 5


def test_a_cloud_events_data_may_have_its_own_id_and_any_format(registry):
    for format, data in (
        ("avro", avro(1, id="a", x=1.0)),
        ("msgpack", msgpack.packb({"id": "a", "x": 1.0})),
    ):
        records = [data, cloud_event(data_base64=base64.b64encode(data).decode()), data]
        settings = settings_for(registry, format=format, envelope="cloudevents")
        *events, other = read(settings, records, headers=[binary_headers(), None, None])
        assert events == [{"id": "a", "x": 1.0}] * 2
        assert "not a CloudEvent" in other.message


@pytest.mark.parametrize(
    ("record", "headers", "declared", "hint"),
    [
        (change("c", after=ROW), None, None, "debezium"),
        (with_schema(change("c", after=ROW)), None, None, "debezium"),
        (with_schema(change("c", after=ROW)), None, "connect", "debezium"),
        (with_schema(ROW), None, None, "connect"),
        (cloud_event(ROW), None, None, "cloudevents"),
        (ROW, binary_headers(), None, "cloudevents"),
        (with_schema(ROW), None, "connect", None),
        (ROW | {"op": "c", "source": "web", "payload": 3}, None, None, None),
    ],
)
def test_an_envelope_that_was_not_declared_earns_one_hint(caplog, record, headers, declared, hint):
    partition = partition_for(envelope=declared)
    for _ in range(2):
        partition.process(chunk_of([record] * 2, headers=[headers] * 2))
    hints = [message for message in caplog.messages if "--envelope" in message]
    assert [f"--envelope {hint}" in message for message in hints] == [True] * bool(hint)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("café 7".encode(), "café 7"),
        (b"007", "007"),
        (b'"a7"', "a7"),
        (b'{"ref": 7}', 7),
        (b'{"shop": "a", "ref": 7}', '["a",7]'),
        (
            json.dumps(
                with_schema({"ref": "Bw=="}, ref=MONEY | {"parameters": {"scale": 0}})
            ).encode(),
            7,
        ),
        (b'{"schema": {"type": "int64"}, "payload": 7}', 7),
        (framed(9, b'{"ref": 7}'), 7),
        ((7).to_bytes(8), 7),
        ((0x7B0000).to_bytes(8), 0x7B0000),
        ((7).to_bytes(4), 7),
        (UUID(int=7).bytes, str(UUID(int=7))),
        (b"\xff\xfe", "fffe"),
        (b"", None),
        (None, None),
    ],
)
def test_an_id_in_a_key_or_a_header(key, expected):
    record = {"id": "other", "kg": 1}
    [by_key] = read(settings_for(id_from="key"), [record], keys=[key])
    [by_header] = read(settings_for(id_from="header:ref"), [record], headers=[[("ref", key)]])
    assert by_key == by_header == {"kg": 1} | ({} if expected is None else {"id": expected})


def test_an_avro_key_and_a_plain_one_meet(registry):
    keys = [framed(registry.add("long"), avro_body("long", 10_000)), b"10000"]
    values = [avro(1, id="", x=1.0), avro(1, id="", label="late")]
    outcome = partition_for(registry, format="avro", id_from="key").process(chunk_of(values, keys))
    assert outcome.label_events == {"joined": 1}
