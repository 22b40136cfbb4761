"""A `ranlsh` command in a process of its own, which a test can watch, signal and kill."""

import multiprocessing
import os
import re
import resource
import signal
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from tests.support.launcher import launch
from tests.support.waiting import PATIENCE, wait_for

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([launch.__module__])
_http = build_opener(ProxyHandler({}))


def get(url):
    """The body of an answer, or None for an error status."""
    try:
        with _http.open(url, timeout=PATIENCE) as response:
            return response.read().decode()
    except HTTPError:
        return None


def samples(metrics, name):
    families = text_string_to_metric_families(metrics)
    return [sample for family in families for sample in family.samples if sample.name == name]


class Process:
    def __init__(self, arguments, output, fault=None):
        self._output = output
        output.touch()
        self._process = _forks.Process(
            target=launch, args=(list(map(str, arguments)), output, fault), daemon=True
        )
        self._process.start()

    @property
    def output(self):
        return self._output.read_text()

    @property
    def running(self):
        return self._process.is_alive()

    def signal(self, number):
        os.kill(self._process.pid, number)

    def limit_files(self, size):
        """From now on it cannot write past this many bytes of any file."""
        resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (size, size))

    @contextmanager
    def frozen(self):
        self.signal(signal.SIGSTOP)
        yield
        self.signal(signal.SIGCONT)

    def wait(self):
        self._process.join(PATIENCE)
        assert not self.running, f"the process hangs:\n{self.output}"
        return self._process.exitcode

    def stop(self):
        wait_for(lambda: "metrics are on" in self.output, "the signal handlers")
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.output
        assert "Traceback" not in self.output

    def kill(self):
        self._process.kill()
        self._process.join()

    def error(self):
        """The one line with which the command gives up."""
        assert self.wait() > 0, self.output
        assert "Traceback" not in self.output
        [line] = re.findall("^Error: (.*)", self.output, re.MULTILINE)
        return line

    def await_log(self, pattern):
        def logged():
            running, found = self.running, re.search(pattern, self.output)
            assert found or running, f"the process ended:\n{self.output}"
            return found

        return wait_for(logged, repr(pattern))

    def await_ready(self):
        def ready():
            assert self.running, self.output
            return self.get("/readyz") is not None

        wait_for(ready, "/readyz")
        return self

    def get(self, path):
        return get(self.await_log(r"metrics are on (\S+)/metrics")[1] + path)

    def series(self, name):
        return samples(self.get("/metrics"), name)

    def metric(self, name):
        return sum(sample.value for sample in self.series(name))

    def await_metric(self, name, at_least=1):
        wait_for(lambda: self.metric(name) >= at_least, f"{name} to reach {at_least}")
