"""Protobuf records, by their schemas in the registry or by a descriptor file."""

import base64
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401 (loads the files that need no reference)
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.type import decimal_pb2, interval_pb2, phone_number_pb2  # noqa: F401 (and these)

from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.serde.formats.frames import SchemaId, is_framed, message_path, unframe
from ranlsh_worker.serde.formats.protovalues import converter
from ranlsh_worker.serde.formats.registry import Registry

Read = Callable[[bytes], Any]
_BAD_FILES = (DecodeError, TypeError, KeyError, ValueError, RecursionError)


class ProtobufReader:
    """Reads each record as the message that its frame names."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._file_for = lru_cache(1000)(self._load)
        self._reader_for = lru_cache(1000)(self._new_reader)

    def read(self, value: bytes) -> Any:
        schema_id, rest = unframe(value)
        self._file_for(schema_id)  # first, so that another format's record is named as such
        path, body = message_path(rest)
        return self._reader_for(schema_id, path)(body)

    def _new_reader(self, schema_id: SchemaId, path: tuple[int, ...]) -> Read:
        file, pool = self._file_for(schema_id)
        names, messages = [file.package], file.message_type
        for index in path:
            if index >= len(messages):
                raise Unusable("schema", f"schema {schema_id} has no message at {path}")
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return _reader(pool.FindMessageTypeByName(".".join(filter(None, names))))

    def _load(self, schema_id: SchemaId) -> tuple[Any, Any]:
        texts, files = self._registry.schemas(schema_id), []
        try:
            for name, text in texts:
                files.append(FileDescriptorProto.FromString(base64.b64decode(text, validate=True)))
                files[-1].name = name or "the record's own file"
            return files[-1], _pool(files)
        except _BAD_FILES as error:
            raise Unusable(
                "schema",
                f"the registry gives schema {schema_id} in no usable form ({error!s:.200}); "
                "use --proto-descriptor",
            ) from None


def described_reader(descriptor_set: bytes, name: str | None, option: str) -> Read:
    """Reads every record as one message, with or without a frame: no message starts like one."""
    try:
        files = list(FileDescriptorSet.FromString(descriptor_set).file)
        pool, last = _pool(files), files[-1]
    except (*_BAD_FILES, IndexError) as error:
        raise UserError(
            f"--proto-descriptor is no whole descriptor set ({error!s:.200}). Make one with "
            "protoc --include_imports --descriptor_set_out=FILE."
        ) from None
    offered = [f"{last.package}.{each.name}".lstrip(".") for each in last.message_type]
    try:
        read = _reader(pool.FindMessageTypeByName(name or " ".join(offered)))
    except KeyError:
        raise UserError(
            f"Name the records' message in full with {option}. {last.name} has: "
            f"{', '.join(offered):.500}"
        ) from None
    return lambda value: read(message_path(unframe(value)[1])[1] if is_framed(value) else value)


def _pool(files: list[Any]) -> Any:
    pool, given = descriptor_pool.DescriptorPool(), {file.name: file for file in files}
    added = set()

    def add(name: str) -> None:
        if name not in added:
            added.add(name)
            file = given.get(name) or _built_in(name)
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)

    for name in given:
        add(name)
    return pool


def _built_in(name: str) -> Any:
    return FileDescriptorProto.FromString(
        descriptor_pool.Default().FindFileByName(name).serialized_pb
    )


def _reader(descriptor: Any) -> Read:
    parse, convert = GetMessageClass(descriptor).FromString, converter(descriptor)

    def read(body: bytes) -> Any:
        try:
            message = parse(body)
            if not message.ListFields() and message.ByteSize():
                raise DecodeError("it has none of the message's fields")
            return convert(message)
        except (DecodeError, ValueError, RecursionError) as error:
            raise Unusable("format", f"not a {descriptor.full_name}: {error!s:.200}") from None

    return read
