"""--entity and --time-field, through `ranlsh evaluate` and a worker without a broker."""

import json
import math
import random
from datetime import UTC, datetime

import pytest

from ranlsh import Entities, Model
from ranlsh_worker.join.join import Join
from ranlsh_worker.join.sampling import Sampler
from ranlsh_worker.offline import file_join
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.features import plain
from ranlsh_worker.serde.input.records import RecordReader
from tests.support.offline import answers, feed, reasons, worker, write_csv
from tests.support.records import chunk_of, settings_for

START, HOUR = 1_700_000_000, 3600
BY_CARD = ("--entity", "card", "--time-field", "at", "--positive", 1)


def spending(count, seed=0):
    """Fraud is an amount that is large for its card, and for no other."""
    rng = random.Random(seed)
    for number in range(count):
        card, is_fraud = rng.randrange(60), rng.random() < 0.06
        amount = 1.15**card * rng.uniform(0.8, 1.2) * (6 if is_fraud else 1)
        fields = {"id": number, "at": START + 60 * number, "card": f"c{card}"}
        yield fields | {"amount": round(amount, 2), "label": int(is_fraud)}


def pasts(running, records):
    """The features that each record is served with."""
    seen, answer = [], running.server.answer

    def noting(passage, *rest):
        found = answer(passage, *rest)
        seen.extend(map(plain_fields, passage.records.features))
        return found

    running.server.answer = noting
    assert not reasons(feed(running, records))
    running.server.answer = answer
    return seen


def plain_fields(features):
    return {name: value for name, value in plain(features).items() if value is not None}


def labels_known(past):
    return round(math.expm1(past["card::labels"]))


def test_a_record_is_judged_by_its_entitys_past_and_the_reason_reads_like_a_persons(evaluated):
    rows, hidden = list(spending(2500)), ("--ignore", "card")
    alone, _ = evaluated(rows, *BY_CARD[2:], *hidden)
    report, served = evaluated(rows, *BY_CARD, *hidden, "--reasons", 3)
    assert alone["average_precision"] < 0.35
    assert report["average_precision"] > 0.75
    caught = [each for each in served[-1000:] if each["prediction"] == 1]
    texts = [" ".join(str(reason["text"]) for reason in each["reasons"]) for each in caught]
    assert len(texts) > 30
    assert sum("this card's usual" in text for text in texts) > 0.9 * len(texts)


