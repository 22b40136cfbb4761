import json
import time

import msgspec
import pytest

from tests.support.offline import pendigits, write_csv
from tests.support.process import Process
from tests.support.waiting import wait_for


@pytest.fixture
def digits(tmp_path):
    return write_csv(tmp_path / "digits.csv", pendigits(400))


@pytest.mark.parametrize(
    ("format", "decode"), [("json", json.loads), ("msgpack", msgspec.msgpack.decode)]
)
def test_a_worker_predicts_from_produce_what_evaluate_predicts_from_the_file(
    narrow_app, digits, tmp_path, format, decode
):
    app, expected = narrow_app, tmp_path / "expected.jsonl"
    assert app.command("produce", digits, "--topic", app.name, "--format", format).wait() == 0
    app.run("--format", format)
    assert Process(["evaluate", digits, "--predictions", expected], tmp_path / "log").wait() == 0
    served = [decode(message.value()) for message in app.read(app.predictions)]
    assert len(served) == 400
    assert served == [json.loads(line) for line in expected.read_text().splitlines()]


def test_a_late_label_goes_to_its_records_partition(app, digits):
    assert app.command("produce", digits, "--topic", app.name, "--label-delay", 9).wait() == 0
    places = [
        (json.loads(message.value())["id"], message.partition()) for message in app.read(app.name)
    ]
    assert (len(places), len(set(places))) == (800, 400)
    assert len({partition for _, partition in places}) == 3


def test_labels_can_go_to_a_topic_of_their_own(app, digits):
    labels = f"{app.name}-labels"
    assert app.command("produce", digits, "--topic", app.name, "--labels", labels).wait() == 0
    records, late = ([json.loads(m.value()) for m in app.read(t)] for t in (app.name, labels))
    by_id = {record.pop("id"): record for record in records}
    assert not any("label" in record for record in records)
    assert [by_id[each["id"]] | {"label": each["label"]} for each in late] == pendigits(400)


def test_a_loop_goes_round_at_its_rate_into_a_topic_that_it_made(app, tmp_path):
    file, topic = write_csv(tmp_path / "few.csv", pendigits(3)), f"{app.name}-new"
    started = time.monotonic()
    feeder = app.command("produce", file, "--topic", topic, "--loop", "--rate", 50)
    feeder.await_log("created the topic")
    wait_for(lambda: app.partitions(topic) and app.ends(topic)[0] >= 30, "ten rounds")
    feeder.kill()
    rows = [json.loads(message.value()) for message in app.read(topic)]
    assert rows[:30] == pendigits(3) * 10
    assert len(rows) <= 1 + 50 * (time.monotonic() - started)


def test_a_record_that_the_topic_refuses_is_reported(app, digits):
    app.create(small := f"{app.name}-small", 1, {"max.message.bytes": "100"})
    assert "did not reach" in app.command("produce", digits, "--topic", small).error()


def test_a_wrong_label_column_sends_nothing(app, digits):
    feeder = app.command("produce", digits, "--topic", app.name, "--label-field", "y")
    assert "Found: " in feeder.error()
    assert app.ends(app.name) == [0, 0, 0]
