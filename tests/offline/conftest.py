import json
import logging

import pytest

from ranlsh_worker.cli import main
from ranlsh_worker.serde.formats.schema_readers import _registered
from tests.support.offline import pendigits, write_csv
from tests.support.registry import running_registry


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `ranlsh` in this process, and returns its exit status, output and error output."""
    monkeypatch.setattr(logging.root, "handlers", [])

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["ranlsh", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code or 0, *capsys.readouterr())

    yield run
    logging.getLogger("ranlsh_worker").setLevel(logging.NOTSET)


@pytest.fixture
def evaluate(cli):
    """The report of `evaluate --json`, without the one figure that varies."""

    def run(*arguments):
        status, output, errors = cli("evaluate", *arguments, "--json")
        assert status == 0, errors
        report = json.loads(output)
        assert report.pop("model_seconds") > 0
        return report

    return run


@pytest.fixture
def evaluated(tmp_path, evaluate):
    """The report and the predictions for some rows."""

    def run(rows, *options):
        out = tmp_path / "out.jsonl"
        report = evaluate(write_csv(tmp_path / "in.csv", rows), "--predictions", out, *options)
        return report, [json.loads(line) for line in out.read_text().splitlines()]

    return run


@pytest.fixture
def refusal(cli):
    """The one line with which a command fails."""

    def run(*arguments):
        status, output, errors = cli(*arguments)
        assert status != 0
        assert output == ""
        (line,) = errors.splitlines()
        return line

    return run


@pytest.fixture
def digits(tmp_path):
    return write_csv(tmp_path / "digits.csv", pendigits(600))


@pytest.fixture
def registry():
    with running_registry() as server:
        yield server
    _registered.cache_clear()  # the next one may get the same port
