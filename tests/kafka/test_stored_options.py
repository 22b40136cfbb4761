"""An application keeps its options in Kafka."""

import json
import re

import pytest

from ranlsh import Model
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.runtime.stored_settings import settings_of
from tests.release import recording
from tests.support.commands import ranlsh
from tests.support.hub import Hub
from tests.support.outputs import await_examples, predictions


def restart(app, *options):
    """With no more than the application's name, and what belongs to this machine."""
    own = ("--metrics-port", 0, "--state-dir", app.state_dir)
    app.workers.append(app.command("run", "--name", app.name, *own, *options))
    return app.workers[-1].await_ready()


def send(app, numbers, **more):
    records = ({"id": n, "x": n % 2, "email": "ann@example.org", **more} for n in numbers)
    app.send((str(each["id"]).encode(), json.dumps(each).encode()) for each in records)


def stored(app):
    return settings_of(Cluster(app.broker), app.name)


def test_what_is_left_out_is_kept_until_it_is_changed_or_cleared(narrow_app):
    app = narrow_app
    labels = ("--labels", app.add_label_topic(1), "--labels-value", "fraud")
    app.run("--ignore", "email", "--top", 2, "--default-label", "ok", "--label-wait", "1s", *labels)
    first = stored(app)

    worker = restart(app)
    send(app, [0])
    [example] = await_examples(app, 1)
    worker.stop()
    assert (example["features"], example["label"]) == ({"x": 0}, "ok")
    assert re.search("keeping the stored .*--ignore email", worker.output)
    assert stored(app) == first

    assert ranlsh(app, "check", "--top", 1, "--json")["samples"].keys() >= {labels[1]}
    assert stored(app) == first

    worker = restart(app, "--top", 1, "--clear", "ignore,labels")
    assert "--top was 2, and is now 1" in worker.output
    assert "--ignore was email, and is now not set" in worker.output
    now = stored(app)
    assert (now.records.top, now.records.ignore, now.labels) == (1, (), ())
    assert now.join.default_label == "ok"


def test_a_newcomer_changes_the_options_of_all_unless_it_cannot_start(app):
    old = app.start().await_ready()
    assert "does not exist" in app.start("--labels", f"{app.name}-missing").error()
    assert stored(app).labels == ()

    app.start("--ignore", "email", "--positive", "yes").await_ready()
    send(app, range(60), label="yes")
    assert all(each["features"].keys() == {"x"} for each in await_examples(app, 60))
    assert all("score" in each for each in predictions(app))
    old.await_log("--ignore was not set, and is now email")
    old.await_ready().stop()


def test_no_secret_is_stored_and_nothing_of_one_machine(narrow_app):
    app = narrow_app
    registry = ("--format", "avro", "--schema-registry", "http://ann:s3cret@127.0.0.1:1")
    app.start(*registry, "-X", "sasl.password=s3cret", "--skip-expired").await_ready().stop()
    [value] = [each.value().decode() for each in app.read(app.state) if each.key() == b"settings"]
    for private in ("s3cret", app.broker, str(app.state_dir), "skip", "metrics"):
        assert private not in value
    assert stored(app).records.schema_registry.url == "http://127.0.0.1:1"


def test_the_options_of_a_former_model_do_not_hold_for_an_imported_one(narrow_app, tmp_path):
    app, model = narrow_app, Model()
    app.run("--model", "paper", "--partitions", 3, "--ignore", "email")
    model.learn([{"x": 0}, {"x": 1}], ["a", "b"])
    model.save(tmp_path / "other.model")
    ranlsh(app, "checkpoint", "import", tmp_path / "other.model", "--force")
    assert "--model was paper, and is now not set" in restart(app).output
    assert stored(app).records.ignore == ("email",)


@pytest.mark.long
def test_an_embedder_stays_at_its_revision_when_its_branch_moves(narrow_app, embedding, tmp_path):
    app, options = narrow_app, ("--embed", "text", "--embedder", "acme/small")
    app.start(*options, fault=Hub(tmp_path, main="1" * 40)).await_ready().stop()
    first = stored(app).records
    assert first.embedder == "acme/small@" + "1" * 40
    app.start(*options, fault=Hub(tmp_path, main="2" * 40)).await_ready().stop()
    assert stored(app).records == first
    moved = app.start(*options[:3], "acme/small@main", fault=Hub(tmp_path, main="2" * 40))
    assert "--embedder" in moved.error()


def test_an_application_of_an_earlier_release_goes_on_as_it_last_ran(narrow_app):
    app = narrow_app
    recording.restore(app, recording.load("v2/shared")["app"], {})
    restart(app)
    settings = stored(app)
    assert settings.records.time_field == "at"
    assert settings.labels == (f"{app.name}-labels0",)
