"""What a server has acknowledged is never lost."""

import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests

from tests.serve.payments import learned, payment
from tests.support.application import QUICK_TAKEOVER
from tests.support.http import serve, start_without_input
from tests.support.outputs import examples, predictions
from tests.support.waiting import wait_for

OPTIONS = ("--entity", "card", *QUICK_TAKEOVER)


class Checkout:
    """Sends each request again until it is acknowledged, to whichever server there is."""

    def __init__(self, server):
        self.server, self.answers, self.stopping = server, [], threading.Event()

    def run(self):
        for number in count():
            records = [payment(f"p-{number}-{n}", number + n) for n in range(3)]
            answers = self.insist("/predict", records)
            self.insist("/labels", [{"id": each["id"], "label": "ok"} for each in records])
            self.answers += answers
            if self.stopping.wait(0.02):
                return

    def insist(self, path, body):
        def acknowledged():
            with suppress(requests.RequestException):
                response = self.server.request("POST", path, json=body)
                assert response.ok or response.status_code == 503, response.text
                return response.ok and response.json()

        return wait_for(acknowledged, f"an answer from {path}", 400)

    def goes_on(self):
        before = len(self.answers)
        wait_for(lambda: len(self.answers) >= before + 30, "more answers")


@pytest.mark.slow
def test_kills_of_the_server_the_worker_and_the_broker(new_app, local_kafka):
    app = new_app(local_kafka.address, partitions=1)
    worker = start_without_input(app, *OPTIONS)
    checkout = Checkout(serve(app))
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(checkout.run)
        try:
            checkout.goes_on()
            checkout.server.process.kill()
            checkout.server = server = serve(app)
            learned(app, "p-", 1)
            worker.kill()
            checkout.goes_on()
            start_without_input(app, *QUICK_TAKEOVER).await_ready()
            with local_kafka.down(signal.SIGKILL):
                _refuses_while_kafka_is_away(server)
            checkout.goes_on()
        finally:
            checkout.stopping.set()
        running.result()

    acknowledged = {each["id"]: each for each in checkout.answers}
    learned(app, "p-", len(acknowledged))
    app.drain(f"{app.name}.http")
    app.drain(app.pending)
    published = predictions(app)
    by_place = {(each["partition"], each["offset"]): each for each in published}
    assert len(by_place) == len(published)
    assert all(by_place[each["partition"], each["offset"]] == each for each in checkout.answers)
    assert Counter(each["id"] for _, each in examples(app)) == Counter(acknowledged.keys())
    trial = payment("last", 0), "?record=false"
    wait_for(lambda: server.predict(*trial)["model_version"] == len(acknowledged), "the replica")
    server.stop()


def _refuses_while_kafka_is_away(server):
    def ask(method, path, **how):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, server.url + path, timeout=30, **how)

    for path, body in (("/predict", payment("away", 0)), ("/labels", {"id": "away", "label": 1})):
        response = ask("POST", path, json=body)
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert (ask("GET", "/readyz").status_code, ask("GET", "/healthz").status_code) == (503, 200)
    assert ask("POST", "/predict?record=false", json=payment("away", 0)).ok
