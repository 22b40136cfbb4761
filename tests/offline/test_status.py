"""`ranlsh status`: the workers' reports, and what is made of them."""

from contextlib import closing

import numpy as np
import pytest
from confluent_kafka import KafkaException
from sklearn.metrics import average_precision_score

from ranlsh_worker.cli.commands.status import in_lines
from ranlsh_worker.join.output import JoinOutput
from ranlsh_worker.join.pending import PendingRecords
from ranlsh_worker.kafka.client.embedded import embedded_cluster
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.monitoring.status import figures
from ranlsh_worker.monitoring.status.period import Period, total
from ranlsh_worker.monitoring.status.reports import KEPT, PeriodReport, expired, report_board
from ranlsh_worker.monitoring.status.summary import StatusReader
from ranlsh_worker.serving.checks import Checks, stated_numbers, to_bytes
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings
from tests.support.embedded import EmbeddedApplication
from tests.support.offline import payments


@pytest.fixture
def orders(tmp_path):
    with EmbeddedApplication(tmp_path) as application:
        yield application


def checks_of(truths, served, scores=None, weights=None):
    stated = stated_numbers(range(len(truths)), np.ones(len(truths)), scores)
    return Checks(list(truths), list(served), stated, weights)


def period_of(*outcomes, positive=None):
    metrics = Metrics(positive)
    for outcome in outcomes:
        metrics.count(outcome)
    return metrics.take_period()


def messages(status):
    return " ".join(problem["message"] for problem in status["problems"])


def test_average_precision_is_that_of_scikit_learn_with_weights_and_over_periods():
    random = np.random.default_rng(0)
    scores = 1 / (1 + np.exp(4 - 2 * random.normal(size=20_000)))
    is_fraud = random.random(len(scores)) < scores
    weights = np.where(is_fraud, 1.0, 10.0)
    truths, served = np.where(is_fraud, "fraud", "fine"), np.where(scores > 0.5, "fraud", "fine")
    parts = [
        checks_of(truths[rows].tolist(), served[rows].tolist(), scores[rows], weights[rows])
        for rows in np.array_split(np.arange(len(scores)), 7)
    ]
    whole = total(period_of(Outcome(checks=part), positive="fraud") for part in parts)
    quality = figures.quality(whole, "fraud")
    expected = average_precision_score(is_fraud, scores, sample_weight=weights)
    assert quality["value"] == pytest.approx(expected, abs=0.01)
    assert quality["baseline"] == pytest.approx(np.average(is_fraud, weights=weights))
    flagged = scores > 0.5
    precision = np.average(is_fraud[flagged], weights=weights[flagged])
    assert quality["precision"] == pytest.approx(precision)
    assert quality["recall"] == pytest.approx(flagged[is_fraud].mean())


def test_default_labels_that_are_sampled_out_still_count_and_the_kept_ones_count_once():
    rows, nothing = range(100), [b"{}"] * 100
    stated = to_bytes(stated_numbers(rows, np.ones(100), None))
    classes = ["fraud"] * 10 + ["fine"] * 90
    records = PendingRecords(
        *(0, "json", [None] * 100, [0] * 100, nothing, nothing, nothing),
        *(classes, stated, [None] * 100, [0] * 100),
    )
    output, metrics = JoinOutput(RecordSettings()), Metrics()
    output.add(records, rows, b'"fine"', "default", weights=[1] * 10 + [30] * 3 + [0] * 87)
    joined = output.take(0)
    metrics.count(joined.outcome)
    assert len(joined.examples) == 13
    assert figures.quality(metrics.take_period(), None)["value"] == 0.9
    counted = metrics.registry.get_sample_value
    assert counted("ranlsh_scored_predictions_total", {"result": "correct"}) == 90


def test_records_served_before_the_model_was_ready_are_not_counted_as_wrong():
    quality = figures.quality(period_of(Outcome(checks=checks_of("ab", [None, None]))), None)
    assert (quality["value"], quality["scored"], quality["unscored"]) == (None, 0, 2)


def test_a_correction_takes_the_former_label_back():
    first = Outcome(checks=checks_of("aab", "abb"))
    correction = Outcome(checks=checks_of("b", "b"), retracted=checks_of("a", "b"))
    period = total([period_of(first), period_of(correction)])
    quality = figures.quality(period, None)
    assert (quality["value"], quality["scored"], quality["commonest_class"]) == (1, 3, "b")
    assert figures.confusion(period)["mistakes"] == []


