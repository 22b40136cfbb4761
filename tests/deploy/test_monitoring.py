"""The dashboard and the alerts, against a real Prometheus that scrapes a real worker."""

import json
import math
import re
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from tests.support.application import Application
from tests.support.traffic import orders
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
ALERTS = ROOT / "deploy/prometheus/alerts.yml"


@pytest.fixture(scope="module")
def worker(broker, tmp_path_factory):
    with (
        closing(Application(broker, tmp_path_factory.mktemp("worker"))) as app,
        app.under_load(500),
    ):
        worker = app.start("--entity", "@key", "--max-entities", 1000).await_ready()
        worker.await_metric("ranlsh_checkpoints_total", 3)
        worker.await_metric("ranlsh_scored_predictions_total", 100)
        yield worker


@contextmanager
def prometheus(executable, target, folder):
    """Runs with the shipped configuration, but finds its target without DNS, and is in a hurry."""
    config = yaml.safe_load(ALERTS.with_name("prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job |= {"static_configs": [{"targets": [target]}], "scrape_interval": "1s"}
    config["global"]["evaluation_interval"] = "1s"
    (folder / "prometheus.yml").write_text(yaml.dump(config))
    (folder / "alerts.yml").write_text(ALERTS.read_text().replace("for: 2m", "for: 2s"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(expression):
        url = f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
        try:
            with build_opener(ProxyHandler({})).open(url) as response:
                return json.load(response)["data"]["result"]
        except OSError as error:
            if getattr(error, "code", None) == 400:
                pytest.fail(f"Prometheus refuses {expression}")
            return []

    options = [
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen([executable, *options]) as server:
        try:
            yield query
        finally:
            server.kill()


def address_of(worker):
    return worker.await_log(r"metrics are on http://(\S+)/metrics")[1]


def expression_of(target):
    return re.sub(r"\$(__rate_interval|window)", "1m", target["expr"].replace("$job", "ranlsh"))


def has_a_number(series):
    return any(math.isfinite(float(each["value"][1])) for each in series)


def await_data(query, panels):
    for panel in panels:
        for each in panel["targets"]:
            if "ranlsh_unknown_field_ratio" in (expression := expression_of(each)):
                continue  # sound records have none
            wait_for(lambda e=expression: has_a_number(query(e)), expression, 60)


def test_every_panel_has_data(program, worker, tmp_path):
    with prometheus(program("prometheus"), address_of(worker), tmp_path) as query:
        await_data(query, PANELS)


@pytest.mark.long
def test_the_dashboard_leads_with_precision_and_recall_and_broken_fields_raise_alerts(
    program, narrow_app, tmp_path
):
    stream = orders(0)

    def send(count, change):
        narrow_app.send((None, json.dumps(change(row))) for row in islice(stream, count))

    def unlabelled(row):
        return row | {"label": None}

    def broken(row):
        row["land"] = row.pop("country")
        return unlabelled(row) | {"account": None, "amount": row["amount"] * 100}

    def alerts(change):
        send(150, change)
        time.sleep(0.2)
        found = (each["metric"] for each in query("ALERTS"))
        return {(each["alertname"], each.get("field"), each["alertstate"]) for each in found}

    worker = narrow_app.start("--positive", "fraud").await_ready()
    with prometheus(program("prometheus"), address_of(worker), tmp_path) as query:
        send(3000, dict)
        wait_for(lambda: not alerts(dict) and query("job_field:ranlsh_field_shift:avg"), "fields")
        leading = wait_for(lambda: query(expression_of(PANELS[0]["targets"][0])), "a rate")
        assert {each["metric"]["figure"] for each in leading} == {"precision", "recall"}
        assert not any(alerts(unlabelled) for _ in range(20))
        expected = {
            ("RanlshFieldMissing", "country", "firing"),
            ("RanlshFieldUnknown", "land", "firing"),
            ("RanlshFieldMissing", "account.age", "firing"),
            ("RanlshFieldShifted", "amount", "firing"),
        }
        wait_for(lambda: alerts(broken) == expected, "the alerts")
        wait_for(lambda: not alerts(unlabelled), "the alerts to end")


def test_the_metrics_pass_promtool(program, worker):
    command = [program("promtool"), "check", "metrics"]
    subprocess.run(command, input=worker.get("/metrics").encode(), check=True)


def test_the_alerts_and_the_manual_name_the_workers_metrics(worker):
    served = set(re.findall(r"^# TYPE (ranlsh_\w+)", worker.get("/metrics"), re.MULTILINE))
    assert set(re.findall(r"(?<![:\w])ranlsh_\w+", ALERTS.read_text())) <= served
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("monitoring", "entities"))
    assert set(re.findall(r"ranlsh_(?!http_|worker)\w+", manual)) == served


@pytest.mark.slow
def test_the_alerts_fire_when_they_should(program):
    promtool = program("promtool")
    subprocess.run([promtool, "check", "config", ALERTS.with_name("prometheus.yml")], check=True)
    subprocess.run([promtool, "test", "rules", Path(__file__).with_name("alerts.yml")], check=True)
