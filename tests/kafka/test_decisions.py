"""Requests for labels, and embeddings, on a real broker."""

import json

from ranlsh_worker.settings import PartitionSettings
from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import violations


def test_each_request_is_sent_once_through_a_kill(app):
    options = ("--ask", 0.1, "--positive", "a", "--threshold", 0.3, "--reasons", 2, *QUICK_TAKEOVER)
    with app.under_load(1500):
        first = app.start(*options, "--checkpoint-interval", 60)
        first.await_metric("ranlsh_label_requests_total", 50)
        first.kill()
        second = app.start(*options)
        second.await_metric("ranlsh_label_requests_total", 50)
    app.drain()
    second.stop()
    assert not violations(app, PartitionSettings(ask=0.1, positive="a", threshold=0.3, reasons=2))

    predictions = [(each.key(), json.loads(each.value())) for each in app.read(app.predictions)]
    requests = [(each.key(), json.loads(each.value())) for each in app.read(f"{app.name}.requests")]
    assert all(len(request.pop("features")) == 8 for _, request in requests)
    assert len(requests) == len(dict(requests))
    assert dict(requests) == {key: each for key, each in predictions if each["ask"]}


def test_a_backlog_of_long_texts_is_committed_in_small_steps(narrow_app, embedding):
    app, words = narrow_app, ["why", "was", "my", "card", "declined", "at", "the", "shop"]
    texts = [f"{n} " + " ".join(words[n % 8 :] * 10) for n in range(100)]
    app.send((None, json.dumps({"text": text, "label": n % 2})) for n, text in enumerate(texts))
    worker = app.start("--embed", "text")
    worker.await_metric("ranlsh_records_total", 100)
    assert worker.metric("ranlsh_chunk_duration_seconds_count") >= 4
    worker.stop()
    assert not violations(app, embedding)
    assert "--embedder" in app.start().error()
