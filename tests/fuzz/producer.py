"""Odd and damaged records, in every format and envelope."""

import base64
import json
import random
from datetime import UTC, datetime
from itertools import product

import msgpack

from ranlsh_worker.serde.input.batch import Chunk
from tests.support.protos import WHOLE_SET, Parcel, serialised
from tests.support.records import binary_headers, change, cloud_event, settings_for, with_schema
from tests.support.registry import avro_body, framed

INPUTS = [
    *product(["json"], [None, "connect", "debezium", "cloudevents"]),
    *product(["msgpack", "avro"], [None, "debezium", "cloudevents"]),
    *product(["protobuf", "described"], [None, "cloudevents"]),
]
NAMES = ["id", "label", "kg", "port", "at", "features", "meta", "", "a.b", "\0", "op", "é" * 300]
SCALARS = [
    *(None, True, 0, -1, 2**63, -(2**63), 2**64 - 1, 1e308, -1e308, 5e-324, 1e39),
    *(float("nan"), float("inf"), "", " ", "1", "1e999", "\0", "😀", "x" * 300, "9" * 5000),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:60Z", "a few words of text"),
]
ONLY_IN = {
    "json": [10**30, 10**400, "\ud800"],
    "msgpack": [
        b"\xff",
        msgpack.ExtType(1, b"x"),
        datetime(9999, 1, 1, tzinfo=UTC),
        {1: 2},
        {None: 1},
        {(1, 2): 3},
        {b"k": 1.5},
    ],
}
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
TIME = {"type": "long", "logicalType": "timestamp-millis"}
ROW = {
    "type": "record",
    "name": "Row",
    "fields": [
        {"name": "id", "type": ["null", "long", "string", "bytes"]},
        {"name": "label", "type": ["null", "string", "double"]},
        {"name": "kg", "type": ["null", "double", DECIMAL]},
        {"name": "at", "type": ["null", TIME]},
        {"name": "meta", "type": ["null", {"type": "map", "values": "Row"}]},
    ],
}
CHANGE = {
    "type": "record",
    "name": "Change",
    "fields": [
        {"name": "before", "type": ["null", ROW]},
        {"name": "after", "type": ["null", "Row"]},
        {"name": "op", "type": "string"},
    ],
}
CONNECT_KINDS = [
    {"type": "double"},
    {
        "type": "bytes",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "2"},
    },
    {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
    {"type": "int64", "name": "io.debezium.time.NanoTimestamp"},
    {"type": "map", "keys": {"type": "int32"}, "values": {"type": "string"}},
]