@pytest.mark.parametrize("way", ["inline", "late", "before", "file", "default"])
def test_random_labels_cannot_be_told_however_they_come(evaluate, tmp_path, way):
    """Three records share each time, and a label is dated at its record's."""
    rng, options = random.Random(1), list(BY_CARD)
    rows = [
        row | {"at": START + row["id"] // 3, "label": rng.randrange(2)} for row in spending(1500)
    ]
    labels = [{name: row[name] for name in ("id", "at", "label")} for row in rows]
    if way in ("file", "default", "before"):
        rows = [{name: row[name] for name in row if name != "label"} for row in rows]
    if way == "default":
        labels = [each for each in labels if each["label"]]
        options += ["--default-label", 0, "--label-wait", "20s"]
    if way in ("file", "default"):
        options += ["--labels", write_csv(tmp_path / "labels.csv", labels)]
    if way == "before":
        rows = [each for pair in zip(labels, rows, strict=True) for each in pair][:1000]
    file = tmp_path / "in.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))
    report = evaluate(file, *options, *["--label-delay", 1] * (way == "late"))
    assert report["roc_auc"] == pytest.approx(0.5, abs=0.08)


def test_a_label_is_in_the_past_of_the_next_record_once_and_a_correction_replaces_it():
    running, visit = worker(entity=("card",), positive="bad"), {"card": 7, "amount": 1}
    bad, good = ({"id": 1, "label": label} for label in ("bad", "good"))
    records = [visit | {"id": 1}, visit | {"id": 2}, bad, bad, visit | {"id": 3}]
    seen = pasts(running, [*records, good, visit | {"id": 4}])
    assert list(map(labels_known, seen)) == [0, 0, 1, 1]
    assert [each.get("card::last") for each in seen] == [None, None, 1, 0]


def test_a_record_that_comes_again_counts_once_and_does_not_see_its_own_label():
    running = worker(entity=("card",), positive="bad")
    one, other = ({"id": n, "card": 7, "amount": n, "label": "bad"} for n in (1, 2))
    seen = pasts(running, [one, other, one, {"card": 7, "amount": 3}])
    assert list(map(labels_known, seen)) == [0, 1, 1, 2]
    assert running.tables.records == 3


def test_a_label_counts_when_it_comes_and_a_default_when_the_wait_ends():
    join = {"default_label": "good", "wait": 1000 * HOUR}
    running = worker(entity=("card",), positive="bad", time_field="at", join=join)

    def at(seconds, *records):
        others = [{"card": "other", "amount": 1}] * 4
        return pasts(running, [each | {"at": START + seconds} for each in (*records, *others)])[0]

    visit = {"card": "a", "amount": 1}
    at(0, visit | {"id": 1}, visit | {"id": 2})
    at(10, {"id": 1, "label": "bad"})
    early = at(20, visit)
    assert (labels_known(early), early["card::last"], running.model.version) == (1, 1, 0)
    at(HOUR + 5)
    assert labels_known(at(HOUR + 6, visit)) == 2


def test_a_default_label_that_is_sampled_out_is_an_outcome_all_the_same(monkeypatch):
    monkeypatch.setattr(file_join, "Join", lambda *given: Join(*given[:-1], Sampler(10_000)))
    running = worker(entity=("card",), time_field="at", join={"default_label": 0, "wait": 1000})
    feed(running, [{"id": n, "at": START, "card": "a"} for n in range(300)])
    later = [{"at": START + 2, "card": "a"}] * 4
    assert feed(running, later).label_events["sampled_out"] > 200
    assert labels_known(pasts(running, later)[0]) == 300


def test_a_model_that_misses_its_entity_says_so(caplog):
    learned = worker(entity=("card",), ignore=("at",))
    feed(learned, list(spending(300)))
    assert "--entity" not in caplog.text
    feed(worker(model=learned.model), list(spending(5)))
    assert "no longer given. Add --entity card" in caplog.text


def test_a_null_entity_has_no_past_and_zero_and_false_are_entities():
    cards = [None, 0, False, None, 0, False]
    seen = pasts(worker(entity=("card",)), [{"card": card, "amount": 1} for card in cards])
    counts = [each.get("card::count_30d") for each in seen]
    assert counts == pytest.approx([None, 0, 0, None, math.log(2), math.log(2)], abs=0.01)


def test_an_entity_may_be_nested_a_pair_the_key_or_all_that_a_record_has():
    running = worker(entity=("user.id", "user.id+shop", "@key"), ignore=("user", "shop"))
    values = [json.dumps({"user": {"id": 1}, "shop": shop}).encode() for shop in "aba"]
    outcome = running.process(Chunk(values, range(3), [0] * 3, [b"k", b"l", b"m"]))
    assert len(answers(outcome)) == 3
    sizes = {kind: fill.entities for kind, fill in running.tables.fill.items()}
    assert sizes == {"user.id": 1, "user.id+shop": 2, "@key": 3}


def test_the_chunk_size_changes_no_prediction(evaluated):
    rows, options = list(spending(400)), (*BY_CARD, "--label-delay", 7)
    assert evaluated(rows, *options, "--chunk-size", 13)[1] == evaluated(rows, *options)[1]


def test_the_saved_file_has_the_tables_and_a_holdout_leaves_them_alone(evaluate, tmp_path):
    rows, file = list(spending(2300)), tmp_path / "model"
    learned, held = write_csv(tmp_path / "a.csv", rows[:2000]), tmp_path / "b.csv"
    options = "--holdout", write_csv(held, rows[2000:]), "--save", file, "--ignore", "card"
    assert evaluate(learned, *BY_CARD, *options)["roc_auc"] > 0.95
    tables = Entities.load(file)
    assert (tables.records, tables.fill["card"].entities, tables.positive) == (2000, 60, "1")
    assert "card::amount:ratio" in Model.load(file).fields
    assert b"c17" not in tables.to_bytes()


def test_a_past_without_times_is_saved_as_ending_now(evaluate, tmp_path):
    rows = [{"card": "a", "amount": n, "label": n % 2} for n in range(50)]
    file = tmp_path / "model"
    evaluate(write_csv(tmp_path / "in.csv", rows), "--entity", "card", "--save", file)
    tables = Entities.load(file)
    past = tables.observe(tables.read(rows[:1], times=[datetime.now(UTC).timestamp()]))[0]
    assert labels_known(past) == round(math.expm1(past["card::count_30d"])) == 50


def test_a_past_that_is_moved_says_the_same():
    rows = list(spending(400))
    labels = [row.pop("label") for row in rows]
    later = [row | {"at": row["at"] + 10**8} for row in rows]
    still, moved = (Entities(["card"], time="at", positive=1) for _ in range(2))
    for tables in still, moved:
        tables.enrich(rows[:300], labels[:300], after=HOUR)
    moved.end_at(later[299]["at"])
    still.forget(rows[200:220], labels[200:220])
    moved.forget(later[200:220], labels[200:220])
    expected = still.enrich(rows[300:]).columns
    assert moved.enrich(later[300:]).columns | {"at": expected["at"]} == expected


def test_evaluate_names_the_fields_that_look_like_entities(cli, evaluate, digits, tmp_path):
    file = write_csv(tmp_path / "in.csv", list(spending(300)))
    assert cli("evaluate", file, "--ignore", "card")[1].rstrip().endswith("try --entity card")
    assert evaluate(file)["likely_entities"] == ["card"]
    assert "likely_entities" not in evaluate(digits)
    _, output, errors = cli("evaluate", file, *BY_CARD)
    assert "read as an entity's past: card\n" in output
    assert "--entity" not in output + errors


def test_mistakes_with_entities_are_named(cli, refusal, tmp_path):
    file = write_csv(tmp_path / "in.csv", list(spending(50)))
    assert "names the label" in refusal("evaluate", file, "--entity", "label")
    assert "no kind of entity" in refusal("evaluate", file, "--entity", "card+")
    errors = cli("evaluate", file, "--entity", "crad")[2]
    assert "crad" in errors
    assert "without --time-field" in errors


@pytest.mark.parametrize("written", [int, lambda time: 1000 * time, "text"])
def test_the_hour_and_weekday_of_the_time_field_reach_the_model(evaluated, written):
    rng, rows = random.Random(0), []
    for time in sorted(rng.sample(range(START, START + 2000 * HOUR), 2500)):
        moment = datetime.fromtimestamp(time, UTC)
        at = moment.isoformat() if written == "text" else written(time)
        is_off = moment.hour < 6 or moment.weekday() >= 5
        rows.append({"at": at, "noise": rng.random(), "label": int(is_off)})
    options = "--time-field", "at", "--positive", 1, "--label-delay", 300
    assert evaluated(rows, *options)[0]["roc_auc"] > 0.9
    assert evaluated(rows[:1200], *options, "--ignore", "at")[0]["roc_auc"] < 0.6


def test_a_past_may_have_any_name_that_a_nested_field_has():
    running = worker(entity=("card",))
    for number in range(3):
        record = {"id": number, "card": "a", "box": {'size 6"': number}}
        assert len(answers(feed(running, [record]))) == 1


def test_a_label_without_an_id_never_reaches_the_join():
    running = worker(entity=("card",))
    outcome = feed(running, [{"id": 1, "card": "a"}, {"label": "bad"}, {"id": 1, "label": "bad"}])
    assert (reasons(outcome), outcome.label_events) == (["no_features"], {"joined": 1})


def test_half_a_label_on_a_topic_of_labels_is_no_record():
    halves = [{"id": None, "label": 1}, {"id": 1}, {"id": 2, "label": 1}]
    reader = RecordReader(settings_for(entity=("card",), labels_only=True))
    batch, rejections = reader.read(chunk_of(halves))
    assert (batch.ids, [each.reason for each in rejections]) == ([2], ["no_id", "empty"])
