"""A server's tables of entities: those of the log, with its own latest records laid over them."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from time import thread_time

from ranlsh import Entities
from ranlsh_worker.entities.follower import EntityFollower
from ranlsh_worker.entities.options import new_tables
from ranlsh_worker.http.messages import ActivityRow, Posted, activities_of, reached
from ranlsh_worker.runtime.settings import WorkerSettings

_MOST_UNREAD = 100_000
"""While no worker runs, they pile up."""
_REST_PER_WORK, _LONGEST_REST = 30, 1.0


@dataclass(slots=True)
class Unread:
    """Records that a worker has yet to pass on to NAME.entities."""

    rows: list[ActivityRow]
    places: Sequence[tuple[int, int]] = ()
    """Their partitions and offsets in NAME.http, once Kafka has them."""
    is_lost: bool = False


class OwnPast:
    def __init__(self, settings: WorkerSettings, stopping: threading.Event) -> None:
        empty = new_tables(settings.records, settings.join)
        self.follower = EntityFollower(settings, empty, stopping)
        self._unread: deque[Unread] = deque()
        self._count, self._has_losses = 0, False
        self._reached: dict[int, int] = {}
        self._top: Entities | None = None
        self._clock, self._not_before = settings.cluster.clock, 0.0

    def tables(self) -> Entities:
        """Whatever is added to them must go to `expect`, or else call for `reset`."""
        if self._top is None:
            started, self._top = thread_time(), self.follower.base.overlay()
            for activity in activities_of(row for each in self._unread for row in each.rows):
                self._top.fold(activity)
            rest = min(_REST_PER_WORK * (thread_time() - started), _LONGEST_REST)
            self._not_before = self._clock.monotonic() + rest
        return self._top

    def reset(self) -> None:
        self._top = None

    def expect(self, records: Sequence[Posted]) -> Unread:
        self._unread.append(unread := Unread([each.activity for each in records if each.activity]))
        self._count += len(unread.rows)
        if self._count > _MOST_UNREAD:
            while self._count > _MOST_UNREAD // 2:
                self._count -= len(self._unread.popleft().rows)
            self.reset()
        return unread

    def settle(self, unread: Unread, places: Sequence[tuple[int, int]] | None) -> None:
        """None says that Kafka has not taken them. If it has after all, the log brings them."""
        unread.places = places or ()
        unread.is_lost = places is None
        self._has_losses |= unread.is_lost

    def poll(self) -> None:
        """After any news the unread are laid over anew, so with many it looks seldom."""
        if self._clock.monotonic() < self._not_before:
            return
        keys = self.follower.poll()
        self._reached.update(filter(None, map(reached, keys)))
        if keys or self._has_losses:
            self._has_losses = False
            self._prune()

    def close(self) -> None:
        self.follower.close()

    def _prune(self) -> None:
        for each in self._unread:
            if each.places:
                pairs = zip(each.rows, each.places, strict=True)
                left = [pair for pair in pairs if pair[1][1] > self._reached.get(pair[1][0], -1)]
                each.rows, each.places = [row for row, _ in left], [place for _, place in left]
        self._unread = deque(each for each in self._unread if each.rows and not each.is_lost)
        self._count = sum(len(each.rows) for each in self._unread)
        self.reset()
