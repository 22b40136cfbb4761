"""A broker can lose some markers of a commit (KAFKA-20734). The next owner completes it."""

from signal import SIGKILL

import pytest

from tests.support.application import SAME_MEMBER
from tests.support.checker import assert_exactly_once, finish, violations
from tests.support.faults import After
from tests.support.lost_markers import DroppedMarkers, LostMarkers
from tests.support.outputs import published
from tests.support.traffic import is_late_label
from tests.support.waiting import wait_for

EVERYWHERE = ("predictions", "pending", "examples")


def tear(app, fault):
    """On a backlog, records and their examples would be committed in turn, and never together."""
    worker = app.start(*SAME_MEMBER, fault=fault).await_ready()
    with app.under_load(200):
        assert worker.wait() == -SIGKILL


@pytest.mark.parametrize(
    "lost",
    [
        ("predictions", "examples"),
        ("state", "offsets", "pending"),
        pytest.param(("state", *EVERYWHERE, "rejected"), marks=pytest.mark.slow),
    ],
    ids="+".join,
)
def test_any_part_of_a_commit_is_lost(app, lost):
    tear(app, LostMarkers(lost, among=EVERYWHERE))
    app.start(*SAME_MEMBER)
    assert_exactly_once(app)


@pytest.mark.slow
def test_labels_on_their_way_to_a_join_are_lost(app):
    labels = ("--labels", app.add_label_topic(1))
    app.send(1000)
    app.run(*labels)
    app.traffic = (each for each in app.traffic if is_late_label(each[1]))
    with app.under_load(100):
        fault = LostMarkers(("pending",), among=("pending",))
        assert app.start(*SAME_MEMBER, *labels, fault=fault).wait() == -SIGKILL
    app.start(*SAME_MEMBER, *labels).await_log("pending partition .; writing them again")
    assert_exactly_once(app)


@pytest.mark.long
def test_the_worker_that_completes_it_dies_too(inline_app):
    app = inline_app
    tear(app, LostMarkers(("state", "offsets", "predictions")))
    for step in ("prediction", "offsets", "commit"):
        assert app.start(*SAME_MEMBER, fault=After(step, SIGKILL, predictions=1)).wait() == -SIGKILL
    app.start(*SAME_MEMBER).await_ready()
    assert_exactly_once(app)


@pytest.mark.parametrize(
    ("ending", "commits", "dies"),
    [
        ("predictions", 3, True),
        ("examples", 2, False),
        pytest.param("predictions", 1, False, marks=pytest.mark.slow),
        pytest.param("state", 2, True, marks=pytest.mark.slow),
    ],
)
def test_a_log_drops_the_markers_of_commits_in_a_row_and_the_next_is_aborted(
    inline_app, ending, commits, dies
):
    app, fault = inline_app, DroppedMarkers(ending, commits, dies)
    with app.under_load(200):
        worker = app.start(*SAME_MEMBER, "--checkpoint-interval", 0, fault=fault)
        worker.await_log("fault struck")
        if dies:
            worker.wait()
            worker = app.start(*SAME_MEMBER)
        app.drain()
    assert_exactly_once(app)
    assert worker.output.count("writing them again") == commits * (ending != "state")


@pytest.mark.long
def test_lost_commits_whose_heads_are_compacted_away_halt_the_partition(inline_app):
    app = inline_app
    tear(app, DroppedMarkers("predictions"))
    app.configure(app.state, "min.cleanable.dirty.ratio", 0.01)
    app.configure(app.state, "segment.ms", 1)

    def is_compacted():
        app.producer.produce(app.state, b"over", "roll")  # compaction spares the last segment
        app.producer.flush()
        return [message.key() for message in app.read(app.state)].count(b"0/head") == 1

    wait_for(is_compacted, "compaction")
    worker = app.start(*SAME_MEMBER)
    worker.await_log("halted.*no longer known what they held.*--skip-expired")


def test_what_cannot_be_told_from_anothers_records_halts_the_partition(inline_app):
    app = inline_app
    tear(app, LostMarkers(("predictions",), mixed=True))
    app.send(100)
    before, worker = published(app), app.start(*SAME_MEMBER)
    worker.await_metric("ranlsh_halted")
    worker.stop()
    assert published(app) == before
    count = int(worker.await_log(r"lost the commit of (\d+) records.*--skip-expired")[1])
    app.start(*SAME_MEMBER, "--skip-expired")
    finish(app)
    assert violations(app) == {"lost outputs": count, "different examples": count}
