"""The wait and the default label that a join has had, since a restart may change them.

What was learned under earlier ones stands, and is not learned again.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ranlsh_worker.join.resolution import ResolvedLabel, resolved
from ranlsh_worker.join.settings import JoinSettings, memory_for
from ranlsh_worker.serde.formats.codecs import JSON


class Epoch(NamedTuple):
    read: int
    """The seq of the first row that was read in it."""
    released: int
    """The seq of the first record whose wait ended in it."""
    wait: int
    default_label: str
    """As JSON, or empty."""

    @property
    def default(self) -> ResolvedLabel | None:
        return resolved(self.default_label.encode(), "default") if self.default_label else None

    @property
    def memory(self) -> int:
        return memory_for(self.wait)


class Epochs:
    def __init__(
        self, flat: Sequence[Any], settings: JoinSettings, read: int, released: int
    ) -> None:
        """`flat` is what the join's last owner left. The `settings` hold from here on."""
        size, label = len(Epoch._fields), settings.default_label
        self._epochs = [Epoch(*flat[at : at + size]) for at in range(0, len(flat), size)]
        default = "" if label is None else JSON.encode(label).decode()
        self.now = Epoch(read, released, settings.wait, default)
        if not self._epochs or self._epochs[-1][2:] != self.now[2:]:
            self._epochs.append(self.now)

    def flat(self) -> tuple[int | str, ...]:
        return tuple(item for epoch in self._epochs for item in epoch)

    def of_reading(self, seq: int) -> Epoch:
        return next((epoch for epoch in self._epochs[:0:-1] if epoch.read <= seq), self._epochs[0])

    def of_release(self, record: int) -> Epoch:
        return next(
            (epoch for epoch in self._epochs[:0:-1] if epoch.released <= record), self._epochs[0]
        )

    def drop_before(self, seq: int) -> None:
        while len(self._epochs) > 1 and self._epochs[1].read <= seq:
            del self._epochs[0]
