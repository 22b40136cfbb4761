"""The records through serving, the join and learning."""

import json
from dataclasses import replace
from io import BytesIO

import fastavro
import msgpack

from ranlsh import Model
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serde.output.notations import avro_schema
from ranlsh_worker.settings import OUTPUT_FORMATS
from tests.fuzz.producer import INPUTS, Producer, chunks
from tests.fuzz.sizes import KAFKA_LIMIT, check_sizes
from tests.support.offline import worker

LONGEST_KEY = 256 << 10


def fuzz(seed, format, envelope, registry, count=150):
    """Returns how many records were predicted, and how many rejected."""
    producer = Producer(seed, format, envelope, registry)
    output_format = OUTPUT_FORMATS[(seed + INPUTS.index((format, envelope))) % len(OUTPUT_FORMATS)]
    settings, records = producer.settings(registry, output_format), producer.records(count)
    whole, piecemeal = worker(settings), worker(settings)
    waiting = worker(settings, join={"default_label": "b"}, time_field=None)
    _process(waiting, records, 25)
    assert Model.from_bytes(waiting.model.to_bytes()).version or not settings.learn
    RecordReader(replace(settings, labels_only=True)).read(next(chunks(records, count)))
    outputs, rejections = _process(whole, records, count)
    assert _process(piecemeal, records, 3) == (outputs, rejections), "chunks made a difference"

    assert outputs.keys().isdisjoint(rejections)
    for offset, (value, headers) in outputs.items():
        size = len(value) + sum(len(name) + len(text or b"") for name, text in headers or ())
        assert size + LONGEST_KEY < KAFKA_LIMIT
        assert _decoded(value, settings)["offset"] == offset
    return len(outputs), len(rejections)


def _process(partition, records, size):
    outputs, rejections = {}, {}
    for chunk in chunks(records, size):
        outcome, start = partition.process(chunk), chunk.offsets[0]
        check_sizes(partition.settings, chunk, outcome)
        rows, encoded, carried = outcome.predictions
        for at, row in enumerate(rows):
            outputs[start + row] = encoded[at], carried and carried[at]
        for value in outcome.requests.values:
            assert len(value) + LONGEST_KEY < KAFKA_LIMIT
        for row, reason, message in outcome.rejections:
            assert len(message.encode()) < 8000
            rejections[start + row] = reason
    return outputs, rejections


def _decoded(value, settings):
    if settings.output_format == "avro":
        return fastavro.schemaless_reader(BytesIO(value[5:]), avro_schema(settings))
    if settings.output_format == "msgpack":
        return msgpack.unpackb(value, strict_map_key=False)
    found = json.loads(value)
    return found["payload"] if settings.output_format == "connect" else found
