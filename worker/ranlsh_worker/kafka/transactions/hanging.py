"""Noticing that a transaction stays open on some log, although it has ended."""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import describe, timed_out
from ranlsh_worker.kafka.client.offsets import Log, held_offsets, stable_ends
from ranlsh_worker.kafka.transactions.missing_outputs import aborted_among
from ranlsh_worker.kafka.transactions.state import OutputRange
from ranlsh_worker.kafka.transactions.writer import Outdated

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 3.0
_SECONDS_TO_SETTLE = 1.0
_TRANSACTIONS_REMEMBERED = 100

_Offsets = dict[Log, int]


class HangingTransactions:
    """A producer's next marker on a log also decides what it left open there.

    A commit thus mends a lost marker, so only quiet logs are looked at. An abort undoes the commit
    before it, so after one that commit is looked for.
    """

    def __init__(self, settings: Application) -> None:
        self._settings, self._clock = settings, settings.cluster.clock
        self._begins: dict[Log, deque[int]] = defaultdict(
            lambda: deque(maxlen=_TRANSACTIONS_REMEMBERED)
        )
        """Where this worker's transactions begin on each log."""
        self._last: _Offsets = {}
        self._committed: _Offsets = {}
        """Where the last commit begins."""
        self._doubted: _Offsets = {}
        """Those of them that an abort has followed."""
        self._stuck: _Offsets = {}
        self._is_urgent = False
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="hanging", daemon=True).start()

    def committed(self, ranges: Iterable[OutputRange]) -> None:
        self._committed |= self._ended(ranges)

    def aborted(self, ranges: Iterable[OutputRange]) -> None:
        self._ended(ranges)
        self._doubted, self._committed = self._doubted | self._committed, {}
        self.insist()

    def insist(self) -> None:
        """The next commit would publish what was aborted, or will come from another producer."""
        self._is_urgent = True

    def forget(self) -> None:
        """A restore is about to settle everything."""
        self._last, self._committed, self._doubted = {}, {}, {}

    def check(self) -> None:
        """Before each transaction. `Outdated` means not yet, and any other exception a restore."""
        hanging = self._open_after_a_wait() if self._is_urgent else self._unchanged(self._stuck)
        self._is_urgent = False
        if hanging:
            raise timed_out(f"the one before stays open on {_topics(hanging)}")
        if self._doubted:
            self._confirm()

    def close(self) -> None:
        self._closed.set()

    def _ended(self, ranges: Iterable[OutputRange]) -> _Offsets:
        begins = {each.log: each.first for each in sorted(ranges, key=lambda each: -each.first)}
        for where, offset in begins.items():
            self._begins[where].append(offset)
        self._last |= begins
        return begins

    def _confirm(self) -> None:
        cluster, group, doubted = self._settings.cluster, self._settings.name, self._doubted
        held = held_offsets(cluster, group, doubted)
        doubted = {where: offset for where, offset in doubted.items() if offset in held[where]}
        if any(end <= doubted[where] for where, end in self._stable_ends(doubted).items()):
            raise Outdated(KafkaError(KafkaError.CONCURRENT_TRANSACTIONS))  # another worker's
        if lost := dict(aborted_among(self._settings, set(doubted.items()))):
            cause = f"its abort has undone the commit before it on {_topics(lost)}"
            raise KafkaException(KafkaError(KafkaError.INVALID_TXN_STATE, cause))
        self._doubted = {}

    def _open_after_a_wait(self) -> _Offsets:
        deadline, left = self._clock.monotonic() + _SECONDS_TO_SETTLE, self._last
        while (left := self._own(self._stable_ends(left))) and self._clock.monotonic() < deadline:
            self._clock.sleep(0.02)
        return left

    def _run(self) -> None:
        before: _Offsets = {}
        open_before: _Offsets = {}
        done: _Offsets = {}
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            quiet = dict(self._unchanged(before).items() - done.items())
            before = self._last.copy()
            try:
                stable = self._stable_ends(quiet)
            except KafkaException as error:
                log.debug("the logs' ends are unknown: %s", describe(error))
                continue
            # Markers can be slow while leaders change, so it takes a second look.
            still_open = self._own(dict(stable.items() & open_before.items()))
            self._stuck, open_before = {each: quiet[each] for each in still_open}, stable
            done |= {each: at for each, at in quiet.items() if stable[each] > at}

    def _stable_ends(self, logs: _Offsets) -> _Offsets:
        return stable_ends(self._settings.cluster, self._settings.name, logs) if logs else {}

    def _own(self, stable: _Offsets) -> _Offsets:
        """Of these stable ends, those at which a transaction of this worker begins."""
        return {each: at for each, at in stable.items() if at in self._begins[each]}

    def _unchanged(self, begins: _Offsets) -> _Offsets:
        return {each: at for each, at in begins.items() if self._last.get(each) == at}


def _topics(logs: Iterable[Log]) -> str:
    return ", ".join(sorted({each.topic for each in logs}))
