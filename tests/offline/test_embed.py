"""Embeddings, with the default embedder, which is downloaded once."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.models import check_model
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.offline.log import with_late_labels
from ranlsh_worker.serving import embedder
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import answers, feed, worker, write_csv

LEARNED = {
    "animals": ["my puppy barks", "a horse gallops", "cats purr", "geese migrate", "feed rabbits"],
    "money": ["pay my invoice", "a bank loan", "cash refund", "interest rates", "stock dividends"],
}
UNSEEN = {"animals": ["wolves hunting deer"], "money": ["mortgage payments overdue"]}


def rows(texts):
    ordered = sorted((n, text, label) for label in texts for n, text in enumerate(texts[label]))
    return [{"text": text, "label": label} for _, text, label in ordered]


@pytest.fixture
def settings(embedding):
    return embedding


@pytest.fixture
def folder(settings, tmp_path):
    """The default embedder's files."""
    from huggingface_hub import hf_hub_download

    (folder := tmp_path / "embedder").mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        path = hf_hub_download(embedder.DEFAULT, name, revision=embedder.DEFAULT_REVISION)
        (folder / Path(name).name).symlink_to(path)
    return folder


@pytest.mark.parametrize("options", [[], ["--features", "text", "--label-delay", 2]])
def test_texts_that_share_no_word_with_any_learned_are_classified(
    settings, evaluated, tmp_path, options
):
    holdout = write_csv(tmp_path / "unseen.csv", rows(UNSEEN))
    report, _ = evaluated(rows(LEARNED), "--embed", "text", "--holdout", holdout, *options)
    assert report["accuracy"] == 1


def test_chunks_change_nothing(settings):
    odd = [{"text": text, "x": 1, "label": "odd"} for text in (None, "", 7, "\0", "long " * 50_000)]
    log = list(with_late_labels([*rows(LEARNED), *odd], 3, "id", "label"))

    def run(size):
        partition, outputs = worker(settings), []
        for at in range(0, len(log), size):
            outputs += answers(feed(partition, log[at : at + size], start=at))
        return outputs, partition.model.to_bytes()

    assert run(1) == run(len(log))


def test_a_vector_travels_with_its_record(settings, monkeypatch):
    late, direct = worker(settings), worker(settings)
    feed(direct, rows(LEARNED)[:1])
    feed(late, [rows(LEARNED)[0] | {"id": 1, "label": None}])
    monkeypatch.delattr(embedder.Embedder, "embed")
    feed(late, [{"id": 1, "label": "animals"}])
    assert late.model.to_bytes() == direct.model.to_bytes()


def test_a_request_has_the_text_and_not_its_vector(settings):
    outcome = feed(worker(replace(settings, ask=1)), [{"id": 1, "text": "hello"}])
    assert json.loads(outcome.requests.values[0])["features"] == {"text": "hello"}


def test_a_reason_names_the_text_and_not_its_vector(settings):
    partition = worker(replace(settings, reasons=1))
    *_, last = answers(feed(partition, [*rows(LEARNED), *rows(UNSEEN)[:1]]))
    [reason] = last["reasons"]
    assert (reason["field"], reason["value"]) == ("text", None)
    assert reason["effect"] > 0


def test_a_text_is_as_relevant_as_its_words_and_its_vector_together(settings):
    partition, metrics = worker(settings), Metrics()
    for _ in ("the profile", "the latest records"):
        feed(partition, rows(LEARNED) * 20)
    metrics.describe(0, partition.server.watch, partition.model)
    shown = metrics.registry.get_sample_value("ranlsh_field_relevance", {"field": "text"})
    assert shown == pytest.approx(1)


def test_the_report_names_an_embedding_once(settings, cli, tmp_path):
    text = cli("evaluate", write_csv(tmp_path / "in.csv", rows(LEARNED)), "--embed", "text")[1]
    [line] = [line for line in text.splitlines() if "text@" in line]
    assert line == f"read as embedding: {settings.embeddings['text']}"


def test_a_folder_serves_as_well_and_a_stored_model_refuses_another_embedder(
    settings, folder, evaluated, tmp_path
):
    saved = tmp_path / "model"
    from_folder = evaluated(rows(LEARNED), "--embed", "text", "--embedder", folder, "--save", saved)
    assert from_folder == evaluated(rows(LEARNED), "--embed", "text")
    check_model(settings, imported := Model.load(saved))

    (other := tmp_path / "other").mkdir()
    (other / "model.onnx").symlink_to(folder / "model.onnx")
    vocabulary = (folder / "tokenizer.json").read_text()
    (other / "tokenizer.json").write_text(vocabulary.replace('"puppy"', '"puppyy"'))
    another = replace(settings, embedder_fingerprint=embedder.load(str(other)).fingerprint)
    for contradiction in (another, RecordSettings()):
        with pytest.raises(UserError, match="--embedder"):
            check_model(contradiction, imported)


def test_a_mistake_gets_one_line(settings, digits, refusal, tmp_path):
    embed = ("evaluate", digits, "--embed", "text")
    assert "needs --embed" in refusal("evaluate", digits, "--embedder", tmp_path)
    assert "not a feature" in refusal(*embed, "--ignore", "text")
    assert "no folder" in refusal(*embed, "--embedder", tmp_path / "absent")
    assert "tokenizer.json" in refusal(*embed, "--embedder", tmp_path)
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("damaged")
    assert "cannot embed" in refusal(*embed, "--embedder", tmp_path)


def test_a_field_without_text_is_pointed_out(settings, caplog):
    feed(worker(settings), [{"text": "hello", "label": 1}] * 100)
    assert "--embed" not in caplog.text
    feed(worker(settings), [{"txt": "hello", "label": 1}] * 100)
    assert "no text in the field 'text'" in caplog.text