def test_a_period_stays_small_with_any_number_of_classes_and_keeps_its_accuracy():
    names = [f"{n:0200}"[::-1] for n in range(3000)]
    period = period_of(Outcome(checks=checks_of(names * 2, names + names[1:] + names[:1])))
    period.trim()
    assert sum(map(len, period.confusion.values())) <= 400
    assert figures.quality(period, None)["value"] == 0.5


def test_a_month_of_reports_leaves_a_bounded_number_of_keys():
    reports = {}
    for seconds in KEPT:
        for start in range(0, 30 * 86_400, seconds * (1 if seconds > 5 else 7)):
            report = PeriodReport(start, seconds, Period())
            reports[report.slot] = report
    assert len(reports) <= sum(kept // seconds + 1 for seconds, kept in KEPT.items())
    assert set(expired(reports, 38 * 86_400)) == set(reports)


@pytest.mark.slow
def test_status_follows_an_application_from_before_its_start_to_after_its_stop(orders):
    assert messages(orders.status()) == "No worker has reported yet."

    orders.start(weight_field="w")
    empty = orders.status(lambda status: status["state"] == "ok")
    assert (empty["workers"], empty["quality"]["value"]) == (1, None)
    assert "not known yet" in "\n".join(in_lines(empty))

    rows = [row | {"w": 3 if row["label"] == "fraud" else 1} for row in payments(1500)]
    for start in range(0, 1500, 500):
        orders.send(rows[start : start + 500])
        orders.run_until(lambda sent=start + 500: orders.counted("records") == sent)
    status = orders.status(lambda status: status["recent"]["labels"] == 1500)
    quality = status["quality"]
    assert quality["scored"] + quality["unscored"] == 1500
    fine = sum(row["label"] == "fine" for row in rows) / sum(row["w"] for row in rows)
    assert quality["baseline"] == pytest.approx(fine, abs=0.05)
    assert quality["baseline"] < quality["value"]
    assert 0 < status["chunk_seconds"]["p50"] <= status["chunk_seconds"]["p99"]
    assert "for always 'fine'" in "\n".join(in_lines(status))

    orders.stop()
    stopped = orders.status(lambda status: not status["workers"])
    assert (stopped["state"], stopped["quality"]["value"]) == ("error", quality["value"])
    assert "No worker is running" in messages(stopped)


@pytest.mark.slow
def test_labels_that_match_nothing_and_junk_are_named_with_the_next_step(orders):
    orders.start(join={"topics": ("verdicts",), "wait": 1000})
    orders.send({"id": n, "amount": n} for n in range(100))
    orders.send(["junk"] * 30)
    orders.send(({"id": f"order-{n}", "label": "fine"} for n in range(40)), "verdicts")
    orders.send(["junk"] * 5, "verdicts")
    status = orders.status(
        lambda s: (s["recent"]["unmatched"], s["recent"]["unreadable"]) == (40, 5)
    )
    assert "5 labels could not be read" in messages(status)
    assert status["state"] == "warning"
    assert "40 matched no record" in messages(status)
    assert "30 records were rejected" in messages(status)
    assert all(problem["next_step"] for problem in status["problems"])


@pytest.mark.slow
def test_an_idle_worker_reports_once_a_minute_and_a_silent_one_counts_as_gone(orders):
    def written():
        log = Log(orders.settings.state, 0)
        return held_offsets(orders.cluster, "reader", [log])[log].stop

    orders.start()
    orders.status(lambda status: status["state"] == "ok" and orders.clock.ahead >= 20)
    before = written()
    for _ in range(120):
        orders.clock.ahead += 5
        orders.worker.step()
    orders.status(lambda status: status["workers"] == 1)
    assert 1 <= written() - before <= 24  # a busy one would have reported 120 times
    with closing(report_board(orders.cluster, orders.name)) as board:
        assert len(board.read()) == 1

    worker, orders.worker = orders.worker, None
    orders.clock.ahead += 90
    assert orders.status()["workers"] == 0
    worker.stop()


def test_a_reader_gives_up_when_the_broker_has_gone():
    with embedded_cluster() as cluster:
        reader = StatusReader(cluster, "orders", seconds=2)
        cluster.producer().list_topics("orders.state", 30)
    with closing(reader), pytest.raises(KafkaException):
        reader.read()
