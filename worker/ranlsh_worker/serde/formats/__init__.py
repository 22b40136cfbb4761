"""Encodings: JSON, MessagePack, Avro and Protobuf, and the schema registry."""
