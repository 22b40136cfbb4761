"""Requests for labels, embeddings and the watch on fields, on a real broker."""

import json
from itertools import islice

import pytest

from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import assert_equals_evaluate, finish, violations
from tests.support.commands import ranlsh
from tests.support.outputs import await_examples, predictions
from tests.support.traffic import orders
from tests.support.waiting import wait_for


@pytest.mark.long
def test_each_request_is_sent_once_through_a_kill(app):
    options = ("--ask", 0.1, "--positive", "a", "--threshold", 0.3, "--reasons", 2, *QUICK_TAKEOVER)
    with app.under_load(500):
        first = app.start(*options, "--checkpoint-interval", 60)
        first.await_metric("ranlsh_label_requests_total", 50)
        first.kill()
        second = app.start(*options)
        second.await_metric("ranlsh_label_requests_total", 50)
    finish(app)
    assert violations(app).keys() <= {"different predictions"}  # the threshold overrules the model

    served = [(each.key(), json.loads(each.value())) for each in app.read(app.predictions)]
    requests = [(each.key(), json.loads(each.value())) for each in app.read(f"{app.name}.requests")]
    assert all(len(request.pop("features")) == 8 for _, request in requests)
    assert len(requests) == len(dict(requests))
    assert dict(requests) == {key: each for key, each in served if each["ask"]}


@pytest.mark.long
def test_a_backlog_of_long_texts_is_committed_in_small_steps(narrow_app, embedding):
    app, words = narrow_app, ["why", "was", "my", "card", "declined", "at", "the", "shop"]
    texts = [f"{n} " + " ".join(words[n % 8 :] * 10) for n in range(100)]
    app.send((None, json.dumps({"text": text, "label": n % 2})) for n, text in enumerate(texts))
    worker = app.start("--embed", "text")
    worker.await_metric("ranlsh_records_total", 100)
    assert worker.metric("ranlsh_chunk_duration_seconds_count") >= 4
    assert_equals_evaluate(app, "--embed", "text")


def test_a_backlog_that_needs_reasons_is_committed_in_small_steps(narrow_app):
    narrow_app.send((None, json.dumps(row)) for row in islice(orders(0), 1000))
    worker = narrow_app.start("--reasons", 1)
    worker.await_metric("ranlsh_records_total", 1000)
    assert worker.metric("ranlsh_chunk_duration_seconds_count") >= 5


def test_the_model_learns_the_answers_and_is_judged_by_the_random_ones(app):
    rows, topic = list(islice(orders(0), 1000)), app.add_label_topic(1)
    worker = app.start("--labels", topic, "--ask", 0.2, "--positive", "fraud", "--reasons", 2)
    for start in (0, 500):
        for n in range(start, start + 500):
            app.producer.produce(app.name, json.dumps(rows[n] | {"id": n, "label": None}), str(n))
        app.producer.flush()
        app.drain()
        requests = [json.loads(each.value()) for each in app.read(f"{app.name}.requests")]
        for each in requests:
            if each["id"] >= start:
                app.producer.produce(topic, json.dumps(each | {"label": rows[each["id"]]["label"]}))
        app.producer.flush()
        learned = await_examples(app, len(requests))
        worker.await_metric("ranlsh_model_offset", len(requests))
    assert len(learned) == len(requests) == pytest.approx(200, abs=50)
    worker.await_metric("ranlsh_labelled_records_total", len(requests))
    random = sum(each["random"] for each in requests)
    assert worker.metric("ranlsh_scored_predictions_total") == random
    later = [each for each in predictions(app) if each["id"] >= 500]
    assert all(each["reasons"] for each in later)
    place = ("--partition", later[-1]["partition"], "--offset", later[-1]["offset"])
    explained = ranlsh(app, "explain", *place, "--reasons", 2, "--json")
    assert (explained["matches"], explained["reasons"]) == (True, later[-1]["reasons"])


def test_a_restart_does_not_take_a_broken_field_for_sound(narrow_app):
    app, stream = narrow_app, orders(0)

    def send(count, **changes):
        app.send((None, json.dumps(row | changes)) for row in islice(stream, count))

    def shown(name):
        send(150, label=None, account=None, country="de")
        app.drain()
        return {each.labels["field"]: each.value for each in worker.series(f"ranlsh_field_{name}")}

    send(1000)
    app.run()
    worker = app.start().await_ready()
    assert wait_for(lambda: shown("shift"), "the gauges")["country"] > 0.5
    assert shown("missing_ratio")["account.age"] == 1
    assert shown("learned_missing_ratio")["account.age"] < 0.1
