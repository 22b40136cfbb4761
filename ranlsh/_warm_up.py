"""Getting every kernel ready before it is needed."""

import zlib

import numpy as np

from ranlsh._entities.entities import Entities
from ranlsh._learners.catalogue import MODELS
from ranlsh._model import Model
from ranlsh._native.cache import CPUS

_COUNT = 130


def warm_up(kind: str = MODELS[0]) -> None:
    """Load or compile the kernels of this kind of model now, so that no record waits for them."""
    rng, model = np.random.default_rng(0), Model(kind)
    numbers = rng.integers(100, size=(_COUNT, 3)).tolist()
    records = [{"a": a, "b": b, "c": c, "text": f"from {a} to {b}"} for a, b, c in numbers]
    labels = [a > 50 for a, _, _ in numbers]
    for _ in range(2):
        model.learn(records, labels)
        model.flush()
    model.predict(records[:2], reasons=1).top(1)
    model.explain(records[0])
    entities = Entities(["a+b"])
    entities.enrich(records, labels)
    entities.to_bytes()
    entities.overlay().enrich(records)


def compiled_for() -> str:
    """The CPU that the kernels in use were compiled for, on which their last bits depend."""
    Model()  # It needs a kernel.
    names = (f"{name}-{zlib.crc32(more.encode()):08x}" if more else name for _, name, more in CPUS)
    return "+".join(sorted(names))
