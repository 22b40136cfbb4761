"""The wait and the default label that a join has had, since a restart may change them.

What was learned under earlier ones stands, and is not learned again.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ranlsh_worker.join_settings import JoinSettings, memory_for
from ranlsh_worker.processing.shared.verdicts import Verdict, verdict_of
from ranlsh_worker.serde.codecs import JSON


class Era(NamedTuple):
    read: int
    """The seq of the first row that was read in it."""
    released: int
    """The seq of the first record whose wait ended in it."""
    wait: int
    default_label: str
    """As JSON, or empty."""

    @property
    def default(self) -> Verdict | None:
        return verdict_of(self.default_label.encode(), "default") if self.default_label else None

    @property
    def memory(self) -> int:
        return memory_for(self.wait)


class Eras:
    def __init__(
        self, flat: Sequence[Any], settings: JoinSettings, read: int, released: int
    ) -> None:
        """`flat` is what the join's last owner left. The `settings` hold from here on."""
        size, label = len(Era._fields), settings.default_label
        self._eras = [Era(*flat[at : at + size]) for at in range(0, len(flat), size)]
        default = "" if label is None else JSON.encode(label).decode()
        self.now = Era(read, released, settings.wait, default)
        if not self._eras or self._eras[-1][2:] != self.now[2:]:
            self._eras.append(self.now)

    def flat(self) -> tuple[int | str, ...]:
        return tuple(item for era in self._eras for item in era)

    def of_reading(self, seq: int) -> Era:
        return next((era for era in self._eras[:0:-1] if era.read <= seq), self._eras[0])

    def of_release(self, record: int) -> Era:
        return next((era for era in self._eras[:0:-1] if era.released <= record), self._eras[0])

    def drop_before(self, seq: int) -> None:
        while len(self._eras) > 1 and self._eras[1].read <= seq:
            del self._eras[0]
