"""What NAME.history holds: checkpoints of the model, and which of them to keep."""

from collections.abc import Sequence

import msgspec

from ranlsh_worker.learning.commands import Forget, InForce, installed

MOST_CHECKPOINTS = 32
MOST_BYTES = 256 << 20
_FEWEST_CHECKPOINTS = 4


class HistoryEntry(msgspec.Struct, frozen=True, tag_field="kind", kw_only=True):
    id: str
    offset: int
    """Of NAME.examples, up to which the model had read."""
    timestamp: float
    commands: InForce = ()
    blocks: tuple[str, ...] = ()
    """Only as it is stored, in format 2: the ids of the blocks that come before `commands`."""
    format: int = 1


class Saved(HistoryEntry, frozen=True, kw_only=True):
    """A model that is in the history, in parts."""

    examples_id: str
    build: str
    """The release and the kind of CPU that learned it."""
    size: int
    crc32: int
    first_part: int | None = None
    """Where the parts begin. None while they are being written."""

    @property
    def ancestor(self) -> str:
        return installed(self.commands).candidate

    def leads_to(self, in_force: InForce) -> bool:
        """Whether the model under these commands was once this one."""
        differing = set(in_force).symmetric_difference(self.commands)
        if any(isinstance(each, Forget) and each.start < self.offset for each in differing):
            return False
        return self.ancestor == installed(in_force).candidate


class Origin(Saved, frozen=True, tag="origin"):
    """The application's first model. Of several, the first in the log counts."""


class Checkpoint(Saved, frozen=True, tag="checkpoint"):
    """The model that served at its offset."""


class Candidate(Saved, frozen=True, tag="candidate"):
    """A model that an install command names."""

    @property
    def ancestor(self) -> str:
        return self.id


class Tried(HistoryEntry, frozen=True, tag="tried"):
    """How far a backtest read. Its id is the hash of the model that it saved."""

    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()


class Serving(HistoryEntry, frozen=True, tag="serving"):
    """A worker's word that it has carried out the commands up to here."""


class Rebuilding(HistoryEntry, frozen=True, tag="rebuilding"):
    """How far a worker has come with that. Each worker has one id for both."""


class CommandBlock(HistoryEntry, frozen=True, tag="commands"):
    """A run of commands that entries share. Its id is their hash."""


AnyEntry = Origin | Checkpoint | Candidate | Tried | Serving | Rebuilding | CommandBlock


def newest(saved: Sequence[Saved], up_to: float = float("inf")) -> Saved | None:
    """Of the models that have served."""
    served = [each for each in saved if each.offset <= up_to and not isinstance(each, Candidate)]
    return max(served, key=lambda each: each.offset, default=None)


def leading_to(saved: Sequence[Saved], in_force: InForce) -> list[Saved]:
    """The oldest first."""
    return sorted((each for each in saved if each.leads_to(in_force)), key=lambda each: each.offset)


def surplus(saved: Sequence[Saved], horizon: float, erased_before: int = 0) -> list[Saved]:
    """Checkpoints thin out with age. One from before the time `horizon` stays, to go back to.

    It does not if nothing has been learned since, or if it lies before the offset `erased_before`.
    """
    if not (last := newest(saved)):
        return []
    usable = leading_to(saved, last.commands)
    kept = sorted(saved, key=lambda each: each.offset)
    anchors = [[e for e in some if e.timestamp <= horizon][-1:] for some in (kept, usable)]
    needed = [*anchors[0], *anchors[1], *usable[-2:], last]
    is_idle = any(each.offset == last.offset and each.timestamp <= horizon for each in usable)
    needed = [each for each in needed if each.offset >= (last.offset if is_idle else erased_before)]
    kept = [each for each in kept if each.timestamp > horizon or each in needed]
    needed += [each for each in usable if each in kept][:1]
    while len(kept) > MOST_CHECKPOINTS or (
        len(kept) > _FEWEST_CHECKPOINTS and sum(each.size for each in kept) > MOST_BYTES
    ):
        # The one to go leaves the gap that is smallest for its distance from the present.
        gaps = {
            at: (kept[at + 1].offset - kept[at - 1].offset) / (last.offset - kept[at].offset + 1)
            for at in range(1, len(kept) - 1)
            if isinstance(kept[at], Checkpoint) and kept[at] not in needed
        }
        if not gaps:
            break
        del kept[min(gaps, key=gaps.__getitem__)]
    return [each for each in saved if each not in kept]
