"""Records on their way to a log."""

from collections.abc import Sequence
from typing import NamedTuple

from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.serde.input.batch import Headers


class Records(NamedTuple):
    """For one log, in columns."""

    log: Log
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None] | None = None
