"""Batches as pandas, Polars, Arrow and NumPy hold them. None of the first three is imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ranlsh._features.table import Table
from ranlsh._features.values import Record, RecordError


def as_records(records: Any) -> Sequence[Record]:
    if isinstance(records, list | Table):
        return records
    if isinstance(records, Mapping):
        raise RecordError("bad_features", "expected a list of records: for one, use a *_one method")
    columns = _columns_of(records)
    return Table(columns) if columns else _as_list(records)


def as_labels(labels: Any) -> list[Any]:
    if isinstance(labels, list):
        return labels
    if isinstance(labels, np.ndarray) and labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if (columns := _columns_of(labels)) is None:
        return _as_list(labels)
    if len(columns) != 1:
        raise ValueError(f"a frame of labels must have one column, not {len(columns)}")
    return columns.popitem()[1]


def _columns_of(frame: Any) -> dict[str, list[Any]] | None:
    if hasattr(frame, "column_names"):  # Arrow
        columns = frame.to_pydict()
    elif hasattr(frame, "get_columns"):  # Polars
        columns = frame.to_dict(as_series=False)
    elif hasattr(frame, "iloc") and frame.ndim == 2:  # pandas
        columns = frame.to_dict("list")
    else:
        return None
    return {str(name): column for name, column in columns.items()}


def _as_list(values: Any) -> list[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)
