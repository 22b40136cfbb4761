"""How a topic of labels is read."""

import json

import pytest

from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import pendigits
from tests.support.records import change, cloud_event, with_schema


def read_twice(records, **settings):
    """The second reading takes the quick way, if there is one."""
    reader = RecordReader(RecordSettings(labels_only=True, **settings))
    chunk = Chunk([json.dumps(r).encode() for r in records], range(len(records)), [])
    (first, rejections), (second, again) = reader.read(chunk), reader.read(chunk)
    assert (first.ids, first.labels, first.features) == (second.ids, second.labels, second.features)
    assert rejections == again
    return second, rejections


@pytest.mark.parametrize("other", [{"by": "ann"}, {"features": [1, 2]}, {"features": {"x": 1}}])
def test_no_field_of_a_label_is_a_feature(other):
    batch, _ = read_twice([{"id": 7, "label": "late", "at": 5, **other}], time_field="at")
    assert (batch.ids, batch.truths, batch.times, batch.features) == ([7], ["late"], [5], [None])


def test_a_label_needs_an_id_and_a_label():
    _, rejections = read_twice([{"label": "late", "x": 1}, {"id": 7, "x": 1}])
    assert [each.message[-7:] for each in rejections] == ["ld 'id'", "'label'"]


def test_a_topic_can_mean_one_label():
    batch, _ = read_twice([{"id": 7}, {"id": 8, "label": ["other"]}], label_value=0)
    assert (batch.labels, batch.truths) == ([0, 0], ["0", "0"])


@pytest.mark.parametrize(
    ("wrap", "options"),
    [
        (lambda label: change("c", after=label), []),
        (lambda label: label, ["--labels-envelope", "none", "--labels-id-from", "key"]),
        (with_schema, ["--labels-envelope", "connect"]),
        (
            lambda label: cloud_event({"label": label["label"]}, subject=label["id"]),
            ["--labels-envelope", "cloudevents", "--labels-id-from", "header:ce_subject"],
        ),
    ],
)
def test_labels_have_the_inputs_envelope_or_their_own(tmp_path, evaluate, wrap, options):
    def file(name, records):
        (path := tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
        return path

    rows = [row | {"id": n} for n, row in enumerate(pendigits(300))]
    labels = [{"id": row["id"], "label": row.pop("label")} for row in rows]
    expected = evaluate(file("rows", rows), "--labels", file("labels", labels))
    changes = file("changes", [change("c", after=row) for row in rows])
    wrapped = ("--labels", file("wrapped", map(wrap, labels)), *options)
    assert evaluate(changes, "--envelope", "debezium", *wrapped) == expected
    assert expected["accuracy"] > 0.4
