"""Looking records up: the latest that were served, and all that is known of one."""

from contextlib import closing, suppress
from typing import Any

from ranlsh import class_name
from ranlsh_worker.audit import lookup
from ranlsh_worker.audit.explanation import explain_place
from ranlsh_worker.audit.lookup import InputPlace
from ranlsh_worker.audit.past import past_of
from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.http.page import fields
from ranlsh_worker.http.page.tail import Tail, newest
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.serde.input.ids import id_text
from ranlsh_worker.serde.output.typed import read_output

REASONS = 8
_SEARCHED = 1_000_000
"""Offsets of NAME.predictions."""
_LATEST = 8


class NotServed(UserError):
    pass


def latest(settings: WorkerSettings) -> list[dict[str, Any]]:
    """Of those that have an id."""
    topic, found = settings.predictions, []
    with closing(Tail(settings, topic, newest(settings, topic, 8 * _LATEST))) as tail:
        for _, chunk in tail.read():
            for value, time in zip(chunk.values, chunk.timestamps, strict=True):
                with suppress(Unusable, KeyError):
                    prediction = read_output(value or b"", settings.records)
                    found += [(time, prediction)] * (prediction["id"] is not None)
    return [
        {"id": id_text(each["id"]), "time": time / 1000} | fields.shown_answer(each)
        for time, each in sorted(found, key=lambda each: -each[0])[:_LATEST]
    ]


def look_up(settings: WorkerSettings, record_id: str, describe: fields.Describe) -> dict[str, Any]:
    """What the topics hold of it. No model is built."""
    past = past_of(settings.cluster, settings.name)
    width = max(partition_count(settings.cluster.connect(), settings.predictions), 1)
    try:
        served = lookup.prediction_for(past, record_id, _SEARCHED // width)
    except UserError as error:
        raise NotServed(str(error)) from None
    features, label = lookup.sequel_of(past, served)
    return {
        "id": id_text(served.fields["id"]),
        "time": served.time / 1000,
        "place": served.place._asdict(),
        "answer": fields.shown_answer(served.fields),
        "label": label and label | {"label": class_name(label["label"])},
        "learns_after_the_wait": settings.join.default_label is not None,
        **_shown(features, describe),
    }


def explained(
    settings: WorkerSettings, place: InputPlace, describe: fields.Describe
) -> dict[str, Any]:
    """By the model that served it, which can take some seconds to rebuild."""
    past = past_of(settings.cluster, settings.name)
    try:
        again = explain_place(past, place, REASONS, settings.records.schema_registry)
    except UserError as error:
        return {"reasons": [], "notes": [str(error)], **_shown(None, describe)}
    differs = ["Worked out again, the answer differs from what was served."] * (not again.matches)
    return {
        "reasons": fields.shown_reasons(again.reasons),
        "notes": [*again.notes, *differs],
        **_shown(again.record, describe),
    }


def _shown(features: Any, describe: fields.Describe) -> dict[str, Any]:
    if features is None:
        return {"features": None, "fields": [], "past": []}
    return {"features": JSON.encode(features).decode(), **fields.shown(features, describe)}
