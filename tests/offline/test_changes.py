"""A database's changes, flattened or with values left out; and messages that are no one record."""

import base64
import gzip
import json
import zlib

import pytest

from ranlsh_worker.serde.input.records import RecordReader
from tests.support.offline import answers, feed, worker
from tests.support.records import binary_headers, change, chunk_of, read, settings_for

PLACEHOLDER = "__debezium_unavailable_value"
TEXT = "a text that is long enough to be left out"


def test_a_flattened_delete_is_skipped_and_the_marks_are_no_features():
    rows = [
        {"id": 1, "kg": 3, "__deleted": "false", "__op": "c"},
        {"id": 1, "kg": 3, "label": "late", "__deleted": "true"},
        None,
        {"ID": 2, "kg": 4, "__DELETED": True},
    ]
    assert read(settings_for(), rows) == [{"id": 1, "kg": 3}, None, None, None]


@pytest.mark.parametrize(
    ("value", "placeholder"),
    [
        (TEXT, PLACEHOLDER),
        (TEXT, base64.b64encode(PLACEHOLDER.encode()).decode()),
        (["a", "b"], [PLACEHOLDER]),
        ([1, 2], list(PLACEHOLDER.encode())),
        ({"a": "b"}, {PLACEHOLDER: PLACEHOLDER}),
    ],
)
@pytest.mark.parametrize("envelope", ["debezium", None])
def test_an_update_gets_back_the_value_that_it_left_alone(value, placeholder, envelope):
    rows = [{"id": 1, "body": value}] + [{"id": n, "body": placeholder, "kg": 2} for n in (1, 1, 2)]
    events = [change(op, after=row) for op, row in zip("cuuu", rows, strict=True)]
    values = [json.dumps(each, separators=",:").encode() for each in (events if envelope else rows)]
    _, *updates = read(settings_for(envelope=envelope), values)
    assert updates == [{"id": 1, "body": value, "kg": 2}] * 2 + [{"id": 2, "kg": 2}]


def test_a_batch_says_which_kind_of_change_each_record_is():
    events = [change(op, after={"id": 1, "kg": 2}) for op in "rdcu"]
    batch, _ = RecordReader(settings_for(envelope="debezium")).read(chunk_of(events))
    assert batch.changes == ["snapshot", "create", "update"]


def test_mongodbs_label_and_time_are_plain():
    document = {"id": 1, "kg": 2, "label": {"$numberLong": "1"}, "at": {"$date": 1767225600000}}
    (row,) = read(settings_for(envelope="debezium"), [change("c", after=json.dumps(document))])
    assert row == {"id": 1, "kg": 2, "label": 1, "at": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize("value", [None, b""])
def test_a_binary_cloud_event_without_data_is_a_label(value):
    settings = settings_for(
        envelope="cloudevents", labels_only=True, label_value="fraud", id_field="ce_subject"
    )
    found = read(settings, [value, None], headers=[binary_headers(subject="a7"), None])
    assert (found[0], found[1].reason) == ({"id": "a7", "label": "fraud"}, "tombstone")


RECORD = {"id": 1, "kg": 3, "label": "late"}
LINE = json.dumps(RECORD).encode()


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"records": [RECORD] * 2, "sent": 5}, "one record in each"),
        ({"events": [{"kg": 3, "km": 4, "label": "late"}]}, "one record in each"),
        ([RECORD] * 2, "one record in each"),
        (LINE + b"\n" + LINE, "one record in each"),
        (gzip.compress(LINE, mtime=0), "gzip"),
        (zlib.compress(LINE), "zlib"),
        (LINE.decode(), "encoded twice"),
        (base64.b64encode(LINE), "Base64"),
    ],
    ids=range(8),
)
def test_a_message_that_is_no_one_record_is_named_for_what_it_is(value, words):
    (rejection,) = read(settings_for(), [value])
    assert words in rejection.message


def test_a_record_with_a_list_of_its_own_is_no_batch():
    order = {"total": 9, "items": [{"id": 4, "kg": 1, "price": 9}]}
    assert read(settings_for(), [order]) == [order]


def test_a_prediction_says_which_kind_of_change_it_answers():
    events = [change(op, after={"id": 1, "kg": n}) for n, op in enumerate("cu")]
    outputs = answers(feed(worker(envelope="debezium"), events))
    assert [each["change"] for each in outputs] == ["create", "update"]
