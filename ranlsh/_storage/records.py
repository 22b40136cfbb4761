"""Arrays of records as a model file holds them: a plain array for each member."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_columns(records: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: records[name] for name in records.dtype.names or ()}


def from_columns(columns: dict[str, NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A member that is not there is 0."""
    records = np.zeros(max(map(len, columns.values()), default=0), dtype)
    for name, column in columns.items():
        records[name] = column
    return records
