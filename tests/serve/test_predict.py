"""`POST /predict` and `POST /labels`, against a worker on real Kafka."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import pytest
import requests

from ranlsh import Entities
from ranlsh_worker.http.bodies import MAX_BODY_BYTES
from tests.serve.payments import learned, payment, published
from tests.support.process import samples
from tests.support.waiting import PATIENCE, wait_for

by_id = itemgetter("id")


def test_the_very_answer_is_published_and_waits_for_its_label(shop):
    server = shop.server
    fraud = server.predict(payment("one-0", 4))
    answers = [fraud, *server.predict([payment(f"one-{n}", 4 * n + 1) for n in range(1, 60)])]
    assert (fraud["prediction"], answers[1]["prediction"]) == ("fraud", "ok")
    assert fraud["score"] > 0.5
    assert "amount" in fraud["reasons"][0]["field"]
    assert sorted(published(shop, "one-", 60), key=by_id) == sorted(answers, key=by_id)

    requests = (json.loads(each.value()) for each in shop.read(f"{shop.name}.requests"))
    asked = {each["id"] for each in requests if each["id"].startswith("one-")}
    assert asked == {each["id"] for each in answers if each["ask"]} != set()

    server.label({"id": "one-0", "label": "fraud"})
    [example] = learned(shop, "one-", 1)
    assert (example["served"], example["label"], example["source"]) == (fraud, "fraud", "late")
    assert example["features"]["amount"] == 904
    assert any(name.startswith("card::") for name in example["features"])
    assert not any(b"example.org" in each.value() for each in shop.read(f"{shop.name}.http"))


def test_a_request_that_is_sent_again_makes_one_example(shop):
    server = shop.server
    for _ in range(2):
        server.predict(
            [{"id": "again-late", "x": 1}, {"id": "again-inline", "x": 2, "label": "ok"}]
        )
        server.label([{"id": "again-late", "label": "ok"}])
    server.label({"id": "again-late", "label": "fraud"})
    server.label({"id": "again-inline", "label": "fraud"})
    found = sorted((each["id"], each["source"]) for each in learned(shop, "again-", 4))
    assert [source for _, source in found] == ["correction", "inline", "correction", "late"]


def test_a_record_without_an_id_is_given_one(shop):
    first, second = shop.server.predict([payment(None, 1), {"amount": 3}])
    assert first["id"] != second["id"]
    shop.server.label({"id": second["id"], "label": "ok"})
    assert learned(shop, second["id"], 1)[0]["features"]["amount"] == 3


def test_a_past_counts_each_record_once_and_no_trial(shop):
    server, card = shop.server, {"card": "newcomer"}

    def pay(number, query=""):
        return server.predict({"id": f"past-{number}", "amount": 10} | card, query)

    for number in range(3):
        pay(number)
        assert pay(f"trial-{number}", "?record=false")["offset"] is None
    assert server.post("/predict", [{"amount": 10} | card, {"id": [1]} | card]).status_code == 422
    published(shop, "past-", 3)
    pay(3)
    server.label([{"id": f"past-{n}", "label": "ok"} for n in range(4)])
    pasts = [each["features"] for each in sorted(learned(shop, "past-", 4), key=by_id)]
    assert len(published(shop, "past-", 4)) == 4

    expected = Entities(["card"]).enrich([{"amount": 10} | card] * 4).columns["card::count_30d"]
    assert [each.get("card::count_30d") for each in pasts] == pytest.approx(expected, abs=0.01)
    assert len(set(expected)) == 4


def test_a_bad_request_fails_alone_among_those_that_come_with_it(shop):
    def post(number):
        record = payment(f"many-{number}", number) | ({"label": [1]} if number % 5 == 0 else {})
        with requests.Session() as session:
            session.trust_env = False
            return session.post(f"{shop.server.url}/predict", json=record, timeout=PATIENCE)

    with ThreadPoolExecutor(16) as threads:
        responses = dict(enumerate(threads.map(post, range(80))))
    for number, response in responses.items():
        assert response.status_code in (200 if number % 5 else 422, 503)
        assert not response.ok or response.json()["id"] == f"many-{number}"


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/predict", b"{", 400, "not JSON"),
        ("/predict", b"7", 422, "not a JSON object"),
        ("/predict", b"{}", 422, "every feature is missing"),
        ("/predict", b'{"id": [1], "amount": 1}', 422, "'id'"),
        ("/predict", b'[{"amount": 1}, {"amount": 1, "label": {}}]', 422, "item 1: "),
        ("/predict", b'{"id": 1, "label": "ok"}', 422, "/labels"),
        ("/predict", b'{"note": "\\ud800"}', 400, "not JSON"),
        ("/predict", b"[" * 100_000, 400, "not JSON"),
        ("/predict", b"[%b{}]" % (b"{}," * 1000), 413, "1,000"),
        ("/predict?record=no", b'{"amount": 1}', 422, "'record'"),
        ("/labels", b'{"id": 1}', 422, "label"),
        ("/labels", b'[{"id": null, "label": 1}]', 422, "[0].id"),
        ("/labels", b'{"id": 1, "label": " "}', 422, "'label'"),
        ("/nothing", b"{}", 404, "Not Found"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_bad_request_is_told_what_is_wrong(shop, path, body, status, words):
    response = shop.server.post(path, data=body)
    assert response.status_code == status
    assert words in response.json()["error"]


def test_bodies_as_clients_send_them(shop):
    server = shop.server
    assert server.post("/predict?record=false", data=b'{"amount": NaN, "card": "a"}').ok
    assert server.predict([]) == []
    packed = {"Content-Encoding": "gzip"}
    assert server.post("/predict", data=gzip.compress(b'{"amount": 1}'), headers=packed).ok
    too_large = b" " * (MAX_BODY_BYTES + 1)
    assert server.post("/predict", data=gzip.compress(too_large), headers=packed).status_code == 413
    assert server.post("/predict", data=iter([too_large])).status_code == 413
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as connection:
        head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        connection.sendall((head % len(too_large)).encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_probes_and_metrics(shop):
    server = shop.server
    assert server.get("/healthz").ok
    wait_for(lambda: server.get("/readyz").ok, "/readyz")
    metrics = server.get("/metrics").text
    answered = {tuple(s.labels.values()) for s in samples(metrics, "ranlsh_http_requests_total")}
    assert ("/predict", "200") in answered
    assert samples(metrics, "ranlsh_http_recorded_total")[0].value >= 300
    assert shop.workers[0].metric("ranlsh_records_total") >= 300
