"""Labels on real Kafka, from wherever and however late they come."""

import json
import shutil
import time
from collections import Counter
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest
from confluent_kafka import Producer

from ranlsh import Model
from ranlsh_worker.compression import decompress
from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import violations
from tests.support.faults import After, FullDisk
from tests.support.oracle import OfflinePass
from tests.support.outputs import (
    await_examples,
    examples,
    label_counts,
    label_events,
    predictions,
    settle,
)
from tests.support.traffic import send
from tests.support.waiting import wait_for

HOUR = 3600
LONG_AGO = 1_500_000_000


def clicks(app, wait="6h"):
    """The README's options, with times from the records."""
    installs = app.add_label_topic(2)
    labels = ("--labels", installs, "--labels-id-field", "click", "--labels-value", 1)
    return installs, (*labels, "--default-label", 0, "--label-wait", wait, "--time-field", "at")


@pytest.mark.long
def test_through_kills_and_rebalances_everything_is_as_an_offline_pass_has_it(app, tmp_path):
    options = ("--labels", app.add_label_topic(2), *QUICK_TAKEOVER)
    with app.under_load():
        for step in ("pending", "example"):
            assert app.start(*options, fault=After(step, SIGKILL)).wait() == -SIGKILL
        app.start(*options)
        for step in ("offsets", "commit"):
            assert app.start(*options, fault=After(step, SIGKILL, writes=20)).wait() == -SIGKILL
        frozen = app.start(*options, fault=After("offsets", SIGSTOP, writes=20))
        frozen.await_log("fault struck")
        app.drain()
        frozen.signal(SIGCONT)
        frozen.await_log("(?s)are lost.*is ready")
    settle(app)
    assert not violations(app)
    assert {each["source"] for _, each in examples(app)} == {"inline", "late"}
    app.checkpoint("export", tmp_path / "model")
    offline = OfflinePass(examples(app)).model_at(app.ends(app.examples)[0])
    assert Model.load(tmp_path / "model").to_bytes() == offline.to_bytes()


def test_on_a_backlog_no_default_comes_before_the_real_label(app):
    installs, options = clicks(app, "10s")
    send(app, ({"id": n, "at": LONG_AGO + n, "app": n % 7} for n in range(1500)))
    # The labels are out of order, and one partition of theirs stays empty.
    send(app, ({"click": str(n), "at": LONG_AGO + n + 5} for n in range(1498, -1, -7)), installs, 0)
    worker = app.start(*options, "--positive", 1)
    await_examples(app, 1500)
    expected = ((n, 1, "late") if n % 7 == 0 else (n, 0, "default") for n in range(1500))
    assert label_counts(app) == Counter(expected)
    worker.await_metric("ranlsh_examples_total", 1500)
    wait_for(lambda: worker.metric("ranlsh_join_waiting_records") == 0, "the gauge")


