"""Which labels are asked for, and what is made of the answers."""

import json
from statistics import fmean

import pytest

from ranlsh import Model
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.offline.log import with_late_labels
from tests.support.offline import answers, feed, pendigits, scored, worker, write_csv


def asking(share, learned=0, **settings):
    partition = worker(ask=share, **settings)
    feed(partition, pendigits(learned))
    return partition


def unlabelled(start, stop):
    return [row | {"id": n, "label": None} for n, row in enumerate(pendigits(stop))][start:]


def margin(output):
    first, second, *_ = (*output["probabilities"].values(), 0)
    return first - second


@pytest.mark.parametrize("learned", [0, 600])
@pytest.mark.parametrize("share", [0.02, 0.3, 1])
def test_the_share_is_kept_and_a_fifth_of_it_is_random(share, learned):
    outputs = answers(feed(asking(share, learned), unlabelled(1000, 6000)))
    asked = [each for each in outputs if each["ask"]]
    assert len(asked) == pytest.approx(5000 * share, abs=10)
    assert fmean(each["random"] for each in asked) == pytest.approx(
        0.2, abs=3 * (0.16 / len(asked)) ** 0.5
    )
    assert not any(each["random"] for each in outputs if not each["ask"])


def test_the_doubtful_records_are_asked_for_and_labelled_ones_never():
    partition = asking(0.05, 600)
    outputs = answers(feed(partition, unlabelled(1000, 4000)))[500:]
    doubtful = [margin(each) for each in outputs if each["ask"] and not each["random"]]
    assert max(doubtful) <= sorted(map(margin, outputs))[len(outputs) // 8]
    assert not any(each["ask"] for each in answers(feed(partition, pendigits(500))))


def test_a_request_is_the_prediction_with_the_fields_in_use():
    rows = [{"id": n, "x": n % 7, "email": "a@example.com"} for n in range(100)]
    outcome = feed(asking(0.2, ignore=("email",)), rows)
    asked = [each for each in answers(outcome) if each["ask"]]
    assert list(outcome.requests.rows) == [each["offset"] for each in asked] != []
    assert list(map(json.loads, outcome.requests.values)) == [
        each | {"features": {"x": each["id"] % 7}} for each in asked
    ]


@pytest.mark.parametrize("whole", [False, True], ids=["bare label", "the request sent back"])
def test_live_figures_come_from_the_random_requests_alone(whole):
    partition, metrics, rows = asking(0.2, 300), Metrics(), pendigits(1500)
    outcome = feed(partition, unlabelled(300, 1500))
    metrics.count(outcome)
    requests = list(map(json.loads, outcome.requests.values))
    replies = [
        (each if whole else {"id": each["id"]}) | {"label": rows[each["id"]]["label"]}
        for each in requests
    ]
    metrics.count(feed(partition, replies))
    hits = [each["prediction"] == rows[each["id"]]["label"] for each in requests if each["random"]]
    sample = metrics.registry.get_sample_value
    assert sample("ranlsh_scored_predictions_total", {"result": "correct"}) == sum(hits)
    assert sample("ranlsh_scored_predictions_total", {"result": "wrong"}) == hits.count(False)
    assert sample("ranlsh_label_requests_total", {"why": "random"}) == len(hits)
    assert sample("ranlsh_labelled_records_total") == len(requests)
    assert partition.model.version == 300 + len(replies)


@pytest.mark.parametrize("only_asked", [False, True])
def test_chunks_change_no_request_and_no_model(only_asked):
    log = list(with_late_labels(pendigits(500), 9, "id", "label"))

    def run(size):
        partition, outputs = asking(0.2, only_asked=only_asked), []
        for at in range(0, len(log), size):
            outcome = feed(partition, log[at : at + size], start=at)
            outputs.append((outcome.predictions.values, outcome.requests.values, scored(outcome)))
        columns = [
            [each for part in column for each in part] for column in zip(*outputs, strict=True)
        ]
        return columns, partition.model.to_bytes()

    assert run(7) == run(61) == run(len(log))


@pytest.mark.parametrize("delay", [0, 50])
def test_evaluate_learns_only_what_it_asked_for_and_scores_every_row(evaluated, tmp_path, delay):
    rows, saved = pendigits(1200), tmp_path / "model"
    report, outputs = evaluated(rows, "--ask", 0.1, "--label-delay", delay, "--save", saved)
    pairs = [(each, row) for each, row in zip(outputs, rows, strict=True) if each["probabilities"]]
    hits = [each["prediction"] == row["label"] for each, row in pairs]
    asked = [each["ask"] for each in outputs]
    assert Model.load(saved).version == sum(asked)
    assert outputs[-1]["model_version"] == sum(asked[: -1 - delay])
    random = [hit for hit, (each, _) in zip(hits, pairs, strict=True) if each["random"]]
    figures = [report[name] for name in ("accuracy", "asked", "random_accuracy")]
    assert figures == pytest.approx([fmean(hits), fmean(asked), fmean(random)])


def test_so_it_does_with_a_file_of_labels(evaluated, tmp_path):
    rows, saved = [row | {"id": n} for n, row in enumerate(pendigits(1200))], tmp_path / "model"
    labels = [{"id": row["id"], "label": row.pop("label")} for row in rows]
    options = ("--labels", write_csv(tmp_path / "labels.csv", labels), "--ask", 0.1)
    report, outputs = evaluated(rows, *options, "--save", saved)
    pairs = zip(outputs, labels, strict=True)
    hits = [each["prediction"] == row["label"] for each, row in pairs if each["probabilities"]]
    assert Model.load(saved).version == sum(each["ask"] for each in outputs)
    assert report["accuracy"] == pytest.approx(fmean(hits))
    assert report["asked"] == pytest.approx(0.1, abs=0.02)


def test_asking_beats_as_many_labels_at_random(evaluated):
    rows = pendigits(4000)
    _, asked = evaluated(rows, "--ask", 0.05, "--label-delay", 10)
    labels = [None if n % 20 else row["label"] for n, row in enumerate(rows)]
    _, plain = evaluated([row | {"label": label} for row, label in zip(rows, labels, strict=True)])

    def accuracy(outputs):
        pairs = list(zip(outputs, rows, strict=True))[2000:]
        return fmean(each["prediction"] == row["label"] for each, row in pairs)

    assert 1 - accuracy(asked) < 0.8 * (1 - accuracy(plain))
