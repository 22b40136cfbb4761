"""What a join knows beyond its store. It goes into the state topic with each commit."""

from typing import NamedTuple

import msgspec

from ranlsh_worker.join.outages import Outages
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.transactions.state import Note
from ranlsh_worker.migrate.pending import upgraded_note
from ranlsh_worker.serde.formats.codecs import JSON

NEVER = 2**62


class SettingsEpoch(NamedTuple):
    """A restart may change the default label. What was learned under an earlier one stands."""

    read: int
    """The seq of the first row that was read in it."""
    released: int
    """The seq of the first record whose wait ended in it."""
    wait: int
    default_label: str
    """As JSON, or empty."""


class JoinState(msgspec.Struct):
    """A row's `seq` is its message's offset times MOST_ROWS, plus its place in the message."""

    released: int = 0
    """The seq of the first record whose wait is not over."""
    forgotten: int = 0
    """The offset of the first message that is remembered."""
    forgotten_time: int = -NEVER
    """Of the latest record that is not. One as old that comes now may be a copy of any of those."""
    waiting: int = 0
    """Records whose wait is not over, and that have no label."""
    settled: int = 0
    """The offset of the first message whose labels may still be early, and not unmatched."""
    skew: int = 0
    """By how much labels have been dated before their records."""
    epochs: list[SettingsEpoch] = []
    outages: Outages = msgspec.field(default_factory=Outages)
    deadline: int = NEVER
    """The event time at which the next wait ends."""
    due: int = NEVER
    """The join has nothing to do, and needs no watermark, before this time."""

    @classmethod
    def from_note(cls, note: Note) -> "JoinState":
        if isinstance(note[0], str):
            return msgspec.json.decode(note[0], type=cls)
        return msgspec.convert(upgraded_note(note) | {"due": 0}, cls)

    def note(self) -> Note:
        return (JSON.encode(self).decode(),)

    def begin_epoch(self, settings: JoinSettings, read: int) -> None:
        """The settings hold from here on."""
        label = settings.default_label
        default = "" if label is None else JSON.encode(label).decode()
        if not self.epochs or self.epochs[-1][2:] != (settings.wait, default):
            self.epochs.append(SettingsEpoch(read, self.released, settings.wait, default))

    def epoch_of_reading(self, seq: int) -> SettingsEpoch:
        if self.epochs[-1].read <= seq:
            return self.epochs[-1]
        return next((each for each in self.epochs[:0:-1] if each.read <= seq), self.epochs[0])

    def default_given(self, record: int) -> bytes:
        """To a record whose wait is over. Empty if there was none."""
        later = (each for each in self.epochs[:0:-1] if each.released <= record)
        return next(later, self.epochs[0]).default_label.encode()

    def drop_epochs_before(self, seq: int) -> None:
        while len(self.epochs) > 1 and self.epochs[1].read <= seq:
            del self.epochs[0]
