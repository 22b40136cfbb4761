"""Running the release's own workers beside today's."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.process import Process
from tests.support.waiting import PATIENCE

COMMIT = "d0f8ff2"
_HERE = Path(__file__).parent


class NotInHistory(Exception):
    """As in a shallow clone, or a copy without git."""


class Release:
    def __init__(self, command, path=""):
        self._command = command
        self._environment = os.environ | {"PYTHONPATH": str(path)}

    @classmethod
    def from_git(cls, folder):
        """Unpacked files keep their commit's time, so kernels cached in `folder` stay valid."""
        archive = folder / "release.tar"
        command = ["git", "archive", "--output", archive, COMMIT, "ranlsh", "worker"]
        try:
            subprocess.run(command, cwd=_HERE.parents[1], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            raise NotInHistory(f"git lacks the release {COMMIT}: git fetch --unshallow") from None
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
        release = cls([sys.executable, shutil.copy(_HERE / "released_main.py", folder)], folder)
        release._compile(folder / "worker/data/pendigits.csv.gz")
        return release

    def start(self, app, *options, freeze_before=""):
        """As `app.start`. With `freeze_before`, SIGUSR1 has the worker stop ahead of that call."""
        defaults = ("--input", app.name, "--metrics-port", 0, *app.connection)
        environment = self._environment | {"FREEZE_BEFORE": freeze_before}
        worker = _Subprocess([*self._command, "run", *defaults, *options], environment)
        app.workers.append(worker)
        app.processes.append(worker)
        return worker

    def _compile(self, digits):
        command = [*self._command, "evaluate", digits]
        subprocess.run(command, env=self._environment, check=True, stdout=subprocess.DEVNULL)


class _Subprocess(Process):
    """A new interpreter: a fork would have today's modules in it."""

    def __init__(self, command, environment):
        self._log = tempfile.NamedTemporaryFile("ab")  # noqa: SIM115
        self._child = subprocess.Popen(
            list(map(str, command)), env=environment, stdout=self._log, stderr=self._log
        )

    @property
    def output(self):
        return Path(self._log.name).read_text()

    @property
    def running(self):
        return self._child.poll() is None

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self):
        return self._child.wait(PATIENCE)

    def kill(self):
        self._child.kill()
        self._child.wait()
