"""What requests bring and replies take away: JSON of a bounded size, and errors."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ranlsh_worker.serde.formats.codecs import JSON

MAX_BODY_BYTES = 8 << 20
MAX_ITEMS = 1000
"""Records or labels in one request."""

Kind = TypeVar("Kind")


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(JSON.encode(content), status, headers, "application/json")


def unavailable(reason: str) -> HTTPException:
    return HTTPException(503, reason, {"Retry-After": "1"})


async def read_body(request: Request) -> bytes:
    """One that states too great a length is refused unread."""
    parts, size = [], int(request.headers.get("content-length", 0))
    try:
        if size <= MAX_BODY_BYTES:
            size = 0
            async for part in request.stream():
                if (size := size + len(part)) > MAX_BODY_BYTES:
                    break
                parts.append(part)
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")
    return b"".join(parts)


def decoded(body: bytes, kind: type[Kind]) -> Kind:
    """msgspec's errors name the field."""
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.ValidationError as error:
        raise HTTPException(422, str(error)) from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None


def one_or_list(body: bytes) -> tuple[list[bytes], bool]:
    """The items' own JSON, and whether they came as a list."""
    if not body.lstrip().startswith(b"["):
        return [bytes(decoded(body, msgspec.Raw))], False
    items = decoded(body, list[msgspec.Raw])
    check_count(len(items))
    return list(map(bytes, items)), True


def check_count(items: int) -> None:
    if items > MAX_ITEMS:
        raise HTTPException(413, f"{items:,} in one request are over the limit of {MAX_ITEMS:,}")
