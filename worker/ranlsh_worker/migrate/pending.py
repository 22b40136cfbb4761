"""The first format of NAME.pending, and of a join's note in the state topic."""

from collections.abc import Sequence
from typing import Any

import msgspec

_TAGS = {"served/1": "records/2", "labels/1": "labels/2", "marks/1": "watermarks/2"}
_FORMAT, _OUTPUTS = 1, 6
_EPOCH_FIELDS = 4


def upgraded_message(value: bytes) -> bytes:
    """It was not compressed, and records lacked the version of the model that served them."""
    tag, *fields = msgspec.msgpack.decode(value)
    if tag == "served/1":
        codec = msgspec.msgpack if fields[_FORMAT] == "msgpack" else msgspec.json
        fields.append([codec.decode(each).get("model_version", -1) for each in fields[_OUTPUTS]])
    return msgspec.msgpack.encode([_TAGS[tag], *fields])


def upgraded_note(note: Sequence[Any]) -> dict[str, Any]:
    """It was three numbers, followed by the epochs of the settings."""
    released, forgotten, waiting, *rest = note
    epochs = [rest[at : at + _EPOCH_FIELDS] for at in range(0, len(rest), _EPOCH_FIELDS)]
    return {"released": released, "forgotten": forgotten, "waiting": waiting, "epochs": epochs}
