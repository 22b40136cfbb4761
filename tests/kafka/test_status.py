"""`ranlsh status` on real Kafka."""

import json

from tests.support.application import QUICK_TAKEOVER
from tests.support.waiting import wait_for


def status(app, is_done):
    def ask():
        process = app.command("status", "--name", app.name, "--json")
        assert process.wait() == 0, process.output
        facts = json.loads(process.output)
        return is_done(facts) and facts

    return wait_for(ask, "the status")


def test_status_adds_up_the_workers_and_knows_the_lag_when_none_runs(app):
    assert "Check --name" in app.command("status", "--name", app.name).error()
    workers = [app.start(*QUICK_TAKEOVER).await_ready() for _ in range(2)]
    status(app, lambda facts: facts["workers"] == 2 and facts["state"] == "ok")
    app.send(900)
    app.drain()
    assert status(app, lambda facts: facts["recent"]["records"] == 900)["lag"] == 0

    for worker in workers:
        worker.stop()
    app.send(70)
    facts = status(app, lambda facts: not facts["workers"])
    assert (facts["state"], facts["lag"]) == ("error", 70)
    screen = app.command("status", "--name", app.name)
    assert screen.wait() == 0
    assert f"70 on {app.name}" in screen.output
    assert "Start one with `ranlsh run`" in screen.output
