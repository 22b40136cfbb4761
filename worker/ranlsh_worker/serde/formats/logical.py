"""Decimals, dates and times, which schemas hide in bytes and whole numbers.

Decimals become numbers, and times ISO 8601 text in UTC. What the calendar cannot hold is missing:
the largest long often stands for "never".
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

Convert = Callable[[Any], Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLIS, _MICROS, _NANOS = 10**3, 10**6, 10**9
_LONGEST_DECIMAL = 512


def decimal(unscaled: bytes, scale: int) -> int | float | str | None:
    """From two's complement. A whole number stays exact, since it may be an id."""
    if len(unscaled) > _LONGEST_DECIMAL or abs(scale) > 4 * _LONGEST_DECIMAL:
        return None
    number = int.from_bytes(unscaled, signed=True)
    if scale > 0:
        return float(Decimal(f"{number}e{-scale}"))
    number *= 10**-scale
    return number if -(2**63) <= number < 2**63 else str(number)


def timestamp(per_second: int, count: int) -> str | None:
    try:
        moment = _EPOCH + timedelta(microseconds=count * _MICROS // per_second)
    except OverflowError:
        return None
    return moment.isoformat().replace("+00:00", "Z")


def local_timestamp(per_second: int, count: int) -> str | None:
    return (text := timestamp(per_second, count)) and text.removesuffix("Z")


def date(days: int) -> str | None:
    return (text := timestamp(1, days * 86_400)) and text[:10]


def time_of_day(per_second: int, count: int) -> str | None:
    text = local_timestamp(per_second, count) if 0 <= count <= 86_400 * per_second else None
    return text and text[11:]


TIMES: dict[str, Convert] = {
    "date": date,
    "time-millis": partial(time_of_day, _MILLIS),
    "time-micros": partial(time_of_day, _MICROS),
    "timestamp-millis": partial(timestamp, _MILLIS),
    "timestamp-micros": partial(timestamp, _MICROS),
    "timestamp-nanos": partial(timestamp, _NANOS),
    "local-timestamp-millis": partial(local_timestamp, _MILLIS),
    "local-timestamp-micros": partial(local_timestamp, _MICROS),
    "local-timestamp-nanos": partial(local_timestamp, _NANOS),
    "org.apache.kafka.connect.data.Date": date,
    "org.apache.kafka.connect.data.Time": partial(time_of_day, _MILLIS),
    "org.apache.kafka.connect.data.Timestamp": partial(timestamp, _MILLIS),
    "io.debezium.time.Date": date,
    "io.debezium.time.Time": partial(time_of_day, _MILLIS),
    "io.debezium.time.MicroTime": partial(time_of_day, _MICROS),
    "io.debezium.time.NanoTime": partial(time_of_day, _NANOS),
    "io.debezium.time.Timestamp": partial(timestamp, _MILLIS),
    "io.debezium.time.MicroTimestamp": partial(timestamp, _MICROS),
    "io.debezium.time.NanoTimestamp": partial(timestamp, _NANOS),
}
"""By Avro's logical type, or by Connect's name for the schema."""
CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
"""A struct of `scale` and `value`."""
