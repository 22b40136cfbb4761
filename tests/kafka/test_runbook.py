"""The commands of "Repairing the model" in docs/operations.md, in the order given there."""

import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from string import Template

from tests.kafka.test_audit import lie, live_model, probe, teach
from tests.support.commands import ranlsh
from tests.support.outputs import predictions

RUNBOOK = Path(__file__).parents[2] / "docs/operations.md"


def test_the_runbook_does_what_it_says(narrow_app, tmp_path, monkeypatch):
    app = narrow_app
    worker = app.start("--shared").await_ready()
    teach(app, range(300))
    given = {"BAD_FROM": datetime.now(UTC).isoformat(), "FIELD": "noise"}
    teach(app, range(300, 400), lie)
    given["BAD_UNTIL"] = datetime.now(UTC).isoformat()
    teach(app, range(400, 500))
    given |= {"PARTITION": 0, "OFFSET": predictions(app)[450]["offset"], "ID": 600}
    monkeypatch.chdir(tmp_path)

    versions, said = [], ""
    for line in re.findall("^ranlsh (.*)", RUNBOOK.read_text(), re.MULTILINE):
        if "$ID" in line:
            teach(app, [given["ID"]])
        said += ranlsh(app, *shlex.split(Template(line).substitute(given)))
        if offset := re.search(r"--undo (\d+)", said):
            given["COMMAND_OFFSET"] = offset[1]
        if re.match("forget|checkpoint", line):
            versions.append(live_model(app, tmp_path).version)

    assert versions == [500, 400, 500, 500, 500, 500]
    assert "it matches" in said
    assert live_model(app, tmp_path).settings["max_units"] == 512
    assert probe(app, 702)["prediction"] == "a"
    assert worker.running
