"""Servers beside applications of several kinds, and the commands that reach them."""

import json

import pytest

from ranlsh import Model
from ranlsh_worker.compression import decompress, is_compressed
from tests.serve.payments import learned, payment, published
from tests.support.commands import ranlsh
from tests.support.http import serve, start_without_input
from tests.support.outputs import predictions
from tests.support.waiting import wait_for


def trial(server, record=None):
    return server.predict(record or payment("trial", 0), "?record=false")


def send(app, records):
    app.send((str(each["id"]).encode(), json.dumps(each).encode()) for each in records)


def test_servers_join_a_running_application_and_follow_it_without_a_stop(app, tmp_path):
    worker = app.start("--start-at", "latest", "--ignore", "email").await_ready()
    send(app, [payment(f"topic-{n}", n, labelled=True) for n in range(200)])
    learned(app, "topic-", 200)
    with worker.frozen():  # so that this answer is older than the worker's first look
        first, second = serve(app), serve(app)
        answer = first.predict(payment("http-0", 4))
    assert (answer["prediction"], answer["topic"]) == ("fraud", f"{app.name}.http")
    assert published(app, "http-", 1) == [answer]

    send(app, [{"id": "http-0", "label": "fraud"}, payment("late-0", 1)])
    second.label({"id": "late-0", "label": "ok"})
    assert learned(app, "http-", 1)[0]["served"] == answer
    assert learned(app, "late-", 1)[0]["served"]["topic"] == app.name
    assert ranlsh(app, "check", "--json")["ok"]

    def all_serve(**wanted):
        wait_for(lambda: all(trial(s).items() >= wanted.items() for s in (first, second)), wanted)

    all_serve(model_version=202)
    ranlsh(app, "forget", "--id", "http-0")
    all_serve(model_version=201)
    model = Model()
    model.learn([{"amount": 900}, {"amount": 1}], ["large", "small"])
    model.save(tmp_path / "other.model")
    ranlsh(app, "checkpoint", "import", tmp_path / "other.model", "--force")
    all_serve(prediction="large")

    worker.stop()
    app.start("--copy", "card").await_ready()
    all_serve(fields={"card": "card-0"})
    answer = second.predict(payment("last", 1))
    assert published(app, "last", 1) == [answer]
    first.stop()


def test_an_answer_is_explained_later(shop):
    answer = shop.server.predict(payment("why-0", 4))
    published(shop, "why-", 1)
    explained = ranlsh(shop, "explain", "--id", "why-0", "--json")
    assert explained["matches"]
    assert explained["served"] == answer
    assert explained["reasons"][0] == answer["reasons"][0]


def test_envelopes_keys_and_typed_outputs_without_a_wait(narrow_app):
    app = narrow_app
    reading = ("--envelope", "debezium", "--id-from", "key", "--entity", "@key", "--copy", "card")
    waiting = ("--label-wait", "0s", "--default-label", "ok", "--history", "1s")
    start_without_input(app, *reading, *waiting, "--output-format", "connect")
    server = serve(app)
    event = {"op": "c", "source": {}, "before": None, "after": payment(1, 0), "@key": "ann"}
    wrapped, plain = server.predict([event, payment(2, 0, labelled=True) | {"@key": "ann"}])
    assert (wrapped["id"], wrapped["change"], plain["change"]) == (1, "create", None)

    first, second = sorted(learned(app, "", 2), key=lambda each: each["id"])
    assert [(e["label"], e["source"]) for e in (first, second)] == [
        ("ok", "default"),
        ("fraud", "inline"),
    ]
    assert "@key" not in second["features"]
    assert second["features"]["@key::count_1d"] > first["features"].get("@key::count_1d", 0)
    payloads = sorted((each["payload"] for each in predictions(app)), key=lambda each: each["id"])
    assert payloads == [wrapped | {"id": "1"}, plain | {"id": "2"}]
    assert server.post("/labels", {"id": 1, "label": "fraud"}).status_code == 409

    wait_for(lambda: not list(app.read(f"{app.name}.http")), "the history's end")
    app.producer.produce(f"{app.name}.http", b"junk")
    app.producer.flush()
    [rejected] = wait_for(lambda: list(app.read(app.rejected)), "a rejection")
    assert dict(rejected.headers())["topic"].decode() == f"{app.name}.http"


@pytest.mark.parametrize("wait", ["1h", "0s"])
def test_a_forgotten_id_is_answered_but_its_record_is_kept_nowhere(narrow_app, wait):
    app, http = narrow_app, f"{narrow_app.name}.http"
    app.create(http, 1, {"retention.ms": "-1"})
    start_without_input(app, "--label-wait", wait, "--entity", "card")
    server = serve(app)
    server.predict([payment(f"first-{n}", n, labelled=True) for n in range(3)])
    learned(app, "first-", 3)
    ranlsh(app, "forget", "--id", "first-0")
    wait_for(lambda: trial(server)["model_version"] == 2, "the server's rebuild")

    again = payment("first-0", 0, labelled=True) | {"card": "secret"}
    answers = server.predict([again, payment("first-3", 3, labelled=True)])
    assert published(app, "first-", 5)[3:] == answers
    assert not any(b"secret" in each.value() for each in app.read(http))
    assert "forgotten" in ranlsh(app, "explain", "--id", "first-0", fails=True)

    unaware = json.loads(next(iter(app.read(http))).value()) | {"features": {"card": "secret"}}
    app.producer.produce(http, json.dumps(unaware))
    app.producer.flush()
    published(app, "first-", 6)
    server.predict(payment("first-4", 4, labelled=True))
    assert [each["id"] for each in learned(app, "first-", 5)] == [f"first-{n}" for n in range(5)]
    held = [each.value() for each in app.read(app.examples if wait == "0s" else app.pending)]
    assert not any(b"secret" in (decompress(v) if is_compressed(v) else v) for v in held)


def test_a_labelled_row_finds_its_record_from_a_worker_that_takes_no_http(new_app, broker):
    app = new_app(broker, partitions=2)
    app.create(f"{app.name}.http", 1, {"retention.ms": "-1"})
    workers = [app.start("--http"), app.start("--http")]
    owned = "ranlsh_units"
    wait_for(lambda: all(len(w.await_ready().series(owned)) == 1 for w in workers), "a rebalance")
    answers = serve(app).predict([payment(f"row-{n}", n) for n in range(2)])
    app.drain(f"{app.name}.http")
    app.drain(app.pending)
    for prefix in ("other-", "row-"):
        for number in range(2):
            row = payment(f"{prefix}{number}", number, labelled=True) | {"refunded": True}
            app.producer.produce(app.name, json.dumps(row), partition=number)
        app.producer.flush()
        examples = sorted(learned(app, prefix, 2), key=lambda each: each["id"])
    assert [each["served"] for each in examples] == answers


def test_a_text_is_embedded_once_and_its_vector_travels_with_it(narrow_app, embedding):
    app = narrow_app
    start_without_input(app, "--embed", "text")
    server = serve(app)
    server.predict({"id": "text-0", "text": "My card was stolen"})
    server.label({"id": "text-0", "label": "theft"})
    [example] = learned(app, "text-", 1)
    assert example["features"].keys() == {"text", *embedding.embeddings.values()}
    wait_for(lambda: trial(server, {"text": "A thief"})["prediction"] == "theft", "learning")
