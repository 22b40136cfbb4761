from importlib.resources import files

import numpy as np
import pytest


@pytest.fixture(scope="session")
def digits():
    """Pendigits, shuffled: vectors and classes."""
    rows = np.loadtxt(files("ranlsh_worker") / "data/pendigits.csv.gz", delimiter=",", skiprows=1)
    np.random.default_rng(0).shuffle(rows)
    return rows[:, :-1], rows[:, -1].astype(int)
