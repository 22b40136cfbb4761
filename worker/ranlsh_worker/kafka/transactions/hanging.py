"""Noticing that a transaction stays open on some log, although it has ended."""

import logging
import threading
from collections.abc import Iterable

from confluent_kafka import KafkaException

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import describe
from ranlsh_worker.kafka.client.offsets import Log, stable_ends
from ranlsh_worker.kafka.transactions.output_ranges import log_of
from ranlsh_worker.kafka.transactions.state import OutputRange

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 3.0
_SECONDS_TO_SETTLE = 1.0

_Begins = dict[Log, int]
"""Where a transaction begins on each log."""


class HangingTransactions:
    """A producer's next commit on a log ends what it left open there, which mends a lost marker.

    So only quiet logs are looked at, unless that next commit would be wrong or will never come.
    """

    def __init__(self, settings: Application) -> None:
        self._settings = settings
        self._last: _Begins = {}
        self._stuck: _Begins = {}
        self._is_urgent = False
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="hanging", daemon=True).start()

    def watch(self, ranges: Iterable[OutputRange]) -> None:
        """Those of a transaction that has just ended."""
        self._last |= {log_of(s): s.first for s in sorted(ranges, key=lambda s: -s.first)}

    def insist(self) -> None:
        """The last transaction was aborted, or its producer is given up."""
        self._is_urgent = True

    def forget(self) -> None:
        """A restore is about to settle everything."""
        self._last = {}

    def hanging(self) -> list[Log]:
        """To be asked before each transaction."""
        if self._is_urgent:
            self._is_urgent = False
            return list(self._open_after_a_wait())
        return list(self._unchanged(self._stuck))

    def close(self) -> None:
        self._closed.set()

    def _open_after_a_wait(self) -> _Begins:
        deadline, left = self._settings.cluster.clock.monotonic() + _SECONDS_TO_SETTLE, self._last
        while left := dict(left.items() & self._stable_ends(left).items()):
            if self._settings.cluster.clock.monotonic() > deadline:
                break
            self._settings.cluster.clock.sleep(0.02)
        return left

    def _run(self) -> None:
        before: _Begins = {}
        open_before: _Begins = {}
        done: _Begins = {}
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            quiet = dict(self._unchanged(before).items() - done.items())
            before = self._last.copy()
            try:
                stable = self._stable_ends(quiet)
            except KafkaException as error:
                log.debug("the logs' ends are unknown: %s", describe(error))
                continue
            # Markers can be slow while leaders change, so it takes a second look.
            self._stuck = dict(quiet.items() & stable.items() & open_before.items())
            open_before = stable
            done |= {each: at for each, at in quiet.items() if stable[each] > at}

    def _stable_ends(self, logs: _Begins) -> _Begins:
        return stable_ends(self._settings.cluster, self._settings.name, logs) if logs else {}

    def _unchanged(self, begins: _Begins) -> _Begins:
        return {each: at for each, at in begins.items() if self._last.get(each) == at}
