"""A record's fields as people read and change them. Every value travels as text. No I/O."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ranlsh import PAST_MARK, Entities, class_name
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.features import without
from ranlsh_worker.settings import EMBEDDED_NAME, is_added

Describe = Callable[[str, Any], str | None]
"""Puts a field of a past into words."""

_WHOLE = "record"
"""The name of a record that has no named fields."""


def shown(features: Any, describe: Describe) -> dict[str, Any]:
    """Its own fields, and in words the past of each of its entities."""
    own, past = [], dict[str, list[dict[str, str]]]()
    for name, value in _leaves(features):
        if PAST_MARK in name:
            sentences = past.setdefault(name.partition(PAST_MARK)[0], [])
            if value is not None and (text := describe(name, value)):
                sentences.append({"name": name, "text": text})
        elif not EMBEDDED_NAME.fullmatch(name):
            own.append({"name": name, "value": as_text(value), "is_text": isinstance(value, str)})
    return {"fields": own, "past": [{"kind": k, "sentences": each} for k, each in past.items()]}


def shown_answer(prediction: Mapping[str, Any]) -> dict[str, Any]:
    likeliest = sorted((prediction.get("probabilities") or {}).items(), key=lambda each: -each[1])
    return {
        "prediction": class_name(prediction.get("prediction")),
        "likeliest": [{"name": name, "probability": share} for name, share in likeliest],
        **{name: prediction.get(name) for name in ("confidence", "score", "status")},
        "model_version": prediction.get("model_version"),
        "reasons": shown_reasons(prediction.get("reasons") or ()),
    }


def shown_reasons(reasons: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{**each, "value": as_text(each["value"])} for each in reasons]


def changed(features: Any, changes: Mapping[str, str], prefix: str = "") -> Any:
    """A copy. An emptied field is missing, and one that held text stays text."""
    if not isinstance(features, dict):
        text = changes.get(prefix.removesuffix(".") if prefix else _WHOLE)
        if text is None:
            return features
        if not isinstance(features, str):
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(text)
        return text or None
    return {name: changed(value, changes, f"{prefix}{name}.") for name, value in features.items()}


def with_past_to_match(served: Fields, changed: Fields, tables: Entities) -> Fields:
    """What a change does to the past, as to an amount beside its usual, is by today's tables."""
    before, after = (tables.overlay().enrich([without(e, is_added)])[0] for e in (served, changed))
    names = (name for name in served if PAST_MARK in name)
    return changed | {n: after.get(n) for n in names if repr(after.get(n)) != repr(before.get(n))}


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else JSON.encode(value).decode()


def _leaves(features: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(features, dict):
        yield prefix.removesuffix(".") if prefix else _WHOLE, features
        return
    for name, value in features.items():
        yield from _leaves(value, f"{prefix}{name}.")