def test_a_label_topic_that_lags_holds_defaults_back_and_a_wild_time_does_not_free_them(narrow_app):
    app = narrow_app
    installs, options = clicks(app, "1h")
    send(app, [{"click": "other", "at": LONG_AGO}], installs, 0)
    send(app, ({"id": n, "at": LONG_AGO + n * HOUR, "app": n} for n in range(10)))
    send(app, [{"id": "wild", "at": 99 * LONG_AGO // 2, "app": 0}])
    app.start(*options).await_ready()
    for _ in range(12):
        send(app, [{"click": "other", "at": LONG_AGO + HOUR // 2}], installs, 0)
        time.sleep(0.25)
    send(app, [{"click": "another", "at": 99 * LONG_AGO // 2}], installs, 0)
    settle(app)
    assert not examples(app)
    send(
        app,
        [
            {"click": 0, "at": LONG_AGO + HOUR - 1},
            *[{"click": "other", "at": LONG_AGO + 3 * HOUR}] * 4,
        ],
        installs,
        0,
    )
    assert [(each["id"], each["source"]) for each in await_examples(app, 3)][:3] == [
        (0, "late"),
        (1, "default"),
        (2, "default"),
    ]


@pytest.mark.parametrize(
    ("before", "after"), [([], ["--default-label", 0]), (["--default-label", 0], [])]
)
def test_another_wait_or_default_learns_no_label_twice_and_loses_none(narrow_app, before, after):
    app, now = narrow_app, int(time.time())
    installs = app.add_label_topic(1)
    options = ("--labels", installs, "--labels-value", 1, "--time-field", "at")
    send(app, ({"id": n, "at": now - 100, "app": n} for n in range(30)))
    send(app, ({"id": n, "at": now - 50} for n in range(10)), installs)
    worker = app.start(*options, *before).await_ready()
    settle(app)
    worker.stop()
    app.start(
        *options, *(after or ["--clear", "default-label"]), "--label-wait", "1s"
    ).await_ready()
    await_examples(app, 30 if after else 10)
    send(app, ({"id": n, "at": now - 50} for n in range(10)), installs)
    settle(app)
    defaults = [(n, 0, "default") for n in range(10, 30) if after]
    assert label_counts(app) == Counter([(n, 1, "late") for n in range(10)] + defaults)


def test_records_without_their_id_or_time_earn_a_warning(narrow_app):
    app = narrow_app
    worker = app.start(*clicks(app)[1])
    send(app, ({"click_id": n, "app": n} for n in range(30)))
    worker.await_log("(?s)Check --id-field.*Check --time-field")


def test_a_mistyped_positive_class_earns_a_warning(narrow_app):
    narrow_app.send(1500)
    narrow_app.start("--positive", "A").await_log("the model has learned no class 'A'")


def test_a_label_after_the_default_is_a_correction_that_puts_the_figures_right(narrow_app):
    app = narrow_app
    installs, options = clicks(app, "1s")
    worker = app.start(*options)
    send(app, ({"id": n, "app": n} for n in range(5)))
    await_examples(app, 5)
    send(app, [{"click": 3}, {"click": 3}], installs, 0)
    *_, correction = await_examples(app, 6)
    settle(app)
    assert len(examples(app)) == 6
    assert (correction["label"], correction["source"], correction["replaces"]) == (
        1,
        "correction",
        0,
    )
    assert correction["served"] == predictions(app)[3]
    assert label_events(worker) == {"corrected": 1, "second_label": 1}


def test_positives_alone_are_warming_up_and_unused_fields_stay_in_the_input(app):
    installs = app.add_label_topic(1)
    options = ("--labels", installs, "--labels-value", 1, "--ignore", "email")
    worker = app.start(*options)
    send(app, ({"id": n, "x": n, "email": "secret@example.com"} for n in range(300)))
    send(app, ({"id": n, "by": "secret"} for n in range(300)), installs)
    worker.await_log("--default-label")
    send(app, [{"id": "last", "x": 1}, {"id": [], "email": "secret"}, {"id": [], "x": 1}])
    settle(app)
    worker.stop()
    rejected = {m.value(): dict(m.headers()).get("withheld") for m in app.read(app.rejected)}
    assert rejected == {b"": b"true", b'{"id": [], "x": 1}': None}
    assert {each["status"] for each in predictions(app)} == {"warming_up"}
    for topic in (app.state, app.examples, f"{app.name}.history", app.predictions):
        assert not any(b"secret" in (message.value() or b"") for message in app.read(topic))
    assert not any(b"secret" in decompress(message.value()) for message in app.read(app.pending))


@pytest.mark.parametrize("mishap", ["kept", "lost", "garbled", "full"])
def test_the_store_is_only_a_cache(narrow_app, mishap):
    app = narrow_app
    send(app, ({"id": n, "x": n % 2} for n in range(1000)))
    if mishap == "full":
        error = app.start(fault=FullDisk(40_000)).error()
        assert "Nothing is lost" in error
        assert "--state-dir" in error
    else:
        worker = app.start().await_ready()
        settle(app)
        worker.stop()
    if mishap == "lost":
        shutil.rmtree(app.state_dir)
    if mishap == "garbled":
        [file] = app.state_dir.rglob("data.mdb")
        file.write_bytes(b"garbage" * 5000)
    send(app, ({"id": n, "label": n % 2} for n in range(1000)))
    worker = app.start().await_ready()
    settle(app)
    assert not violations(app)
    if mishap != "full":
        assert bool(worker.metric("ranlsh_replayed_records_total")) == (mishap != "kept")


def test_a_transaction_left_open_on_the_examples_is_ended(app):
    app.send(300)
    app.run()
    dead = Producer(app.config | {"transactional.id": f"{app.name}.{app.pending}/2"})
    dead.init_transactions()
    dead.begin_transaction()
    dead.produce(app.examples, json.dumps({"id": "x", "features": {"x0": 1}, "label": "wrong"}))
    dead.flush()
    app.send(300)
    app.start().await_ready()
    settle(app)
    assert not violations(app)


def test_a_field_that_is_ignored_from_now_on_leaves_the_records_that_wait(narrow_app):
    app = narrow_app
    send(app, [{"id": 1, "x": 1, "email": "secret@example.com"}])
    app.run()
    send(app, [{"id": 1, "label": "a"}])
    app.start("--ignore", "email")
    assert await_examples(app, 1)[0]["features"] == {"x": 1}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--labels", "absent"], "topic absent does not exist"),
        (["--labels-value", "1"], "--labels-value is for --labels"),
        (["--state-dir", "/dev/null/stores"], "--state-dir"),
    ],
)
def test_a_mistake_gets_one_line(narrow_app, options, cause):
    send(narrow_app, [{"id": 1, "x": 1}])
    assert cause in narrow_app.start(*options).error()


@pytest.mark.parametrize("how", ["latest", "time"])
def test_a_new_application_may_start_later_in_its_input(narrow_app, how):
    app = narrow_app
    send(app, [{"id": "old", "x": 1}])
    time.sleep(0.01)
    start = "latest" if how == "latest" else time.time()
    app.run("--start-at", start)
    app.add_partitions(2)
    for partition in (0, 1):
        send(app, [{"id": partition, "x": 1}], partition=partition)
    app.run("--start-at", start)
    assert sorted(each["id"] for each in predictions(app)) == [0, 1]


def test_the_checker_finds_what_is_planted(narrow_app):
    app = narrow_app
    worker = app.start().await_ready()
    for _ in range(2):
        app.send(600)
        settle(app)
    worker.stop()
    assert not violations(app)
    assert violations(app, first=Model(max_units=2))["different predictions"]
    for topic in (app.examples, app.predictions):
        *_, last = app.read(topic)
        app.producer.produce(topic, last.value(), last.key())
    app.send([("unseen", json.dumps({"id": "unseen", "x0": 1, "label": "a"}))])
    kinds = ("doubled examples", "doubled outputs", "lost examples", "lost outputs")
    assert violations(app) == dict.fromkeys(kinds, 1)

    [offset] = (end - 1 for end in app.ends(app.name))
    answer = predictions(app)[-1] | {"id": "unseen", "offset": offset, "prediction": "wrong"}
    example = {"id": "unseen", "features": {"x0": 2}, "label": "a", "source": "inline"}
    app.producer.produce(app.predictions, json.dumps(answer), "unseen")
    send(app, [example | {"served": answer}], app.examples)
    kinds = ("doubled examples", "doubled outputs", "different examples", "different predictions")
    assert violations(app) == dict.fromkeys(kinds, 1)
