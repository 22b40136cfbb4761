"""Kafka Connect's own converter writes what the worker reads, and reads what it writes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.connect.jars import java
from tests.support.broker import Unavailable
from tests.support.offline import answers, feed, pendigits
from tests.support.records import partition_for, read, settings_for

pytestmark = pytest.mark.slow


def converter(direction, lines=()):
    try:
        command = [*java(), Path(__file__).with_name("Converter.java"), direction]
    except Unavailable as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    done = subprocess.run(command, input=b"\n".join(lines), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.splitlines()


def test_what_a_source_writes_with_either_kind_of_decimal():
    parcel = {
        "id": 2**53 + 1,
        "price": -12.5,
        "day": "2024-05-01",
        "hour": "13:45:00",
        "sent": "2024-05-01T13:45:00.250000Z",
        "port": {"name": "Malmö", "fee": 0.5},
        "tolls": {"7": 1.25},
        "tags": ["fragile"],
    }
    assert read(settings_for(envelope="connect"), converter("write")) == [parcel] * 2


def test_a_sink_reads_every_field_of_a_prediction():
    rows = [row | {"id": n or None, "é": [n]} for n, row in enumerate(pendigits(200))]
    every_field = {"positive": "1", "copy": ("é", "absent")}
    outcomes = [
        feed(partition_for(output_format="connect", **options), rows)
        for options in ({}, every_field)
    ]
    found = converter("read", [value for each in outcomes for value in each.predictions.values])
    assert list(map(json.loads, found)) == [a["payload"] for o in outcomes for a in answers(o)]
