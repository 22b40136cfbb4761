"""`ranlsh run` from end to end, on a real broker."""

import json
import shutil
import socket
import subprocess

import msgpack
import pytest
from confluent_kafka import Producer

from tests.support.offline import PENDIGITS, pendigits, write_csv
from tests.support.outputs import predictions
from tests.support.process import Process
from tests.support.waiting import wait_for


@pytest.fixture
def app(narrow_app):
    return narrow_app


def produce(app, file):
    assert app.command("produce", file, "--topic", app.name).wait() == 0


def evaluate(folder, file, *options):
    out = folder / "offline.jsonl"
    arguments = ["evaluate", file, "--predictions", out, *options]
    assert Process(arguments, folder / "evaluate.log").wait() == 0
    return out.read_bytes().splitlines()


@pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")
def test_pendigits_goes_through_and_a_restart_keeps_the_model(app):
    def kcat():
        command = ["kcat", "-Ceq", "-b", app.broker, "-t", app.predictions]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        return [json.loads(line) for line in lines]

    produce(app, PENDIGITS)
    worker = app.start("--model", "paper", "--chunk-size", 1000)
    worker.await_metric("ranlsh_records_total", 10_992)
    assert 0 < worker.metric("ranlsh_selection_ratio") < 1
    assert worker.metric("ranlsh_chunk_duration_seconds_count") >= 11
    assert worker.get("/healthz")
    worker.stop()
    assert [each["offset"] for each in kcat()] == list(range(10_992))

    app.send([(None, next(app.read(app.name)).value())])
    app.run()
    assert kcat()[-1]["model_version"] == 10_992
    assert kcat()[-1]["status"] == "ready"


@pytest.mark.parametrize(
    ("model", "chunk_size"),
    [("adaptive", 1), ("adaptive", 1000), ("paper", 7), ("ran", 1000), ("ran-mrg", 100)],
)
def test_predictions_equal_those_of_evaluate(app, tmp_path, model, chunk_size):
    produce(app, file := write_csv(tmp_path / "digits.csv", pendigits(4000)))
    app.run("--model", model, "--chunk-size", chunk_size)
    served = [message.value() for message in app.read(app.predictions)]
    assert served == evaluate(tmp_path, file, "--model", model)
    assert json.loads(served[-1])["status"] == "ready"


def test_messagepack_in_and_out_after_the_wrong_format_was_refused(app):
    app.send((b"k", msgpack.packb({"x": n % 2, "label": n % 2})) for n in range(300))
    assert "--format" in app.start("--chunk-wait", 5).error()
    app.run("--format", "msgpack")
    outputs = list(app.read(app.predictions))
    assert len(outputs) == 300
    assert outputs[-1].key() == b"k"
    assert msgpack.unpackb(outputs[-1].value())["prediction"] == 1


def test_a_rejected_record_keeps_its_bytes_and_says_where_it_came_from(app):
    app.send([(b"good", b'{"x": 1}'), (b"bad", b"\xff\x00")])
    app.run()
    [rejected] = app.read(app.rejected)
    assert (rejected.key(), rejected.value()) == (b"bad", b"\xff\x00")
    expected = {"reason": b"format", "topic": app.name.encode(), "partition": b"0", "offset": b"1"}
    assert dict(rejected.headers()).items() >= expected.items()


def test_a_record_too_large_for_its_output_topic_is_cut_rather_than_stuck(app):
    producer = Producer(app.config | {"compression.type": "zstd", "message.max.bytes": 10**7})
    producer.produce(app.name, b"x" * 5_000_000)
    producer.produce(app.name, b'{"x": 1}', key=b"k" * 2_000_000)
    producer.flush()
    app.run()
    [rejected] = app.read(app.rejected)
    assert dict(rejected.headers())["truncated"] == b"true"
    assert len(predictions(app)) == 1


def test_properties_that_would_break_the_guarantee_are_ignored(app, tmp_path):
    config = tmp_path / "client.properties"
    config.write_text(f"# shared\nbootstrap.servers={app.broker}\nauto.offset.reset = latest\n")
    app.send([(None, b'{"x": 1}')])
    assert "ignoring auto.offset.reset" in app.run("--kafka-config", config).output
    assert len(predictions(app)) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--input", "absent"], "input topic absent does not exist"),
        (["--name", "two words"], "cannot name a topic"),
        (["-X", "no.such.property=1"], "no.such.property"),
        (["-X", "hunter2"], "-X option 1 has no '='"),
        (["-X", "sasl.password: c2VjcmV0=="], "-X option 1 has no '='"),
        (["-X", "oauth_cb=x"], "cannot be text"),
        (["--no-manage-topics"], "Have it made with 1 partition."),
    ],
)
def test_a_mistake_gets_one_line(app, options, cause):
    assert cause in app.start(*options).error()


def test_a_missing_broker_is_named(tmp_path):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        arguments = ["run", "--brokers", address, "--input", "t", "--metrics-port", 0]
        assert f"Cannot reach Kafka at {address}" in Process(arguments, tmp_path / "log").error()


@pytest.mark.long
def test_on_a_backlog_no_partition_waits_until_the_others_are_done(new_app, broker):
    app, size = new_app(broker, partitions=4), 150_000
    for partition in range(4):
        for number in range(size):
            app.producer.produce(app.name, b'{"x": %99d}' % number, partition=partition)
            if number % 50_000 == 0:
                app.producer.flush()
    app.producer.flush()
    app.start()
    progress = wait_for(lambda: max(now := app.committed()) >= size and now, "one partition's end")
    assert min(progress) > size / 3
    app.drain()
    for partition in range(4):
        answers = (json.loads(m.value()) for m in app.read(app.predictions, partition))
        assert [each["offset"] for each in answers] == list(range(size))


def test_an_empty_partition_has_a_lag_of_zero(new_app, broker):
    worker = new_app(broker, partitions=3).start().await_ready()

    def lags():
        series = worker.series("ranlsh_consumer_lag_records")
        return {each.labels["partition"]: each.value for each in series}

    wait_for(lambda: lags() == {"0": 0, "1": 0, "2": 0}, "a series for each partition")
