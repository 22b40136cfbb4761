"""Records in: from a value's bytes to its id, its label and its features."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ranlsh import RecordError, class_name
from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.serde.codecs import Fields, codec_for
from ranlsh_worker.settings import PartitionSettings

if TYPE_CHECKING:
    from ranlsh_worker.serde.avro import AvroReader

MAX_RECORD_BYTES = 512 * 1024
_ID_TYPES = frozenset({str, int, float, bytes, type(None)})

Features = Fields | list[Any]
Value = bytes | Unusable | None
"""A record's bytes, the reason why they could not be unwrapped, or None for a tombstone."""
Errors = dict[int, tuple[str, str]]
"""By row: a reason and a message."""
T = TypeVar("T")


class Records(NamedTuple):
    """Records in columns. What a record lacks is None, and an unusable one lacks features."""

    ids: list[Any]
    labels: list[Any]
    truths: list[str | None]
    """The labels' class names."""
    features: list[Features | None]
    errors: Errors


class RecordReader:
    """Reads the records of a topic by the user's format and field names.

    It takes one step at a time over all the records, so that most steps run no Python for each.
    """

    def __init__(self, settings: PartitionSettings) -> None:
        self._settings = settings
        self._decode = codec_for(settings.format).decode
        self._avro = _avro_reader(settings.schema_registry) if settings.format == "avro" else None

    def unwrap(self, values: Sequence[bytes | None]) -> Sequence[Value]:
        """Make a chunk's values readable without outside help. Raises `Pause`."""
        return self._avro.to_json(values) if self._avro else values

    def read(self, values: Sequence[Value]) -> Records:
        errors: Errors = {}
        decode: Any = self._decode if _are_small_bytes(values) else self._check_and_decode
        maps = _attempt(map(decode, values), errors, dict)
        ids = _take_from_each(maps, self._settings.id_field)
        if not _ID_TYPES.issuperset(map(type, ids)):
            ids = _attempt(map(self._check_id, ids), errors, lambda: None)
        labels = _take_from_each(maps, self._settings.label_field)
        truths = _attempt(map(class_name, labels), errors, lambda: None)
        features = list(map(self._features, maps))
        for row in errors:
            features[row] = None
        return Records(ids, labels, truths, features, errors)

    def _check_and_decode(self, value: Value) -> Fields:
        if not isinstance(value, bytes):
            raise value or Unusable("tombstone", "the record has no value")
        if len(value) > MAX_RECORD_BYTES:
            raise Unusable("size", f"{len(value):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
        return self._decode(value)

    def _check_id(self, record_id: Any) -> Any:
        if type(record_id) not in _ID_TYPES:
            raise Unusable("id", f"field {self._settings.id_field!r} must be text or a number")
        return record_id

    def _features(self, fields: Fields) -> Features | None:
        if "features" in fields:
            member = fields["features"]
            if isinstance(member, list):
                return member or None
            if isinstance(member, dict):  # else it is an ordinary field of that name
                fields = member
        for name in self._settings.ignore:
            take(fields, name)
        for name in fields:
            if fields[name] is not None:
                return fields
        return None


def _are_small_bytes(values: Sequence[Any]) -> bool:
    return set(map(type, values)) == {bytes} and max(map(len, values)) <= MAX_RECORD_BYTES


def _attempt(results: Iterator[T], errors: Errors, stand_in: Callable[[], T]) -> list[T]:
    """Run a `map` to its end, noting each row's first error."""
    done: list[T] = []
    while True:
        try:
            done.extend(results)
            return done
        except (Unusable, RecordError) as error:
            errors.setdefault(len(done), (error.reason, str(error)))
            done.append(stand_in())


def _take_from_each(maps: list[Fields], name: str) -> list[Any]:
    if "." in name:
        return list(map(take, maps, repeat(name)))
    return list(map(dict.pop, maps, repeat(name), repeat(None)))


def take(fields: Fields, name: str) -> Any:
    """Remove a field and return its value. Dots in the name lead into nested maps."""
    if name in fields:
        return fields.pop(name)
    if "." not in name:
        return None
    outer, _, inner = name.partition(".")
    nested = fields.get(outer)
    if not isinstance(nested, dict):
        return None
    value = take(nested, inner)
    if not nested:
        del fields[outer]
    return value


def id_text(record_id: Any) -> str:
    """One text for 7, 7.0 and "7": records and labels often come from different programs."""
    if isinstance(record_id, str):
        return record_id
    return str(record_id).removesuffix(".0")


@cache
def _avro_reader(url: str) -> "AvroReader":
    """All partitions share one client, with its connections and its cache of schemas."""
    try:
        from ranlsh_worker.serde.avro import AvroReader
    except ImportError:
        raise UserError(
            "--format avro needs the avro extra: pip install 'confluent-kafka[avro]'"
        ) from None
    return AvroReader(url)
