"""The past of entities on real Kafka: across partitions and workers, and through faults."""

import json
from signal import SIGKILL

import pytest
from confluent_kafka import TopicPartition

from ranlsh_worker.compression import decompress
from tests.support.application import QUICK_TAKEOVER, SAME_MEMBER
from tests.support.check import check
from tests.support.checker import finish, violations
from tests.support.commands import ranlsh
from tests.support.entities import (
    EVENTS,
    counts,
    exported_tables,
    past_now,
    served_pasts,
    with_cards,
)
from tests.support.faults import Aborts, After
from tests.support.offline import write_csv
from tests.support.outputs import await_examples, examples, predictions, settle
from tests.support.process import Process
from tests.support.traffic import send
from tests.support.waiting import wait_for

RECORDS = "ranlsh_entity_records_total"
CARD = "4111-1111-secret"


def payment(number, **more):
    return {"id": number, "card": CARD, "amount": 10 + number % 3} | more


def served(app, record, partition=0):
    """The past that a record is served with."""
    offset = app.ends(app.name)[partition]
    send(app, [record], partition=partition)
    app.drain()
    return served_pasts(app)[app.name, partition, offset]


def labels_now(app):
    """How many the card has, and whether the last is positive."""
    [past] = past_now(exported_tables(app), [{"card": CARD}])
    return counts(past)[1], past.get("card::last")


def test_through_kills_and_aborts_nothing_is_counted_twice_or_lost(app):
    app.traffic = with_cards(app.traffic)
    options = ("--entity", "card", "--labels", app.add_label_topic(2), *QUICK_TAKEOVER)
    with app.under_load(200):
        for step in ("offsets", "commit"):
            assert app.start(*options, fault=After(step, SIGKILL)).wait() == -SIGKILL
        aborting = app.start(*options, fault=Aborts(every=4))
        aborting.await_metric("ranlsh_entity_snapshots_total")
        other = app.start(*options).await_ready()
    settle(app)
    count = len(predictions(app))
    wait_for(lambda: aborting.metric(RECORDS) == other.metric(RECORDS) == count, "equal tables")
    finish(app)
    assert not violations(app)


def test_workers_share_each_past_and_an_ignored_entity_is_stored_only_as_a_hash(app):
    options = ("--entity", "card", "--ignore", "card", "--positive", "bad", "--reasons", 3)
    workers = [app.start(*options, "--max-entities", 5, *QUICK_TAKEOVER) for _ in range(2)]
    wait_for(lambda: all(w.series("ranlsh_restoring") for w in workers), "the rebalance")
    for number in range(6):
        past = served(app, payment(number, label=("bad", "good")[number % 2]), number % 3)
        assert counts(past) == (number, number)
        assert past.get("card::last") == (number % 2 if number else None)
        wait_for(lambda seen=number: all(w.metric(RECORDS) > seen for w in workers), "the log")
    send(app, (payment(number) for number in range(6, 30)), partition=1)
    assert counts(served(app, payment(30), 1)) == (30, 6)

    explained = ranlsh(app, "explain", "--id", 4, "--json")
    assert explained["matches"]
    assert counts(explained["record"]) == (4, 4)
    assert ranlsh(app, "explain", "--id", 20, "--json")["matches"]

    send(app, (payment(number, card=number) for number in range(100, 107)))
    workers[0].await_metric("ranlsh_entity_evictions_total", 3)
    assert workers[0].metric("ranlsh_entities") == workers[0].metric("ranlsh_entity_capacity") == 5
    assert workers[0].metric("ranlsh_entity_freshness_seconds") > 0
    finish(app)
    for topic in app.admin.list_topics().topics:
        for message in app.read(topic) if topic.startswith(f"{app.name}.") else ():
            value = message.value() or b""
            assert CARD.encode() not in (decompress(value) if value[:1] == b"\x28" else value)


def test_forget_takes_labels_out_of_the_past_and_its_undoing_puts_them_back(narrow_app):
    app = narrow_app
    send(app, (payment(number) for number in range(4)))
    send(
        app, ({"id": n, "label": label} for n, label in enumerate(["good", "good", "bad", "good"]))
    )
    app.start("--entity", "card", "--positive", "bad")
    await_examples(app, 4)
    send(app, [{"id": 3, "label": "bad"}])
    await_examples(app, 5)
    assert labels_now(app) == (4, 1)

    correction = examples(app)[-1][0]
    ranlsh(app, "forget", "--offsets", f"{correction}:")
    assert labels_now(app) == (4, 0)
    command = ranlsh(app, "forget", "--label", "good", "--json")["command_offset"]
    assert labels_now(app) == (1, 1)
    assert counts(served(app, payment(4))) == (4, 1)
    ranlsh(app, "forget", "--undo", command)
    assert labels_now(app) == (4, 0)

    ranlsh(app, "forget", "--label", "bad")
    assert labels_now(app) == (3, 0)
    send(app, [{"id": 2, "label": "bad"}])
    await_examples(app, 6)
    assert labels_now(app)[0] == 4
    assert ranlsh(app, "explain", "--id", 4, "--json")["matches"]


