"""What a prediction takes over from its record: headers, and the fields of --copy."""

from collections.abc import Sequence
from itertools import islice

from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.formats.codecs import JSON, Fields, codec_for, portable
from ranlsh_worker.serde.input.batch import Chunk, Headers
from ranlsh_worker.serde.input.paths import peek
from ranlsh_worker.serde.input.selection import MEMBER
from ranlsh_worker.settings import RecordSettings

TRACE_HEADERS = ("traceparent", "tracestate")
# With the limits on ids and keys, these keep a prediction under Kafka's default limit of 1 MiB.
MAX_HEADER_BYTES = 16 << 10
MAX_COPIED_BYTES = 128 << 10
_BYTES_PER_HEADER = 8
_DEEPEST_COPY = 16


def carried_headers(
    chunk: Chunk, rows: Sequence[int], settings: RecordSettings
) -> list[Headers | None] | None:
    """Beside `rows`. None if no record of the chunk has any header."""
    headers = list(islice(chunk.headers, len(chunk.values)))
    if not any(headers):
        return None
    wanted = {*TRACE_HEADERS, *settings.copy_headers}
    return [_chosen(headers[row] or [], wanted) for row in rows]


def _chosen(headers: Headers, wanted: set[str]) -> Headers | None:
    kept, room = [], MAX_HEADER_BYTES
    for name, value in headers:
        if name in wanted and (size := len(name) + len(value or b"") + _BYTES_PER_HEADER) <= room:
            kept.append((name, value))
            room -= size
    return kept or None


def copied_fields(values: Sequence[bytes], settings: RecordSettings) -> list[Fields]:
    """From the values of a batch. A field that is absent, or for which no room is left, is null."""
    decode, copies = codec_for(settings.format).decode, []
    for value in values:
        try:
            copies.append(_copy(decode(value), settings.copy))
        except Unusable:  # nested to within a call or two of the recursion limit
            copies.append(dict.fromkeys(settings.copy))
    return copies


def _copy(fields: Fields, names: tuple[str, ...]) -> Fields:
    copy, room = {}, MAX_COPIED_BYTES
    for name in names:
        if (found := peek(fields, name)) is None:
            found = peek(fields, f"{MEMBER}.{name}")
        found = portable(found, _DEEPEST_COPY)
        size = len(JSON.encode(found))
        copy[name], room = (found, room - size) if size <= room else (None, room)
    return copy
