"""What an operator does about wrong labels, on a plain application with 12 partitions."""

import shlex

from tests.support.checker import exported_model, violations
from tests.support.commands import ranlsh
from tests.support.teaching import labelled_examples, learned_from, lie, probe, teach_inline

BAD = range(1000, 2000)


def test_a_bad_stretch_is_told_found_and_forgotten(new_app, broker, tmp_path):
    app = new_app(broker, partitions=12)
    worker = app.start().await_ready()
    teach_inline(app, range(BAD.start), step=200)
    assert not ranlsh(app, "history", "--json")["contradictions"]
    assert worker.metric("ranlsh_contradictions_total") == 0
    teach_inline(app, BAD, lie, step=200)
    worker.await_log("labels began to contradict the model .* --dry-run")
    worker.await_metric("ranlsh_contradictions_total")
    teach_inline(app, range(BAD.stop, 2600), step=200)

    [stretch] = ranlsh(app, "history", "--json")["contradictions"]
    assert stretch["settled"]
    assert stretch["command"] in ranlsh(app, "history")
    *_, option, offsets, dry_run = shlex.split(stretch["command"])
    assert "Nothing was changed" in ranlsh(app, "forget", option, offsets, dry_run)
    span = range(*map(int, offsets.split(":")))
    marked = {each["id"] for offset, each in labelled_examples(app) if offset in span}
    assert len(marked ^ set(BAD)) < 20

    said = ranlsh(app, "forget", option, offsets, "--json")
    assert (said["examples"], said["workers"]) == (len(marked), 1)
    assert exported_model(app).to_bytes() == learned_from(labelled_examples(app, but=marked))
    assert "That stretch is forgotten" in ranlsh(app, "history")
    teach_inline(app, range(2600, 2700))
    assert not violations(app)

    assert "it matches" in ranlsh(app, "explain", "--id", 1500)
    candidate = tmp_path / "candidate"
    ranlsh(app, "backtest", "--max-units", 512, "--save", candidate)
    ranlsh(app, "checkpoint", "import", candidate)
    assert exported_model(app).settings["max_units"] == 512
    served = probe(app, 3)
    assert (served["prediction"], served["model_version"]) == ("a", 2700 - len(marked))
    assert worker.running
