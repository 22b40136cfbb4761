"""A `ranlsh serve` process, and a client for it."""

import os
import signal
from dataclasses import dataclass

import requests

from tests.support.waiting import PATIENCE, wait_for


@dataclass
class Environment:
    """Stands in for a fault, which is installed in the process before its command runs."""

    variables: dict

    def install(self):
        os.environ.update(self.variables)


class Server:
    def __init__(self, process):
        self.process = process
        self.port = int(process.await_log(r"serving \S+ on http://\S+:(\d+)")[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.session = requests.Session()
        self.session.trust_env = False

    def request(self, method, path, **how):
        return self.session.request(method, self.url + path, timeout=PATIENCE, **how)

    def get(self, path, **how):
        return self.request("GET", path, **how)

    def post(self, path, json=None, **how):
        """Again after a 503, as a client should. A busy machine can bring one about."""

        def answered():
            response = self.request("POST", path, json=json, **how)
            return response.status_code != 503 and [response]

        return wait_for(answered, f"an answer from {path}")[0]

    def predict(self, records, query=""):
        response = self.post(f"/predict{query}", records)
        assert response.status_code == 200, response.text
        return response.json()

    def label(self, labels):
        response = self.post("/labels", labels)
        assert response.status_code == 202, response.text

    def stop(self):
        self.process.signal(signal.SIGTERM)
        assert self.process.wait() == 0, self.process.output
        assert "Traceback" not in self.process.output


def serve(app, *options, **variables):
    """For an application whose first worker has been started."""
    arguments = ("serve", "--name", app.name, "--port", 0, *options)
    return Server(app.command(*arguments, fault=Environment(variables)))


def start_without_input(app, *options):
    own = ("--name", app.name, "--http", "--metrics-port", 0, "--state-dir", app.state_dir)
    app.workers.append(app.command("run", *own, *options))
    return app.workers[-1]
