"""How a record relates to an earlier one with the same id."""

from typing import Any

from ranlsh_worker.join.pending import PendingRecords
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.settings import is_added

Values = dict[Any, Any]


def own_values(records: PendingRecords, row: int) -> Values:
    """The fields that a record was sent with, and not those that the worker has added."""
    features = codec_for(records.format).decoder(Any)(records.features[row])
    pairs = features.items() if isinstance(features, dict) else enumerate(features)
    return {name: value for name, value in pairs if value is not None and not is_added(str(name))}


def is_another_record(first: Values, later: Values) -> bool:
    """A change leaves most fields alone. Where it does not, the id has been used again."""
    changed = sum(later.get(name, value) != value for name, value in first.items())
    return 2 * changed > len(first)


def is_partial(first: Values, later: Values) -> bool:
    """As an update that leaves out what it did not change. It is not worth learning."""
    return not later.keys() >= first.keys()
