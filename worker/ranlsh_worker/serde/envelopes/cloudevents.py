"""CloudEvents on Kafka, in structured and in binary mode."""

from base64 import b64decode
from typing import NamedTuple

from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.formats.frames import unframed_json

PREFIX = "ce_"
_STRUCTURED = b"application/cloudevents"
_REQUIRED = {"specversion", "id", "source", "type"}


class Event(NamedTuple):
    attributes: Fields
    """Under the names of binary mode's headers, whichever mode it came in."""
    data: Fields | bytes | None


def is_event(fields: Fields) -> bool:
    return fields.keys() >= _REQUIRED


def is_binary(headers: dict[str, bytes]) -> bool:
    is_structured = headers.get("content-type", b"").lower().startswith(_STRUCTURED)
    return not is_structured and f"{PREFIX}specversion" in headers


def read(value: bytes | None, headers: dict[str, bytes]) -> Event:
    """In binary mode, an event without data has no value."""
    if is_binary(headers):
        named = {name: text for name, text in headers.items() if name.startswith(PREFIX)}
        attributes = {name: text.decode(errors="replace") for name, text in named.items()}
        return Event(attributes, value or None)
    try:
        event = JSON.decode(unframed_json(value or b""))
    except Unusable:
        event = {}
    if "specversion" not in event:
        raise Unusable(
            "format", "not a CloudEvent: no header ce_specversion, and no JSON with a specversion"
        )
    data, encoded = event.pop("data", None), event.pop("data_base64", None)
    if encoded is not None:
        try:
            data = b64decode(encoded)
        except (ValueError, TypeError):
            raise Unusable("format", "the event's data_base64 is not Base64") from None
    elif isinstance(data, str):
        data = data.encode()
    elif not isinstance(data, dict | None):
        raise Unusable("format", "the event's data is not a map")
    return Event({PREFIX + name: attribute for name, attribute in event.items()}, data)
