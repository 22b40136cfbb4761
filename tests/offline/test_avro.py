"""Avro input, against a small schema registry."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from ranlsh_worker.errors import Pause, UserError
from ranlsh_worker.processing.partition import Partition
from ranlsh_worker.settings import PartitionSettings
from tests.support.offline import answers, feed, reasons
from tests.support.registry import ACCOUNT, avro, running_registry


@pytest.fixture
def registry():
    with running_registry() as server:
        yield server


def partition_on(registry, account=ACCOUNT):
    url = f"http://{account}@127.0.0.1:{registry.server_port}"
    return Partition(0, replace(PartitionSettings(), format="avro", schema_registry=url))


def test_records_of_two_schema_versions_read_as_their_json_would(registry):
    values = [
        avro(1, id="a", x=1.0, label="low"),
        avro(2, id="b", x=9.0, at=datetime(2024, 5, 1, tzinfo=UTC)),
        avro(1, id="b", label="high"),
        avro(1, id="c", x=8.0),
    ]
    records = [
        {"id": "a", "x": 1.0, "label": "low"},
        {"id": "b", "x": 9.0, "at": "2024-05-01T00:00:00Z"},
        {"id": "b", "label": "high"},
        {"id": "c", "x": 8.0},
    ]
    outcome = feed(partition_on(registry), values)
    assert answers(outcome) == answers(feed(Partition(0, PartitionSettings()), records))
    assert outcome.label_events == {"joined": 1}


def test_records_at_fault_are_rejected(registry):
    good = avro(1, id="a", x=1.0)
    values = [b'{"x": 1, "y": 2}', good[:-4], b"\0\0\0\0\x63" + good[5:], None, good]
    outcome = feed(partition_on(registry), values)
    assert reasons(outcome) == ["format", "format", "schema", "tombstone"]
    assert outcome.predictions.rows == [4]


@pytest.mark.parametrize("fault", ["hang up", 503, 429, 404])
def test_an_outage_pauses_with_nothing_changed_and_nothing_rejected(registry, fault):
    partition = partition_on(registry)
    feed(partition, [avro(1, id="a", x=1.0)])
    before = partition.to_bytes()
    chunk = [avro(1, id="a", label="low"), avro(2, id="b", x=2.0, at=0)]

    registry.fault = fault
    with pytest.raises(Pause, match="schema registry") as pause:
        feed(partition, chunk)
    assert partition.to_bytes() == before
    assert "s3cret" not in f"{pause.value} {partition.settings} {before}"

    registry.fault = None
    outcome = feed(partition, chunk)
    assert (outcome.rejections, answers(outcome)[0]["prediction"]) == ([], "low")


def test_a_wrong_password_is_named_but_not_shown(registry):
    with pytest.raises(UserError, match="refused access") as error:
        feed(partition_on(registry, "reader:mistyped"), [avro(1, id="a", x=1.0)])
    assert "mistyped" not in str(error.value)
