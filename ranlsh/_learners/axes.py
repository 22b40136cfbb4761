"""The directions of the PCA hash."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dsyevd
from threadpoolctl import ThreadpoolController


class Axes(NamedTuple):
    mean: NDArray[np.float64]
    directions: NDArray[np.float64]
    """A unit vector in each column, the widest first."""
    variances: NDArray[np.float64]
    total_variance: float

    def holding(self, ratio: float) -> int:
        """How many leading directions reach this accumulation ratio; at least one."""
        short = np.cumsum(self.variances) < ratio * self.total_variance
        return min(int(short.sum()) + 1, len(self.variances))


def principal_axes(x: NDArray[np.floating], most: int) -> Axes:
    """Up to `most` principal directions of the rows of `x`."""
    mean = x.mean(axis=0, dtype=np.float64)
    centred = x - mean
    rows, width = centred.shape
    with one_thread():
        # Either product has the same eigenvalues; the smaller is quicker to decompose.
        product = centred.T @ centred if width <= rows else centred @ centred.T
        values, vectors, _ = dsyevd(product, lower=True)
        values, vectors = np.maximum(values[::-1][:most], 0), vectors[:, ::-1][:, :most]
        if width > rows:
            real = values > 1e-12 * values[0]
            vectors = centred.T @ vectors / np.sqrt(np.where(real, values, np.inf))
    return Axes(mean, np.ascontiguousarray(vectors), values / rows, float(product.trace()) / rows)


def one_thread() -> AbstractContextManager[Any]:
    """The last bits of a BLAS result change with the number of threads, and a model must not."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
