"""The schema registry's wire format: the id of a schema, and then the record's own bytes."""

from uuid import UUID

from ranlsh_worker.errors import Unusable

SchemaId = int | UUID

VALUE_HEADER, KEY_HEADER = "__value_schema_id", "__key_schema_id"
"""Where a serialiser may put the frame, in place of the front of the value or the key."""
_LENGTHS = {b"\0": 5, b"\1": 17}


def is_framed(value: bytes) -> bool:
    return len(value) >= _LENGTHS.get(value[:1], len(value) + 1)


def unframe(value: bytes) -> tuple[SchemaId, bytes]:
    if not is_framed(value):
        raise Unusable("format", "no schema id stands in front of the record")
    if value[0] == 0:
        return int.from_bytes(value[1:5]), value[5:]
    return UUID(bytes=value[1:17]), value[17:]


def frame(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(4)


def unframed_json(value: bytes) -> bytes:
    """JSON can be read without its schema, so a frame is only in the way."""
    if is_framed(value) and (body := unframe(value)[1]).lstrip().startswith(b"{"):
        return body
    return value


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts there, and where it ends."""
    number = 0
    for place, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, at + place + 1
    raise Unusable("format", "a number is cut short")


def message_path(body: bytes) -> tuple[tuple[int, ...], bytes]:
    """Protobuf's frame goes on with the message's place in its file, in zigzag varints."""
    if body[:1] == b"\0":
        return (0,), body[1:]
    count, at = varint(body, 0)
    path = []
    for _ in range(min(count // 2, 100)):
        index, at = varint(body, at)
        path.append(index // 2)
    if not path or count != 2 * len(path):
        raise Unusable("format", "no message index follows the schema id")
    return tuple(path), body[at:]
