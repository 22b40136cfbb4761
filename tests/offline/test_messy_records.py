import json
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.records import MAX_RECORD_BYTES, RecordReader
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import answers, feed, pendigits, reasons, scored, worker

DEFAULTS = RecordSettings()
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def trained(rows=100, **changes):
    partition = worker(replace(DEFAULTS, **changes))
    feed(partition, [{"x": n % 2, "y": n % 3, "label": n % 2} for n in range(rows)])
    return partition


@pytest.mark.parametrize(
    ("record", "reason", "named"),
    [
        (None, "tombstone", "no value"),
        (b"", "format", "JSON"),
        (b"\x00\x00\x00\x00\x01\xff", "format", "JSON"),
        (b'{"x": 1', "format", "JSON"),
        (b'{"x": "\\ud800", "label": 1}', "format", "JSON"),
        (b'{"x": ' + b"[" * 100_000, "format", "JSON"),
        ([0.1, 0.2], "format", "object"),
        ({"x": "." * MAX_RECORD_BYTES, "label": 1}, "size", "limit"),
        ({"id": {"a": 1}, "x": 1, "label": 1}, "id", "'id'"),
        ({}, "empty", "no features"),
        ({"id": 1}, "empty", "no features"),
        ({"label": 1}, "empty", "no features"),
        ({"id": 1, "label": None}, "empty", "no features"),
        ({"x": 1, "label": {"a": 1}}, "bad_label", "label"),
        (b'{"label": 1, "x":' + b"[" * 40 + b"1" + b"]" * 40 + b"}", "too_deep", "'x.0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_record_is_rejected_between_its_neighbours(record, reason, named):
    partition = trained()
    before = partition.model.to_bytes()
    outcome = feed(partition, [{"x": 0}, record, {"x": 1}])
    assert [answer["offset"] for answer in answers(outcome)] == [0, 2]
    (rejection,) = outcome.rejections
    assert rejection[:2] == (1, reason)
    assert named in rejection.message
    assert (scored(outcome), partition.model.to_bytes()) == ([], before)


def test_a_vector_of_the_wrong_length_is_rejected():
    records = [{"features": [1, 2], "label": 0}, {"features": [1, 2, 3], "label": 0}]
    assert [r.row for r in feed(worker(DEFAULTS), records).rejections] == [1]


@pytest.mark.parametrize(
    "value",
    [
        b'{"x": 1, "y": NaN}',
        b'{"x": 1, "y": -Infinity}',
        b'{"x": 1, "y": 1e999}',
        b'{"y": null, "x": "1"}',
        b'\xef\xbb\xbf{"x": 1}',
        b'{"features": {"x": 1}, "y": 2}',
        b'{"x": 1, "features": null, "label": ""}',
    ],
)
def test_spellings_of_one_record_get_one_answer(value):
    assert answers(feed(trained(), [value])) == answers(feed(trained(), [{"x": 1}]))


def test_labels_are_scored_as_classes_and_given_back_as_they_came():
    labels = [1, 1.0, "1", 0, False, None]
    outcome = feed(worker(DEFAULTS), [{"x": 1, "label": label} for label in labels])
    assert [truth for truth, _ in scored(outcome)] == ["1", "1", "1", "0", "false"]
    assert scored(outcome)[1:3] == [("1", "1")] * 2
    assert b'"prediction":1,' in outcome.predictions.values[3]


def test_field_options_reach_into_nested_maps():
    nested = replace(DEFAULTS, id_field="meta.key", label_field="truth.y", ignore=("meta.at", "z"))
    partition, plain = worker(nested), worker(DEFAULTS)
    records = [
        {"meta": {"key": "k", "at": 5}, "x": 1, "z": 2},
        {"meta": {"key": "k", "at": 6}, "truth": {"y": "a"}},
    ]
    assert answers(feed(partition, records))[0]["id"] == "k"
    feed(plain, [{"x": 1, "label": "a"}])
    assert partition.model.to_bytes() == plain.model.to_bytes()


def test_wide_embeddings_are_within_the_limits():
    records = [{"features": [n + i / 7 for i in range(1536)], "label": n} for n in range(20)]
    assert len(answers(feed(worker(DEFAULTS), records))) == 20


def test_the_wrong_format_stops_the_partition_however_small_the_chunks():
    partition = worker(DEFAULTS)
    values = list(map(msgspec.msgpack.encode, pendigits(100)))
    for value in values[:99]:
        feed(partition, [value])
    with pytest.raises(UserError, match=r"100 of the last 100 .*JSON.*--format.*--max-rejected 1"):
        feed(partition, values[99:])


def test_a_change_of_format_stops_a_partition_that_had_run_well():
    partition = trained(5000)
    feed(partition, [b"?"] * 950)
    with pytest.raises(UserError, match="951 of the last 1000"):
        feed(partition, [b"?"])


@pytest.mark.parametrize(
    ("records", "max_rejected"),
    [([None] * 2000, 0.95), ([b"?", b"?", {"x": 1}] * 700, 0.95), ([b"?"] * 2000, 1)],
    ids=["tombstones", "two in three", "told to go on"],
)
def test_other_rejections_do_not_stop_it(records, max_rejected):
    assert len(reasons(feed(trained(0, max_rejected=max_rejected), records))) >= 1400


def records_of(leaves, keys):
    values = st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6
    )
    return st.dictionaries(st.sampled_from(["id", "label", "features", "x", "y", ""]), values)


LEAVES = st.none() | st.booleans() | st.floats() | st.text() | st.integers(0, 2)
JSON_VALUES = records_of(LEAVES | st.integers(), st.text()).map(lambda r: json.dumps(r).encode())
MSGPACK_VALUES = records_of(
    LEAVES
    | st.integers(-(2**63), 2**64 - 1)
    | st.binary()
    | st.builds(msgspec.msgpack.Ext, st.integers(-2, 2), st.binary(max_size=12)),
    st.text() | st.integers(0, 9) | st.binary() | st.none(),
).map(msgspec.msgpack.encode)


@st.composite
def damaged(draw, values):
    value = draw(values)
    at = draw(st.integers(0, len(value)))
    return value[:at] + draw(st.binary(max_size=2)) + value[at + draw(st.integers(0, 2)) :]


@pytest.mark.parametrize(("format", "valid"), [("json", JSON_VALUES), ("msgpack", MSGPACK_VALUES)])
@seeded
@given(data=st.data())
def test_any_bytes_get_one_outcome_each_and_leave_a_sound_state(format, valid, data):
    values = data.draw(st.lists(valid | damaged(valid) | st.binary(), max_size=8))
    chosen = replace(DEFAULTS, format=format)
    partition = worker(chosen, trained(20).model)
    outcome = feed(partition, values)

    rows = [*outcome.predictions.rows, *(rejection.row for rejection in outcome.rejections)]
    assert len(set(rows)) == len(rows)
    batch, _ = RecordReader(chosen).read(Chunk(values, range(len(values)), ()))
    assert len(rows) >= len(values) - sum(map(bool, batch.truths))
    for answer in map(codec_for(format).decode, outcome.predictions.values):
        assert 0 <= answer["confidence"] <= 1
        assert 0 <= answer["similarity"] <= 1
    saved = partition.model.to_bytes()
    assert Model.from_bytes(saved).to_bytes() == saved


@pytest.mark.parametrize("format", ["json", "msgpack"])
@seeded
@given(
    records_of(st.floats(allow_nan=False, allow_infinity=False) | st.text() | st.none(), st.text())
)
def test_decoding_undoes_encoding(format, record):
    codec = codec_for(format)
    assert codec.decode(codec.encode(record)) == record


def test_a_messagepack_extension_is_a_category_by_its_bytes():
    partition = worker(replace(DEFAULTS, format="msgpack"))
    records = [{"x": msgspec.msgpack.Ext(5, bytes([n % 2])), "label": n % 2} for n in range(40)]
    outcome = feed(partition, map(msgspec.msgpack.encode, records))
    assert scored(outcome)[-10:] == [("0", "0"), ("1", "1")] * 5


@pytest.mark.parametrize("format", ["json", "msgpack"])
@seeded
@given(st.lists(records_of(LEAVES, st.text()), max_size=6), st.sampled_from([(), ("y",)]))
def test_records_read_the_same_alone_as_beside_junk(format, records, ignore):
    """Beside junk they are read one by one, and otherwise a column at a time."""
    codec = codec_for(format)
    usual = [codec.encode({"id": 0, "x": 1, "y": 2, "label": 1})]

    def run(junk):
        partition = worker(replace(DEFAULTS, format=format, ignore=ignore))
        feed(partition, usual)
        outcomes = [feed(partition, [codec.encode(record), *junk]) for record in records]
        rejected = [[r for r in outcome.rejections if r.row == 0] for outcome in outcomes]
        return [list(o.predictions.values) for o in outcomes], rejected, partition.model.to_bytes()

    assert run([]) == run([b"\xc1"])
