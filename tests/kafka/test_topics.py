"""Several inputs, topics of labels, and how workers share them."""

import json
import time

from ranlsh import Model
from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import assert_exactly_once
from tests.support.outputs import await_examples, examples, predictions, settle
from tests.support.waiting import wait_for


def test_a_second_worker_serves_its_share_with_a_topic_of_labels(new_app, broker):
    app = new_app(broker, partitions=4)
    labels = app.add_label_topic(4)
    workers = [app.start("--labels", labels) for _ in range(2)]

    def shares():
        return [len(worker.series("ranlsh_restoring")) for worker in workers]

    wait_for(lambda: shares() == [2, 2], "two partitions of the input for each")
    app.send(2000)
    settle(app)
    for worker in workers:
        worker.await_metric("ranlsh_records_total", 600)
        worker.await_metric("ranlsh_examples_total", 400)
    assert_exactly_once(app)


def test_a_topic_of_labels_gains_partitions(app):
    labels = app.add_label_topic(1)
    for _ in range(2):
        app.start("--labels", labels).await_ready()
    app.send(1000)
    app.add_partitions(5, labels)
    for number in range(5):
        app.send([(None, b'{"id": %d, "x0": 1}' % number)])
        app.producer.produce(labels, json.dumps({"id": number, "label": "a"}), partition=number)
    app.send(1000)
    assert_exactly_once(app)
    assert {each["id"] for _, each in examples(app)} >= set(range(5))


def test_two_inputs_share_one_model_in_whatever_order_they_are_given(new_app, broker):
    """A label may come on another input than its record."""
    app = new_app(broker, partitions=2)
    inputs = [app.name, app.add_input(3)]

    def start():
        inputs.reverse()
        options = ("--input", inputs[0], "--input", inputs[1], "--name", app.name)
        return app.start(*options, *QUICK_TAKEOVER).await_ready()

    with app.under_load(500):
        first = start()
        start().await_metric("ranlsh_records_total", 100)
        first.kill()
    assert_exactly_once(app)
    assert {each["topic"] for each in predictions(app)} == set(inputs)


def test_the_papers_model_learns_late_labels_from_several_partitions(app):
    app.send(3000)
    app.start("--model", "paper")
    assert_exactly_once(app, first=Model("paper"))
    assert predictions(app)[-1]["status"] == "ready"


def test_an_idle_application_on_sixteen_partitions_writes_nothing_to_its_joins(new_app, broker):
    app = new_app(broker, partitions=16)
    app.send((None, b'{"id": %d, "x0": 1}' % n) for n in range(320))
    app.start("--labels", app.add_label_topic(2), "--default-label", 0, "--label-wait", "1s")
    await_examples(app, 320)

    def is_still():
        before = app.ends(app.pending)
        time.sleep(4)
        return app.ends(app.pending) == before

    wait_for(is_still, "four seconds without a watermark")
