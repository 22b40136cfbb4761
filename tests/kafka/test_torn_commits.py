"""A broker can lose some markers of a commit (KAFKA-20734). The next owner completes it."""

from signal import SIGKILL

import pytest

from tests.support import shared
from tests.support.checker import assert_exactly_once, finish, violations
from tests.support.faults import After, LostMarkers
from tests.support.outputs import published

SAME_MEMBER = ("-X", "group.instance.id=one")
EVERYWHERE = ("predictions", "pending", "examples")


def tear(app, fault, *options):
    with app.under_load(4000):
        assert app.start(*SAME_MEMBER, *options, fault=fault).wait() == -SIGKILL


@pytest.mark.parametrize(
    "lost",
    [
        ("predictions",),
        ("state", "offsets", "rejected"),
        pytest.param(("state", "predictions", "rejected"), marks=pytest.mark.slow),
    ],
    ids="+".join,
)
def test_any_part_of_a_commit_is_lost(app, lost):
    tear(app, LostMarkers(lost))
    app.start(*SAME_MEMBER)
    assert_exactly_once(app)


@pytest.mark.parametrize(
    "lost",
    [("state", "pending"), pytest.param(("predictions", "examples"), marks=pytest.mark.slow)],
    ids="+".join,
)
def test_any_part_of_a_shared_models_commit_is_lost(app, lost):
    tear(app, LostMarkers(lost, among=EVERYWHERE), "--shared")
    app.start(*SAME_MEMBER, "--shared").await_log("writing them again")
    shared.settle(app)
    assert not shared.violations(app)


@pytest.mark.slow
def test_labels_on_their_way_to_a_learner_are_lost(app, narrow_app):
    learner, following = narrow_app, ("--follow", narrow_app.name)
    learner.start()
    tear(app, LostMarkers((learner.name,), among=(learner.name,)), *following)
    assert "writing them again" in app.run(*SAME_MEMBER, *following).output
    labels = sum(b'"label": "' in (each.value() or b"") for each in app.read(app.name))
    keys = [each.key() for each in learner.read(learner.name)]
    assert len(keys) == len(set(keys)) == labels


@pytest.mark.slow
def test_the_worker_that_completes_it_dies_too(narrow_app):
    app = narrow_app
    tear(app, LostMarkers(("state", "offsets", "predictions")))
    for step in ("prediction", "offsets", "commit"):
        assert app.start(*SAME_MEMBER, fault=After(step, SIGKILL, predictions=1)).wait() == -SIGKILL
    app.start(*SAME_MEMBER).await_ready()
    assert_exactly_once(app)


def test_what_cannot_be_told_from_anothers_records_halts_the_partition(narrow_app):
    app = narrow_app
    tear(app, LostMarkers(("predictions",), mixed=True))
    app.send(100)
    before, worker = published(app), app.start(*SAME_MEMBER)
    worker.await_metric("ranlsh_halted")
    worker.stop()
    assert published(app) == before
    count = int(worker.await_log(r"lost the commit of (\d+) records.*--skip-expired")[1])
    app.start(*SAME_MEMBER, "--skip-expired")
    finish(app)
    assert violations(app) == {"lost": count}
