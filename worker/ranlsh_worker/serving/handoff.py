"""What a served record leaves behind: a pending record for the join, or an example at once."""

from collections.abc import Sequence
from itertools import compress, count, repeat
from typing import NamedTuple

from msgspec import Raw

from ranlsh_worker.join.pending import PendingRecords, keys_of, selection_of
from ranlsh_worker.learning.examples import Written
from ranlsh_worker.serde.formats.codecs import MSGPACK, output_codec
from ranlsh_worker.serde.input.batch import Batch
from ranlsh_worker.serving.answers import BatchAnswers
from ranlsh_worker.serving.checks import NOT_SERVED, to_bytes
from ranlsh_worker.serving.intake import encoded_labels
from ranlsh_worker.settings import RecordSettings


class Examples(NamedTuple):
    keys: list[bytes | None]
    values: list[bytes]


def pending_records(
    settings: RecordSettings,
    batch: Batch,
    answers: BatchAnswers,
    keep: Sequence[bool],
    outputs: list[bytes],
    now: int,
) -> PendingRecords:
    records = unserved(settings, batch.where(keep), now)
    records.outputs = outputs
    records.classes = list(compress(answers.classes, keep))
    records.stated = list(compress(to_bytes(answers.stated), keep))
    records.versions = list(compress(answers.predictions.versions.tolist(), keep))
    return records


def unserved(settings: RecordSettings, batch: Batch, now: int) -> PendingRecords:
    """Without their predictions, so that no figure comes from them."""
    codec, size = output_codec(settings), len(batch)
    return PendingRecords(
        at=now,
        format="msgpack" if codec is MSGPACK else "json",
        keys=keys_of(batch.ids, settings.exact_ids),
        times=batch.times,
        ids=codec.encode_all(batch.ids),
        features=codec.encode_all(batch.features),
        outputs=[codec.encode({})] * size,
        classes=[None] * size,
        stated=[NOT_SERVED] * size,
        labels=encoded_labels(batch),
        versions=[-1] * size,
        weights=batch.weights,
        selection=selection_of(settings),
        traces=batch.traces,
    )


def examples(
    settings: RecordSettings,
    batch: Batch,
    sources: Sequence[str],
    outputs: list[bytes],
    delay: int | None,
) -> Examples:
    """`delay` is that of the first. None says that each was learned as soon as it was served."""
    written = map(
        Written,
        batch.ids,
        batch.features,
        batch.labels,
        sources,
        map(Raw, outputs),
        repeat(0) if delay is None else count(delay),
        batch.weights or repeat(1),
        batch.traces or repeat(None),
    )
    keys = keys_of(batch.ids, settings.exact_ids)
    return Examples(keys, output_codec(settings).encode_all(written))
