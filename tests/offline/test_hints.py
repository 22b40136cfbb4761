"""Mistakes that would otherwise pass in silence get one warning, which names the cure."""

import pytest

from tests.support.offline import answers, feed, pendigits, worker


@pytest.fixture
def warnings(caplog):
    def run(records, **settings):
        partition = worker(**settings)
        for at in range(0, len(records), 100):
            feed(partition, records[at : at + 100])
        return caplog.messages

    return run


def test_a_misspelt_label_field(warnings):
    [warning] = warnings(pendigits(300), label_field="lable")
    assert "Did you mean --label-field label?" in warning


def test_a_label_field_that_no_record_has(warnings):
    [warning] = warnings([{"x": n % 3} for n in range(1500)], label_field="truth")
    assert "no label in the field 'truth'" in warning


def late_labels(**extra):
    records = [{"id": n, "x": n % 2, "y": n % 3, "z": 1} for n in range(150)]
    return records + [{"id": n, "label": n % 2, **extra} for n in range(150)]


def test_late_labels_with_more_fields_get_no_warning(warnings):
    assert warnings(late_labels(checked_by="desk")) == warnings(late_labels(x=1, y=2, z=1)) == []


def test_labels_that_differ_only_in_case(warnings):
    [warning] = warnings(
        [{"x": n % 3, "label": ["spam", "Spam", "ham"][n % 3]} for n in range(300)]
    )
    assert "'Spam' is taken for 'spam'" in warning


def test_a_map_named_features_that_hides_other_fields(warnings):
    records = [{"features": {"wifi": 1}, "rooms": n % 2, "label": n % 2} for n in range(200)]
    [warning] = warnings(records)
    assert "--features features,rooms" in warning
    partition = worker(features=("features", "rooms"))
    assert [each["prediction"] for each in answers(feed(partition, records))[-4:]] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("path", "secret"),
    [
        ("billing.email", {"billing": {"Email": "x@y", "zip": 1}}),
        ("billing.email", {"billing.email": "x@y"}),
        ("billing.email", {"billing": '{"email": "x@y", "zip": 1}'}),
        ("billing.email", {"billing": [{"key": "email", "value": "x@y"}]}),
        ("order.people.email", {"order": {"people": [{"email": "x@y"}]}}),
    ],
)
@pytest.mark.parametrize("start", [0, 400])
def test_a_deeper_field_with_an_ignored_name(warnings, caplog, path, secret, start):
    records = [{"email": "x@y", "kg": n} | (secret if n >= start else {}) for n in range(700)]
    [warning] = warnings(records, ignore=("email",))
    assert f"stores and learns {path!r}, which --ignore email does not name" in warning
    caplog.clear()
    assert warnings(records[start:], ignore=("email", path)) == []