def test_a_label_counts_before_it_is_learned_until_its_id_is_forgotten(narrow_app):
    app = narrow_app
    labels = ("--labels", app.add_label_topic(1), "--labels-value", 1, "--default-label", 0)
    app.start("--entity", "card", *labels)
    send(app, [payment(0)])
    send(app, [{"id": 0}], app.label_topics[0])
    app.workers[0].await_ready()
    settle(app)
    assert (labels_now(app), examples(app)) == ((1, 1), [])
    command = ranlsh(app, "forget", "--id", 0, "--json")["command_offset"]
    settle(app)
    assert labels_now(app) == (0, None)
    ranlsh(app, "forget", "--undo", command)
    settle(app)
    assert labels_now(app) == (1, 1)


def test_an_entity_is_added_to_a_running_application_and_a_snapshot_replaces_the_log(narrow_app):
    app, first = narrow_app, 1_700_000_000
    records = [payment(n, shop=f"s{n % 25}", at=first + n) for n in range(60)]
    send(app, records[:50])
    assert "try --entity shop" in check(app, "--time-field", "at")["lines"]["ok"]
    assert "have a 'shop', 25 different" in check(app, "--entity", "shop")["lines"]["ok"]
    app.run("--time-field", "at", *SAME_MEMBER)

    worker = app.start("--entity", "card", *SAME_MEMBER)
    assert counts(served(app, records[50])) == (0, 0)
    send(app, [{"id": 0, "label": "early"}, {"id": 50, "label": "late"}])
    before, after = (each["features"] for each in await_examples(app, 2))
    assert (before["@time"], "card::labels" in before) == (1000 * first, False)
    assert counts(after) == (0, 0)
    send(app, (payment(n, card=n, at=first + 50) for n in range(100, 1100)))
    worker.await_metric("ranlsh_entity_snapshots_total")
    worker.stop()
    manifest = json.loads(list(app.read(f"{app.name}.entities", 3))[-1].value())
    where = TopicPartition(f"{app.name}.entities", EVENTS, manifest["offset"])
    assert app.admin.delete_records([where])[where].result().low_watermark > 0

    app.start("--entity", "card,shop", "--no-learn", *SAME_MEMBER)
    past = served(app, records[51] | {"label": "late"})
    assert (counts(past), counts(past, "shop")) == ((1, 1), (0, 0))
    settle(app)
    past = served(app, records[51] | {"id": "again"})
    assert (counts(past), counts(past, "shop")) == ((2, 2), (1, 1))


def test_a_start_from_evaluate_is_warm_and_an_older_file_takes_no_past_away(narrow_app, tmp_path):
    app, file, first = narrow_app, tmp_path / "model", 1_700_000_000
    rows = [payment(n, at=first + n, label=int(n % 3 == 0)) for n in range(200)]
    options = ("--entity", "card", "--time-field", "at", "--positive", 1)
    arguments = ["evaluate", write_csv(tmp_path / "in.csv", rows), *options, "--save", file]
    assert Process(arguments, tmp_path / "log").wait() == 0
    assert "The workers need --entity card" in ranlsh(app, "checkpoint", "import", file)

    app.start(*options)
    past = served(app, payment(200, at=first + 200, amount=66))
    assert counts(past) == (200, 200)
    assert past["card::amount:ratio"] == pytest.approx(6, abs=0.05)

    assert "past stays" in ranlsh(app, "checkpoint", "import", file)
    assert exported_tables(app).records == 201
    assert ranlsh(app, "checkpoint", "import", file, "--force", "--json")["entities_replaced"]
    wait_for(lambda: app.workers[0].metric(RECORDS) == 200, "the file's tables")
    assert counts(served(app, payment(201, at=first + 201))) == (200, 200)

    file.write_bytes(file.read_bytes()[:-20])
    assert "cut short" in ranlsh(app, "checkpoint", "import", file, fails=True)
