"""Records in: from a chunk's bytes to a batch."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from ranlsh import RecordError, class_name
from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.serde.batch import Batch, Chunk, Rejection
from ranlsh_worker.serde.codecs import codec_for
from ranlsh_worker.serde.features import Features, Flat, plain
from ranlsh_worker.serde.layout import Layout, can_lay_out
from ranlsh_worker.serde.selection import MEMBER, Selection, take
from ranlsh_worker.settings import PartitionSettings

if TYPE_CHECKING:
    from ranlsh_worker.serde.avro import AvroReader

MAX_RECORD_BYTES = 512 * 1024
_ID_TYPES = frozenset({str, int, float, bytes, type(None)})

Value = bytes | Unusable | None
"""A record's bytes, the reason why they could not be unwrapped, or None for a tombstone."""


class RecordReader:
    """Reads the records of a topic by the user's format and field names."""

    def __init__(self, settings: PartitionSettings) -> None:
        self._settings = settings
        self._codec = codec_for(settings.format)
        self._avro = _avro_reader(settings.schema_registry) if settings.format == "avro" else None
        self.selection = selection = Selection(settings)
        self._layout = Layout(self._codec, selection) if can_lay_out(selection) else None

    def read(self, chunk: Chunk) -> tuple[Batch, list[Rejection]]:
        """Raises `Pause`."""
        return self.read_values(self._avro.to_json(chunk.values) if self._avro else chunk.values)

    def read_values(self, values: Sequence[Value]) -> tuple[Batch, list[Rejection]]:
        """For values that need no unwrapping, such as those of a `Batch`."""
        if batch := self._read_together(values):
            return batch, []
        return self._read_each(values)

    def only_features(self, value: bytes, features: Features) -> bytes:
        """What may be stored of a record: `read_values` finds its features there, and no more."""
        if isinstance(features, Flat) and features.start == len(self.selection.special):
            return value
        kept = plain(features)
        is_nested = isinstance(kept, list) or MEMBER in kept
        is_chosen = isinstance(kept, dict) and MEMBER in self._settings.features
        return self._codec.encode({MEMBER: kept} if is_nested and not is_chosen else kept)

    def only_label(self, label: Any) -> bytes:
        """What may be stored of a late label."""
        return self._codec.encode({self._settings.id_field: 0, self._settings.label_field: label})

    def _read_together(self, values: Sequence[Any]) -> Batch | None:
        """A column at a time. None unless every record is usable and fits the layout."""
        layout = self._layout
        if not (layout and (records := layout.decode(values))):
            return None
        ids = [record.id for record in records]
        if max(map(len, values)) > MAX_RECORD_BYTES or not _ID_TYPES.issuperset(map(type, ids)):
            return None
        labels = [record.label for record in records]
        if self._settings.label_value is not None:
            labels = [self._settings.label_value] * len(records)
        try:
            truths = _class_names(labels)
        except RecordError:
            return None
        features = layout.with_features(records)
        if not all(features) and not all(map(_is_usable, ids, features, truths)):
            return None
        times = [record.time for record in records]
        return Batch(range(len(values)), values, ids, times, features, labels, truths)

    def _read_each(self, values: Sequence[Value]) -> tuple[Batch, list[Rejection]]:
        records, rejections, widest = [], [], 0
        names: dict[str, Any] = {}
        for row, value in enumerate(values):
            try:
                fields = self._decode(value)
                names |= fields
                widest = max(widest, len(fields))
                records.append((row, value, *self._take_apart(fields)))
            except (Unusable, RecordError) as error:
                rejections.append(Rejection(row, error.reason, str(error)))
        if self._layout:
            self._layout.extend(list(names), widest)
        columns = map(list, zip(*records, strict=True)) if records else ([] for _ in range(7))
        return Batch(*columns), rejections

    def _decode(self, value: Value) -> dict[str, Any]:
        if not isinstance(value, bytes):
            raise value or Unusable("tombstone", "the record has no value")
        if len(value) > MAX_RECORD_BYTES:
            raise Unusable("size", f"{len(value):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
        return self._codec.decode(value)

    def _take_apart(self, fields: dict[str, Any]) -> tuple[Any, ...]:
        """A record's id, time, features, label and class name."""
        id_field, label_field, time_field = self.selection.special
        record_id, label = take(fields, id_field), take(fields, label_field)
        if self._settings.label_value is not None:
            label = self._settings.label_value
        if type(record_id) not in _ID_TYPES:
            raise Unusable("id", f"field {id_field!r} must be text or a number")
        time, truth = take(fields, time_field), class_name(label)
        features = self.selection.features(fields)
        if not _is_usable(record_id, features, truth):
            if self._settings.labels_only:
                lacking = id_field if record_id is None else label_field
                raise Unusable("empty", f"a label needs a value in the field {lacking!r}")
            raise Unusable("empty", "no features, and not both an id and a label")
        return record_id, time, features, label, truth


def _is_usable(record_id: Any, features: Features | None, truth: str | None) -> bool:
    return features is not None or (record_id is not None and truth is not None)


def _class_names(labels: list[Any]) -> list[str | None]:
    """Each class is named once, unless the types are mixed: a dict takes 1 and True for one."""
    if set(map(type, labels)) - {type(None)} not in ({str}, {int}, {bool}, set()):
        return list(map(class_name, labels))
    names = {label: class_name(label) for label in set(labels)}
    return [names[label] for label in labels]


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
