"""The bytes of tables and of their events.

Each is a run of MessagePack arrays, of a name, a format version, a checksum and a body. Tables come
in many small pieces, so that they can be written and read without a copy of them in memory.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import msgpack
import numpy as np

from ranlsh._entities.events import Activity, Compared, Outcomes
from ranlsh._entities.kind import KindTables
from ranlsh._entities.lru import LruTable
from ranlsh._entities.timeline import Sequencer

VERSION = 1
_TABLES, _ROWS, _HELD, _END = "ranlsh-entities", "rows", "held", "end"
_HELD_IN_PIECE = 4096


class EntitiesFileError(ValueError):
    """Bytes that are not whole tables or events, in a format that this release reads."""


def pack_events(events: Activity | Outcomes) -> bytes:
    common = [events.kinds, *map(_raw, (events.keys, events.times, events.marks))]
    if isinstance(events, Activity):
        return _piece("activity", [*common, events.fields, _raw(events.values)])
    rest = [events.classes.tolist(), _raw(events.known), _raw(events.signs)]
    return _piece("outcomes", common + rest)


def unpack_events(data: bytes) -> Activity | Outcomes:
    try:
        [(name, (kinds, keys, times, marks, *rest))] = _bodies([data])
        times = _array(times, "<f8")
        keys = _array(keys, "<u8").reshape(len(times), len(kinds))
        common = tuple(kinds), keys, times, _array(marks, "<u8").reshape(len(times))
        if name == "activity":
            fields = tuple(Compared(*each) for each in rest[0])
            return Activity(
                *common, fields, _array(rest[1], "<f4").reshape(len(times), len(fields))
            )
        arrays = np.array(rest[0], object), _array(rest[1], "<f8"), _array(rest[2], "i1")
        return Outcomes(*common, *(each.reshape(len(times)) for each in arrays))
    except EntitiesFileError:
        raise
    except (ValueError, TypeError, LookupError) as error:
        raise EntitiesFileError("these are no events of entities, or they are damaged") from error


def skip_model(file: BinaryIO) -> bool:
    """Go past the model with which a file begins. Returns whether anything follows."""
    unpacker = msgpack.Unpacker(file, max_buffer_size=0)
    try:
        unpacker.skip()
    except (ValueError, msgpack.OutOfData) as error:
        raise EntitiesFileError("the model file is damaged or cut short") from error
    return file.seek(0, os.SEEK_END) > file.seek(unpacker.tell())


def pack_tables(
    settings: dict[str, Any], timeline: Sequencer, kinds: list[KindTables]
) -> Iterator[bytes]:
    tables = _tables(timeline, kinds)
    head = {
        "settings": settings,
        "classes": list(timeline.classes),
        "tally": timeline.tally.tolist(),
        "time": timeline.time,
        "rooms": [list(kind.rooms.items()) for kind in kinds],
        "evictions": [table.evictions for table in tables],
    }
    yield _piece(_TABLES, head)
    for start in range(0, len(timeline.held), _HELD_IN_PIECE):
        yield _piece(_HELD, _raw(timeline.held[start : start + _HELD_IN_PIECE]))
    for number, table in enumerate(tables):
        for keys, rows in table.blocks():
            yield _piece(_ROWS, [number, _raw(keys), _raw(rows)])
    yield _piece(_END, [len(timeline.held), *(table.size for table in tables)])


def unpack_tables(pieces: Iterable[bytes]) -> tuple[dict[str, Any], Sequencer, list[KindTables]]:
    try:
        return _restore(_bodies(pieces))
    except EntitiesFileError:
        raise
    except (ValueError, TypeError, LookupError, StopIteration) as error:
        raise EntitiesFileError("these are no tables of entities, or they are damaged") from error


def _restore(
    bodies: Iterator[tuple[str, Any]],
) -> tuple[dict[str, Any], Sequencer, list[KindTables]]:
    _, head = next(bodies)
    settings = head["settings"]
    timeline = Sequencer(settings["kinds"], settings["positive"])
    timeline.classes = {name: number for number, name in enumerate(head["classes"], 1)}
    timeline.tally[:], timeline.time = head["tally"], head["time"]
    kinds = [KindTables(kind, settings["max_entities"]) for kind in settings["kinds"]]
    for kind, rooms in zip(kinds, head["rooms"], strict=True):
        kind.rooms = {Compared(*field): room for field, room in rooms}
        kind.resize(settings["max_entities"])
    tables, held = _tables(timeline, kinds), [timeline.held]
    for table, evictions in zip(tables, head["evictions"], strict=True):
        table.evictions = evictions
    for name, body in bodies:
        if name == _HELD:
            held.append(_array(body, timeline.held.dtype))
        elif name == _ROWS:
            table, keys = tables[body[0]], _array(body[1], "<u8")
            table.put(keys, _array(body[2], "u1").reshape(len(keys), table.width))
        elif body == [sum(map(len, held)), *(table.size for table in tables)]:
            timeline.held = np.concatenate(held, dtype=timeline.held.dtype)
            return settings, timeline, kinds
    raise EntitiesFileError("the tables of entities are cut short")


def _tables(timeline: Sequencer, kinds: list[KindTables]) -> list[LruTable]:
    return [timeline.records, *(table for kind in kinds for table in (kind.entities, kind.usuals))]


def _raw(array: Any) -> bytes:
    return bytes(array.tobytes())


def _array(raw: bytes, dtype: Any) -> Any:
    return np.frombuffer(bytearray(raw), dtype)


def _piece(name: str, content: Any) -> bytes:
    body = msgpack.packb(content, unicode_errors="surrogatepass")
    return bytes(msgpack.packb([name, VERSION, zlib.crc32(body), body]))


def _bodies(pieces: Iterable[bytes]) -> Iterator[tuple[str, Any]]:
    """The bytes may be cut anywhere."""
    unpacker = msgpack.Unpacker(max_buffer_size=0)
    for piece in pieces:
        for start in range(0, len(piece), 1 << 20):
            unpacker.feed(piece[start : start + (1 << 20)])
            for name, version, checksum, body in unpacker:
                if zlib.crc32(body) != checksum:
                    raise EntitiesFileError("the entities are damaged: a checksum does not match")
                if version > VERSION:
                    raise EntitiesFileError(
                        f"the entities have format {version}, and this release reads up to "
                        f"{VERSION}: upgrade ranlsh"
                    )
                yield name, msgpack.unpackb(body, unicode_errors="surrogatepass")
