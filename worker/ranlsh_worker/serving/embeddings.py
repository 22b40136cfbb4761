"""Adding the embeddings of text fields to a batch's features."""

from collections.abc import Mapping
from typing import Any

from ranlsh_worker.errors import UserError
from ranlsh_worker.serde.input.batch import Batch
from ranlsh_worker.serde.input.features import plain
from ranlsh_worker.serde.input.paths import peek
from ranlsh_worker.serving import embedder
from ranlsh_worker.settings import EMBEDDED_NAME, RecordSettings


def add_embeddings(batch: Batch, settings: RecordSettings) -> None:
    """A vector is a field like any other, and so goes wherever the record's features go.

    A record that comes from there has its vector already.
    """
    if not settings.embed:
        return
    source = embedder.find(settings.embedder_fingerprint, settings.embedder)
    for at, features in enumerate(batch.features):
        if features is None or not isinstance(fields := plain(features), dict):
            continue
        for name, vector_name in settings.embeddings.items():
            if _is_vector(fields.get(vector_name), source.width):
                continue
            fields.pop(vector_name, None)
            text = peek(fields, name)
            if isinstance(text, str) and text.strip() and (vector := source.embed(text)):
                fields[vector_name] = vector
        batch.features[at] = fields


def check_embeddings(settings: RecordSettings, types: Mapping[str, str]) -> None:
    """A model's `types` name the vectors that it has learned, and so their embedder."""
    learned, wanted = set(filter(EMBEDDED_NAME.fullmatch, types)), set(settings.embeddings.values())
    if learned != wanted:
        then, now = (", ".join(sorted(names)) or "none" for names in (learned, wanted))
        raise UserError(
            f"The model has learned other embeddings ({then}) than --embed and --embedder give "
            f"({now}). Pass those that it was made with, or use another --name to start afresh."
        )


def _is_vector(value: Any, width: int) -> bool:
    return isinstance(value, list) and len(value) == width and set(map(type, value)) == {int}
