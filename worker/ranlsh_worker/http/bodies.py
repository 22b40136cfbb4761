"""What requests bring and replies take away: JSON of a bounded size, and errors."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ranlsh_worker.serde.formats.codecs import JSON

MAX_BODY_BYTES = 8 << 20
MAX_ITEMS = 1000
"""Records or labels in one request."""
_ANY_HEADER = 32 + zlib.MAX_WBITS

Headers = dict[bytes, bytes]
Kind = TypeVar("Kind")


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(JSON.encode(content), status, headers, "application/json")


def unavailable(reason: str) -> HTTPException:
    return HTTPException(503, reason, {"Retry-After": "1"})


def unusable(reason: str, row: int = 0, count: int = 1) -> HTTPException:
    """For one of a request's `count` items."""
    text = f"item {row}: {reason}" if count > 1 else reason
    return HTTPException(422, text.encode(errors="replace").decode())


def headers_of(request: Request) -> Headers:
    """Starlette's own take ten times as long to look into."""
    return dict(request.scope["headers"])


async def read_body(request: Request) -> bytes:
    """One that states too great a length is refused unread."""
    headers, parts, size, has_more = headers_of(request), [], 0, True
    _check_size(int(headers.get(b"content-length", 0)))
    while has_more:
        message = await request.receive()
        if message["type"] != "http.request":
            raise HTTPException(400, "the body was cut short")
        parts.append(message.get("body", b""))
        _check_size(size := size + len(parts[-1]))
        has_more = message.get("more_body", False)
    encoding = headers.get(b"content-encoding", b"identity")
    return b"".join(parts) if encoding == b"identity" else _inflated(b"".join(parts), encoding)


def _inflated(body: bytes, encoding: bytes) -> bytes:
    if encoding not in (b"gzip", b"deflate"):
        raise HTTPException(415, "the Content-Encoding must be gzip or deflate, if there is one")
    try:
        body = zlib.decompressobj(_ANY_HEADER).decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error as error:
        raise HTTPException(400, f"the body is not {encoding.decode()}: {error}") from None
    _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")


def decoded(body: bytes, kind: type[Kind]) -> Kind:
    """msgspec's errors name the field."""
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.ValidationError as error:
        raise unusable(str(error)) from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None


def strict_json(body: bytes) -> bytes:
    """Python writes NaN and Infinity, which JSON lacks. They become null, as on a topic."""
    if b"NaN" in body or b"Infinity" in body:
        with suppress(ValueError, RecursionError):
            return JSON.encode(json.loads(body))
    return body


def one_or_list(body: bytes) -> tuple[list[bytes], bool]:
    """The items' own JSON, and whether they came as a list."""
    body = strict_json(body)
    if not body.lstrip().startswith(b"["):
        return [bytes(decoded(body, msgspec.Raw))], False
    items = decoded(body, list[msgspec.Raw])
    check_count(len(items))
    return list(map(bytes, items)), True


def check_count(items: int) -> None:
    if items > MAX_ITEMS:
        raise HTTPException(413, f"{items:,} in one request are over the limit of {MAX_ITEMS:,}")
