"""Records as other systems wrap them, and what the worker makes of them."""

import json

from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.features import plain
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.settings import RecordSettings, RegistryAccess
from tests.support.offline import worker


def settings_for(registry=None, **options):
    access = registry and RegistryAccess(registry.url)
    return RecordSettings(**{"schema_registry": access, **options})


def partition_for(registry=None, **options):
    return worker(settings_for(registry, **options))


def chunk_of(records, keys=None, headers=None):
    """Bytes and None go in as they are, and the rest as JSON."""
    values = [r if isinstance(r, bytes | None) else json.dumps(r).encode() for r in records]
    nothing = [None] * len(values)
    return Chunk(values, range(len(values)), [0] * len(values), keys or nothing, headers or nothing)


def read(settings, records, keys=None, headers=None):
    """For each record: its fields without the nulls, or its rejection, or None if it is skipped."""
    batch, rejections = RecordReader(settings).read(chunk_of(records, keys, headers))
    found = dict.fromkeys(range(len(records))) | {each.row: each for each in rejections}
    for at, row in enumerate(batch.rows):
        fields = {"id": batch.ids[at], "label": batch.labels[at], **plain(batch.features[at] or {})}
        found[row] = {name: value for name, value in fields.items() if value is not None}
    return list(found.values())


def change(operation, before=None, after=None):
    source = {"connector": "postgresql", "table": "parcels"}
    return {"before": before, "after": after, "source": source, "op": operation, "ts_ms": 1}


def cloud_event(data=None, **attributes):
    required = {"specversion": "1.0", "id": "e1", "source": "/depot", "type": "parcel.sent"}
    return required | attributes | ({} if data is None else {"data": data})


def binary_headers(**attributes):
    return [(f"ce_{name}", value.encode()) for name, value in cloud_event(**attributes).items()]


def with_schema(payload, **fields):
    """Connect's envelope, for a struct whose other fields need no conversion."""
    members = [{"field": name, "optional": True, **kind} for name, kind in fields.items()]
    return {"schema": {"type": "struct", "fields": members}, "payload": payload}
