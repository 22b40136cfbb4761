"""MongoDB's extended JSON, which wraps what JSON has no type for, as in `{"$oid": "5f..."}`."""

from base64 import b64decode
from typing import Any
from uuid import UUID

from ranlsh_worker.serde.formats import logical

_DEEPEST = 32
_UUID_SUBTYPE = 4


def plain_json(value: Any, depth: int = _DEEPEST) -> Any:
    """With numbers as numbers, ids as text and times in ISO 8601, in strict or relaxed mode."""
    if not depth or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [plain_json(each, depth - 1) for each in value]
    members = {name: plain_json(each, depth - 1) for name, each in value.items()}
    try:
        return _unwrapped(members) if str(next(iter(members), "")).startswith("$") else members
    except (ValueError, TypeError, LookupError, AttributeError):
        return members


def _unwrapped(members: dict[str, Any]) -> Any:
    kind, content = next(iter(members.items()))
    if kind in ("$oid", "$uuid", "$symbol"):
        return content
    if kind in ("$numberInt", "$numberLong"):
        return int(content)
    if kind in ("$numberDouble", "$numberDecimal"):
        return int(content) if content.removeprefix("-").isdecimal() else float(content)
    if kind == "$date":
        return content if isinstance(content, str) else logical.timestamp(1000, content)
    if kind == "$timestamp":
        return logical.timestamp(1, content["t"])
    if kind == "$binary":
        is_strict = isinstance(content, str)
        data, subtype = (content, members["$type"]) if is_strict else _binary(content)
        return str(UUID(bytes=b64decode(data))) if int(subtype, 16) == _UUID_SUBTYPE else data
    return None if kind == "$undefined" else members


def _binary(content: dict[str, str]) -> tuple[str, str]:
    return content["base64"], content["subType"]
