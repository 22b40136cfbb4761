"""No container runs here. These tests keep the deployment files in step with the command line."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from ranlsh_worker.cli.commands.produce import produce
from ranlsh_worker.cli.commands.run import run
from ranlsh_worker.cli.commands.serve import serve
from tests.support.offline import PENDIGITS

ROOT = Path(__file__).parents[2]
TOKENS = {"RANLSH_API_TOKEN", "RANLSH_PAGE_TOKEN"}
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.mark.parametrize(
    "file", ["docker-compose.yml", "deploy/Dockerfile", "deploy/kubernetes.yml"]
)
def test_every_variable_is_an_option_or_a_token(file):
    used = set(re.findall(r"RANLSH_[A-Z_]+", (ROOT / file).read_text()))
    assert used
    assert used <= {option.envvar for option in (*run.params, *serve.params)} | TOKENS


def test_the_feeder_fills_the_workers_topics():
    command, file, *options = shlex.split(SERVICES["feeder"]["command"])
    assert (command, Path(file).name) == ("produce", PENDIGITS.name)
    given = produce.make_context(command, [str(PENDIGITS), *options]).params
    worker = SERVICES["worker"]["environment"]
    assert (given["brokers"], given["topic"]) == (worker["RANLSH_BROKERS"], worker["RANLSH_INPUT"])
    assert given["labels"] == worker["RANLSH_LABELS"]
    assert f"for topic in {given['topic']} {given['labels']};" in SERVICES["topic"]["command"][0]


def test_ports_stay_on_loopback_and_mounted_files_exist():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        sources = [volume.split(":")[0] for volume in service.get("volumes", [])]
        assert all((ROOT / source).exists() for source in sources if source.startswith("."))
    assert "ports" not in SERVICES["worker"]  # or it could not be scaled


def test_a_worker_has_disk_for_its_store_and_time_to_load_its_model():
    deployment = next(yaml.safe_load_all((ROOT / "deploy/kubernetes.yml").read_text()))
    (worker,) = deployment["spec"]["template"]["spec"]["containers"]
    assert "ephemeral-storage" in worker["resources"]["requests"]
    assert worker["startupProbe"]["httpGet"] == worker["readinessProbe"]["httpGet"]


def test_the_servers_have_tokens_and_serve_the_workers_application():
    given = SERVICES["serve"]["environment"]
    assert given.keys() >= TOKENS
    assert given["RANLSH_NAME"] == SERVICES["worker"]["environment"]["RANLSH_INPUT"]

    workers, servers, service = yaml.safe_load_all((ROOT / "deploy/kubernetes.yml").read_text())
    pod = servers["spec"]["template"]
    (worker,), (server,) = (
        workers["spec"]["template"]["spec"]["containers"],
        pod["spec"]["containers"],
    )
    own, theirs = ({each["name"]: each.get("value") for each in c["env"]} for c in (server, worker))
    assert {name for name, value in own.items() if value is None} == TOKENS  # from a secret
    assert (own["RANLSH_NAME"], server["image"]) == (theirs["RANLSH_INPUT"], worker["image"])
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    [port] = [option.default for option in serve.params if option.name == "port"]
    assert server["ports"][0]["containerPort"] == port
