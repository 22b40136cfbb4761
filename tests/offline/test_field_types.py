"""`--text`, `--categorical` and `--numeric`, and how a user sees what a field is read as."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.models import check_model
from ranlsh_worker.learning.snapshot import saved_settings, snapshot, with_model
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import worker, write_csv

FIXTURES = Path(__file__).parents[1] / "fixtures"


def tickets(count):
    rng = random.Random(0)
    return [
        {
            "desk": (desk := rng.randrange(6)),
            "subject": rng.choice(["card lost", "new card", "top up"]),
            "wait": rng.choice([1.5, 2.5, 7.5, "soon"]),
            "label": desk % 2,
        }
        for _ in range(count)
    ]


@pytest.fixture
def file(tmp_path):
    return write_csv(tmp_path / "tickets.csv", tickets(600))


def readings(output):
    return {line for line in output.splitlines() if line.startswith("read as ")}


def test_evaluate_says_how_each_field_is_read_and_can_be_overruled(cli, file, tmp_path):
    assert readings(cli("evaluate", file)[1]) == {
        "read as number: desk",
        "read as category: subject",
        "read as number, absence, category: wait",
    }
    declared = "--categorical", "desk", "--text", "subject", "--numeric", "wait"
    assert readings(cli("evaluate", file, *declared, "--save", tmp_path / "model")[1]) == {
        "read as category: desk",
        "read as text: subject",
        "read as number, absence: wait",
    }
    types = {"desk": "categorical", "subject": "text", "wait": "numeric"}
    assert Model.load(tmp_path / "model").types == types


def test_a_model_of_text_alone_has_no_units_and_that_is_no_fault(cli, file):
    status, _, errors = cli("evaluate", file, "--features", "subject", "--text", "subject")
    assert (status, errors) == (0, "")


def test_a_misspelt_field_is_named(cli, file):
    assert "--text subjcet matches no field" in cli("evaluate", file, "--text", "subjcet")[2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--text desk --numeric desk", "--text desk contradicts --numeric desk"),
        ("--numeric label", "--numeric label is not a feature"),
        ("--text note.body --ignore note", "--text note.body is not a feature"),
        ("--text subject --features desk", "--text subject is not a feature"),
        ("--text subject --model paper", "needs --model adaptive"),
    ],
)
def test_types_that_cannot_hold_are_refused(refusal, file, options, words):
    assert words in refusal("evaluate", file, *options.split())


def test_a_checkpoint_keeps_its_types_unless_contradicted():
    plain = RecordSettings()
    model = worker(text=("subject",)).model
    check_model(plain, model)
    with pytest.raises(UserError, match="contradicts the checkpoint, which has --text subject"):
        check_model(replace(plain, categorical=("subject",)), model)
    with pytest.raises(UserError, match="which has no type for that field"):
        check_model(replace(plain, numeric=("wait",)), model)
    imported = with_model(snapshot(replace(plain, text=("subject",)), model), Model())
    check_model(saved_settings(imported), Model())
