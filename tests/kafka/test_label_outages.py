"""Labels that have stopped, cannot be read or match nothing are not taken for silence."""

import time
from collections import Counter
from itertools import islice

from tests.support.check import check
from tests.support.outputs import await_examples, examples, label_counts, label_events, settle
from tests.support.traffic import send
from tests.support.waiting import wait_for

HOUR = 3600
LONG_AGO = 1_500_000_000
POSITIVES_ONLY = ("--labels-value", 1, "--default-label", 0, "--label-wait", "1s")


def test_default_labels_are_held_back_while_the_labels_have_stopped(narrow_app):
    app, numbers = narrow_app, iter(range(10**6))
    installs = app.add_label_topic(1)
    options = (
        "--labels",
        installs,
        "--labels-value",
        1,
        "--default-label",
        0,
        "--time-field",
        "at",
    )
    worker = app.start(*options, "--label-wait", "1h").await_ready()

    def clicks_at(time, count):
        ids = list(islice(numbers, count))
        send(app, ({"id": n, "at": time, "app": n % 4} for n in ids))
        settle(app)
        return [{"id": n, "at": time + 1} for n in ids if n % 4 == 0]

    ends_soon = time.time() - HOUR + 20
    for _ in range(6):
        send(app, clicks_at(ends_soon - 2 * HOUR, 40), installs)
        settle(app)
    stuck = clicks_at(ends_soon - 20, 200)
    worker.await_log("holds its default labels back, because the labels on .* have stopped")
    worker.await_metric("ranlsh_join_defaults_held")
    assert not any(each["id"] >= 240 for _, each in examples(app))

    send(app, stuck, installs)
    wait_for(lambda: sum(each["id"] >= 240 for _, each in examples(app)) == 200, "the defaults")
    late = Counter({key: count for key, count in label_counts(app).items() if key[0] >= 240})
    assert late == Counter(
        (n, 1, "late") if n % 4 == 0 else (n, 0, "default") for n in range(240, 440)
    )

    clicks_at(ends_soon - 10, 200)
    worker.await_log("(?s)have stopped.*gives default labels again.*have stopped")
    assert app.command("resume", "--name", app.name).wait() == 0
    wait_for(lambda: sum(each["id"] >= 440 for _, each in examples(app)) == 200, "the defaults")


def test_labels_that_cannot_be_read_are_no_silence_and_are_read_again(app):
    installs = app.add_label_topic(4)
    send(app, ({"click": n} for n in range(0, 300, 3)), installs)
    send(app, ({"id": n, "app": n % 3} for n in range(300)))
    options = ("--labels", installs, *POSITIVES_ONLY)
    worker = app.start(*options)
    worker.await_log("(?s)has labels that cannot be read.*no label on .* can be read")
    worker.stop()
    assert not examples(app)
    app.start(*options, "--labels-id-field", "click")
    await_examples(app, 300)
    assert label_counts(app) == Counter(
        (n, 0, "default") if n % 3 else (n, 1, "late") for n in range(300)
    )


def test_labels_without_an_id_or_a_record_are_counted_and_stop_nothing(narrow_app):
    app = narrow_app
    installs = app.add_label_topic(1)
    send(app, [*[{"id": None}] * 2000, {"id": 1}, {"id": "nobody"}], installs)
    options = ("--labels", installs, *POSITIVES_ONLY)
    worker = app.start(*options).await_ready()
    settle(app)
    send(app, ({"id": n, "app": n} for n in range(3)))
    await_examples(app, 3)
    wait_for(lambda: "unmatched" in label_events(worker), "the label to be given up")
    assert label_events(worker) == {"no_id": 2000, "early": 1, "unmatched": 1}
    assert label_counts(app) == Counter([(0, 0, "default"), (1, 1, "late"), (2, 0, "default")])
    assert not list(app.read(app.rejected))


def test_a_backlog_whose_last_labels_are_still_to_come_is_no_outage(narrow_app):
    """A label takes 1,000 s, so the records of the last 1,000 s have none yet."""
    app = narrow_app
    installs = app.add_label_topic(1)
    options = "--labels", installs, *POSITIVES_ONLY[:4], "--time-field", "at"
    send(app, ({"id": n, "at": LONG_AGO + n + 1000} for n in range(0, 1000, 4)), installs)
    worker = app.start(*options, "--label-wait", "1200s").await_ready()
    settle(app)
    send(app, ({"id": n, "at": LONG_AGO + n, "app": n % 4} for n in range(2000)))
    await_examples(app, 2000)
    assert "have stopped" not in worker.output


def test_labels_whose_ids_are_written_otherwise_are_told_of_without_a_default(narrow_app):
    app = narrow_app
    verdicts = app.add_label_topic(1)
    send(app, ({"id": f"{n:06}", "app": n % 3} for n in range(50)))
    send(app, ({"id": n, "label": n % 2} for n in range(50)), verdicts)
    worker = app.start("--labels", verdicts, "--label-wait", "1s")
    worker.await_log("most labels on .* find no record with their id")
    assert "Are '49' and '000049' ids" in check(app, "--labels", verdicts)["lines"]["warning"]
