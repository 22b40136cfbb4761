"""Protobuf input, as protoc compiles it and confluent-kafka's serialiser writes it."""

from base64 import b64encode

import msgpack
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.snapshot import saved_settings, snapshot
from tests.support.offline import answers, feed, worker
from tests.support.protos import WHOLE_SET, Audit, Parcel, descriptor_set, serialised
from tests.support.records import partition_for, read, settings_for
from tests.support.registry import avro

FULL = Parcel(
    id="a",
    kg=2.5,
    stops=2**53 + 1,
    mode="SEA",
    port={"name": "Kiel"},
    sent={"seconds": 86_400},
    price={"value": 0},
    floor=0,
    tags=["x", "y"],
    legs={2: {"name": "Oslo", "tidal": True}},
    extra={"b": [1, None], "a": {"c": True}},
    within={"kg": 1},
    label="DELAYED",
)
DEFAULTS = {"kg": 0.0, "stops": 0, "mode": "ROAD"}
FULL_AS_READ = {
    "id": "a",
    "kg": 2.5,
    "stops": 2**53 + 1,
    "mode": "SEA",
    "port": {"name": "Kiel", "tidal": False},
    "sent": "1970-01-02T00:00:00Z",
    "price": 0.0,
    "floor": 0,
    "tags": ["x", "y"],
    "legs": {"2": {"name": "Oslo", "tidal": True}},
    "extra": {"a": {"c": True}, "b": [1.0, None]},
    "within": DEFAULTS
    | {"id": "", "kg": 1.0, "tags": None, "legs": None, "label": "OUTCOME_UNSPECIFIED"},
    "label": "DELAYED",
}
BY_FILE = {"format": "protobuf", "proto_descriptor": WHOLE_SET, "proto_message": "shipping.Parcel"}


def test_every_kind_of_field_through_the_registry_and_by_a_file(registry):
    value = serialised(registry, FULL)
    assert read(settings_for(registry, format="protobuf"), [value]) == [FULL_AS_READ]
    assert read(settings_for(**BY_FILE), [value, FULL.SerializeToString()]) == [FULL_AS_READ] * 2


def test_defaults_are_values_but_an_unspecified_label_is_none():
    values = [Parcel(id="a").SerializeToString(), b""]
    assert read(settings_for(**BY_FILE), values) == [DEFAULTS | {"id": i} for i in ("a", "")]


def test_a_nested_message_on_the_same_topic_is_a_late_label_and_a_key_is_an_id(registry):
    messages = [Parcel(kg=1), Audit.Verdict(label="ON_TIME"), Parcel(kg=1)]
    values = [serialised(registry, message) for message in messages]
    keys = [serialised(registry, Audit.Key(number=number)) for number in (7, 7, 0)]
    found = read(settings_for(registry, format="protobuf", id_from="key"), values, keys)
    assert [each["id"] for each in found] == [7, 7, 0]
    assert found[1] == {"id": 7, "label": "ON_TIME"}


def test_a_checkpoint_holds_the_descriptor_and_goes_on():
    partition = partition_for(**BY_FILE)
    feed(partition, [FULL.SerializeToString()])
    restored = worker(
        saved_settings(snapshot(partition.settings, partition.model)), partition.model
    )
    assert answers(feed(restored, [FULL.SerializeToString()]))[0]["prediction"] == "DELAYED"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"proto_message": None}, "shipping.proto has: shipping.Parcel, shipping.Audit"),
        ({"proto_message": "Parcel"}, "--proto-message"),
        ({"proto_descriptor": b'syntax = "proto3";'}, "--descriptor_set_out"),
        ({"proto_descriptor": b""}, "--descriptor_set_out"),
        ({"proto_descriptor": descriptor_set()}, "--include_imports"),
        ({"proto_descriptor": None}, "--schema-registry URL, or --proto-descriptor"),
    ],
)
def test_a_wrong_descriptor_or_name_is_refused_at_the_start(options, advice):
    with pytest.raises(UserError, match=advice):
        partition_for(**BY_FILE | options)


@pytest.mark.parametrize("declared", ["json", "msgpack", "avro", "protobuf"])
@pytest.mark.parametrize("labels", [False, True], ids=["input", "labels"])
def test_a_record_in_another_format_names_the_option_to_use(registry, declared, labels):
    as_json = registry.register("", {"schema": "{}", "schemaType": "JSON"})
    records = [
        ("json", b'{"id": "a", "x": 1}'),
        ("json", b"\0" + as_json.to_bytes(4) + b'{"id": "a", "x": 1}'),
        ("msgpack", msgpack.packb({"id": "a", "x": 1})),
        ("avro", avro(1, id="a", x=1.0)),
        ("protobuf", serialised(registry, FULL)),
        ("protobuf and --proto-descriptor", FULL.SerializeToString()),
    ]
    settings = settings_for(registry, format=declared, labels_only=labels)
    for format, value in records:
        if format != declared:
            advice = read(settings, [value])[0].message.partition("It looks like")[2]
            assert format in advice.partition("--labels-format " if labels else "--format ")[2]


@pytest.mark.parametrize("name", ["decimal", "interval", "phone_number"])
def test_the_files_that_a_registry_knows_without_a_reference(registry, name):
    file = FileDescriptorProto(name="a.proto", dependency=[f"google/type/{name}.proto"])
    message = file.message_type.add(name="A")
    message.field.add(name="x", number=1, type="TYPE_INT32")
    message.field.add(name="y", number=2, type_name=f".google.type.{name.title().replace('_', '')}")
    text = b64encode(file.SerializeToString()).decode()
    schema_id = registry.register("a", {"schema": text, "schemaType": "PROTOBUF"})
    value = b"\0" + schema_id.to_bytes(4) + b"\0\x08\x05"
    assert read(settings_for(registry, format="protobuf"), [value]) == [{"x": 5}]
