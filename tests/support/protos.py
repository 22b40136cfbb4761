"""Protobuf schemas compiled by protoc, and their records as confluent-kafka writes them."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessages
from grpc_tools import protoc

SOURCES = {
    "geo.proto": """
        syntax = "proto3"; package geo;
        message Port { string name = 1; bool tidal = 2; }
    """,
    "shipping.proto": """
        syntax = "proto3"; package shipping;
        import "geo.proto";
        import "google/protobuf/struct.proto";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        enum Outcome { OUTCOME_UNSPECIFIED = 0; ON_TIME = 1; DELAYED = 2; }
        enum Mode { ROAD = 0; SEA = 1; }
        message Parcel {
            string id = 1; double kg = 2; int64 stops = 3; Mode mode = 4; geo.Port port = 5;
            google.protobuf.Timestamp sent = 6; google.protobuf.DoubleValue price = 7;
            optional int32 floor = 8; repeated string tags = 9; map<int32, geo.Port> legs = 10;
            google.protobuf.Struct extra = 11; Parcel within = 12; Outcome label = 13;
        }
        message Audit {
            message Key { int64 number = 1; }
            message Verdict { string id = 1; Outcome label = 2; }
        }
    """,
}


@cache
def descriptor_set(*options):
    with TemporaryDirectory() as folder:
        for name, text in SOURCES.items():
            Path(folder, name).write_text(text)
        paths = [f"-I{folder}", f"-I{files('grpc_tools') / '_proto'}"]
        output = Path(folder, "set")
        assert protoc.main(["", *paths, f"-o{output}", *options, "shipping.proto"]) == 0
        return output.read_bytes()


WHOLE_SET = descriptor_set("--include_imports")
_MESSAGES = GetMessages(FileDescriptorSet.FromString(WHOLE_SET).file)
Parcel, Audit = _MESSAGES["shipping.Parcel"], _MESSAGES["shipping.Audit"]


def serialised(registry, message, headers=None, **settings):
    """Registers the message's file and those that it imports."""
    client = SchemaRegistryClient({"url": registry.url})
    settings["subject.name.strategy.type"] = "TOPIC"
    context = SerializationContext("parcels", MessageField.VALUE, headers)
    return ProtobufSerializer(type(message), client, settings)(message, context)
