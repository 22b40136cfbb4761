"""A file's rows as the log of a topic. `produce` sends it, and `evaluate` reads it directly."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, repeat

from ranlsh_worker.errors import UserError
from ranlsh_worker.offline.files import DataFile, Row
from ranlsh_worker.serde.formats.codecs import JSON, Codec, Fields
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.ids import id_text, take_id
from ranlsh_worker.serde.input.paths import peek, take
from ranlsh_worker.serde.input.times import TimeField
from ranlsh_worker.settings import RecordSettings


def with_late_labels(
    rows: Iterable[Row], delay: int, id_field: str, label_field: str, always: bool = False
) -> Iterator[Row]:
    """Send each label as a record of its own, after `delay` more rows.

    A row without an id gets one made from its number. Without a delay, labels stay in their rows
    unless `always` is set.
    """
    if delay == 0 and not always:
        yield from rows
        return
    due: deque[tuple[int, Fields]] = deque()
    for number, row in enumerate(rows):
        if isinstance(row, dict) and (label := take(row, label_field)) is not None:
            record_id = take_id(row, id_field)
            row[id_field] = f"row-{number}" if record_id is None else record_id
            if len(row) > 1:
                due.append((number + delay, {id_field: row[id_field], label_field: label}))
            else:
                row[label_field] = label  # a late label already
        yield row
        if due and due[0][0] == number:
            yield due.popleft()[1]
    for _, late_label in due:
        yield late_label


def is_late_label(row: Row, id_field: str, label_field: str) -> bool:
    return isinstance(row, dict) and row.keys() == {id_field, label_field}


def keyed(row: Row, id_field: str, codec: Codec) -> tuple[bytes | None, bytes]:
    """A key and a value. The id is the key, so that a late label reaches its record's partition."""
    value = _encode(row, codec)
    record_id = take_id(row, id_field) if isinstance(row, dict) else None
    return None if record_id is None else id_text(record_id).encode(), value


def _encode(row: Row, codec: Codec) -> bytes:
    try:
        return row if isinstance(row, bytes) else codec.encode_exactly(row)
    except OverflowError:
        raise UserError("A whole number is too long for MessagePack. Use --format json.") from None


def chunks(rows: Iterable[Row], size: int) -> Iterator[Chunk]:
    """A file has no timestamps, so nothing in it expires by age."""
    values = (_encode(row, JSON) for row in rows)
    offset = 0
    while chunk := list(islice(values, size)):
        yield Chunk(chunk, range(offset, offset + len(chunk)), [0] * len(chunk))
        offset += len(chunk)


def date_order_in(files: Iterable[DataFile], settings: RecordSettings) -> str | None:
    """Whether times begin with the day or the month. A file may show that only late."""
    if settings.date_order or not settings.time_field:
        return None
    name = (
        f"after.{settings.time_field}" if settings.envelope == "debezium" else settings.time_field
    )
    for file in files:
        field = TimeField(settings)
        rows = file.rows(settings.id_field, [settings.label_field])
        times = (peek(row, name) for row in rows if isinstance(row, dict))
        while field.is_in_doubt and (some := list(islice(times, 1000))):
            field.settle(some, repeat(0))
        if field.day_first is not None:
            return "day-first" if field.day_first else "month-first"
    return None
