"""How a topic of labels is read."""

import json

import pytest

from ranlsh_worker.serde.batch import Chunk
from ranlsh_worker.serde.records import RecordReader
from ranlsh_worker.settings import PartitionSettings


def read_twice(records, **settings):
    """The second reading takes the quick way, if there is one."""
    reader = RecordReader(PartitionSettings(labels_only=True, **settings))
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