class Producer:
    """Writes records of one format and envelope, about half of them with something wrong."""

    def __init__(self, seed, format, envelope, registry):
        self.random = random.Random(f"{seed} {format} {envelope}")
        self.format, self.envelope = format, envelope
        self.avro_id = registry.add(CHANGE if envelope == "debezium" else ROW)
        self.proto_frame = serialised(registry, Parcel()) if format == "protobuf" else b""

    def settings(self, registry, output_format):
        pick = self.random.choice
        described = {"proto_descriptor": WHOLE_SET, "proto_message": "shipping.Parcel"}
        return settings_for(
            registry,
            **{"format": "protobuf", **described}
            if self.format == "described"
            else {"format": self.format},
            envelope=self.envelope,
            output_format=output_format,
            id_from=pick([None, None, "key", "header:ref"]),
            copy=pick([(), ("id", "kg", "meta", "label", "features")]),
            copy_headers=("ref",),
            ignore=pick([(), ("port",), ("meta.kg",)]),
            positive=pick([None, "a"]),
            ask=pick([None, 0.5]),
            reasons=pick([0, 3]),
            time_field=pick([None, "at"]),
            max_rejected=1,
        )

    def records(self, count):
        """Keys, values and headers."""
        return [self._record() for _ in range(count)]

    def _sometimes(self, share):
        return self.random.random() < share

    def _record(self):
        number = self.random.randrange(30)
        key = self._damaged(self.random.choice([b"%d", b'{"n":%d}', b"\0\0\0\0\1\2%d"]) % number)
        headers = [("ref", key), ("traceparent", self._damaged(b"00-ab-cd-01"))]
        if self._sometimes(0.05):
            headers.append((self.random.choice(["__value_schema_id", "content-type"]), key))
        record = self._row(number)
        if self.envelope == "debezium":
            operation = self.random.choice("ccruuud")
            record = change(operation, self.random.choice([None, self._row(number)]), record)
        if self.format == "json" and (
            self.envelope == "connect" or (self.envelope == "debezium" and self._sometimes(0.5))
        ):
            kinds = {
                name: self._spoiled(self.random.choice(CONNECT_KINDS)) for name in ("at", "meta")
            }
            record = with_schema(record, **kinds)
        value = self._encoded(self._spoiled(record, 0.05) if self.format in ONLY_IN else record)
        if self.envelope == "cloudevents" and self._sometimes(0.5):
            headers += [(name, self._damaged(text)) for name, text in binary_headers()]
        elif self.envelope == "cloudevents":
            event = cloud_event(data_base64=base64.b64encode(value).decode())
            value = json.dumps(self._spoiled(event), default=repr, skipkeys=True).encode()
        return key, self._damaged(value), self.random.choice([headers] * 9 + [None])

    def _row(self, number):
        label = self.random.choice(["a", "b", None])
        if label and self._sometimes(0.3):
            return {"id": number, "label": label}
        row = {"id": number, "label": label, "kg": self.random.gauss(label == "a", 1)}
        return self._spoiled(row, 0.4) if self.format in ONLY_IN else row

    def _spoiled(self, fields, share=0.1):
        if not self._sometimes(share):
            return fields
        return fields | {self.random.choice([*fields, *fields, *NAMES]): self._odd(3)}

    def _odd(self, depth):
        kind = self.random.randrange(12 if depth else 7)
        if kind < 7:
            return self.random.choice(SCALARS + ONLY_IN.get(self.format, []) * 2)
        if kind == 7:
            return [self._odd(depth - 1) for _ in range(self.random.randrange(4))]
        if kind == 8:
            return {self.random.choice(NAMES): self._odd(depth - 1) for _ in range(3)}
        if kind == 9:
            return (
                f"nest {self.random.choice([17, 40, 20_000, self.random.randrange(900, 1000)]):05}"
            )
        size = self.random.choice([16_000, 32_000, 80_000, 500_000])
        large = ["\1" * size, "x" * size, [0] * (size // 20)]
        return self.random.choice(
            large + [msgpack.ExtType(1, bytes(size))] * (self.format == "msgpack")
        )

    def _encoded(self, record):
        if self.format == "json":
            return _nested(json.dumps(record).encode(), b'"', b"[", b"]")
        if self.format == "msgpack":
            return _nested(msgpack.packb(record, datetime=True), b"\xaa", b"\x91", b"")
        if self.format == "avro":
            for row in filter(None, [record.get("after", record), record.get("before")]):
                self._spoil_avro(row)
            return framed(self.avro_id, avro_body(CHANGE if "op" in record else ROW, record))
        message = Parcel(
            id=str(record["id"]),
            kg=record.get("kg", 0),
            label={"a": 1, "b": 2}.get(record["label"]),
        )
        if self._sometimes(0.3):
            message.MergeFrom(Parcel(**self.random.choice(_ODD_PARCELS)))
        return self.proto_frame + message.SerializeToString()

    def _spoil_avro(self, row):
        if self._sometimes(0.3):
            row |= self.random.choice(_ODD_ROWS)

    def _damaged(self, data):
        if not self._sometimes(0.2):
            return data
        at, noise = self.random.randrange(len(data) + 1), self.random.randbytes
        return self.random.choice(
            [
                data[:at],
                data[:at] + noise(1) + data[at + 1 :],
                data[:at] + b"\xff" * 9 + data[at:],
                data[:at] + data[at : at + 1] * self.random.choice([9, 100_000]) + data[at:],
                noise(self.random.randrange(40)),
                None,
            ]
        )


_ODD_ROWS = [
    *({"id": each} for each in (None, b"\xff", "\1" * 32_000, "x" * 600_000)),
    *({"kg": each} for each in (float("nan"), b"", b"\x7f" * 400, b"\x7f" * 50_000)),
    *({"at": each} for each in (2**63 - 1, -(2**63))),
    {"label": float("inf")},
    {"meta": {"": {"meta": {"a": {"kg": 1.0}}}}},
]
_ODD_PARCELS = [
    {"kg": float("nan"), "label": 99},
    {"sent": {"seconds": 2**63 - 1, "nanos": -1}},
    {"id": "\1" * 32_000},
    {"tags": ["x"] * 9000},
    {"extra": {"a": [float("inf"), {}]}},
    {"within": {"within": {"legs": {1: {}}}}},
]


def _nested(value, quote, opening, closing):
    """Put deep lists where `nest 00040` stands. No encoder would write them."""
    while (at := value.find(quote + b"nest ")) >= 0:
        depth, end = int(value[at + 6 : at + 11]), at + 11 + len(closing)
        value = value[:at] + opening * depth + b"1" + closing * depth + value[end:]
    return value


def chunks(records, size):
    for start in range(0, len(records), size):
        keys, values, headers = zip(*records[start : start + size], strict=True)
        offsets = range(start, start + len(values))
        yield Chunk(values, offsets, list(offsets), keys, headers)
