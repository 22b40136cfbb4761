"""Telling the joins how far this worker's logs of records and labels have been read."""

from ranlsh_worker.join.pending import LogWatermark, WatermarkBatch, encode
from ranlsh_worker.join.progress import JoinProgress
from ranlsh_worker.join.watermarks import LogClock
from ranlsh_worker.kafka.client.log_ends import LogEnds, Probe
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.runtime.outbox import Outbox

_HELD_MS, _BUSY_MS, _IDLE_MS = 0, 250, 1000
"""Between watermarks. A backlog that is held waits for them."""


class WatermarkSender:
    """Watermarks tell of committed positions only, so any task's outbox may carry them all.

    They go only to the joins that have something to do, so an idle application writes nothing.
    """

    def __init__(self, ends: LogEnds, joins: JoinProgress) -> None:
        self.clocks: dict[Log, LogClock] = {}
        self._ends, self._joins = ends, joins
        self._asked_at = 0

    def send(self, outbox: Outbox, now: int, is_held: bool) -> None:
        if not (due := self._joins.due(now)):
            return
        if (probe := self._ends.answer()) and (watermarks := self._watermarks(probe, now)):
            message = encode(WatermarkBatch(watermarks))
            for where in due:
                outbox.add(Records(where, [None], [message]))
        heard_at = max((clock.heard_at for clock in self.clocks.values()), default=0)
        is_busy = now - heard_at < 20 * _IDLE_MS
        if now >= self._asked_at + (_HELD_MS if is_held else _BUSY_MS if is_busy else _IDLE_MS):
            self._asked_at = now
            self._ends.ask(self.clocks)

    def _watermarks(self, probe: Probe, now: int) -> list[LogWatermark]:
        watermarks = []
        for where in self.clocks.keys() & probe.ends.keys():
            clock, partitions = self.clocks[where], probe.partitions[where.topic]
            clock.probed(probe.at, probe.ends[where])
            if reading := clock.reading(now):
                watermarks.append(LogWatermark(*where, partitions, *reading, *clock.labels))
        return watermarks
