"""Telling, in a worker's log and metrics, where labels abruptly contradict its model."""

import logging
from collections.abc import Callable, Sequence

from ranlsh_worker.learning.contradictions import Comparisons, ContradictionDetector, SuspectStretch
from ranlsh_worker.learning.examples import Example
from ranlsh_worker.serving.checks import Checks

log = logging.getLogger(__name__)


class ContradictionAlarm:
    def __init__(self, name: str, on_burst: Callable[[], None]) -> None:
        self._name, self._on_burst = name, on_burst
        self._detector = ContradictionDetector()

    def see(self, offsets: Sequence[int], examples: Sequence[Example]) -> None:
        self._tell(self._detector.see(offsets, examples))

    def see_checks(self, offsets: range, batches: Sequence[Checks]) -> None:
        """For examples that were learned ahead, and so are never read back."""
        for truths, served, stated, _ in batches:
            some = Comparisons(offsets, truths, served, stated["confidence"], [0] * len(truths))
            self._tell(self._detector.compare(some))
            offsets = offsets[len(truths) :]

    def _tell(self, changes: list[SuspectStretch]) -> None:
        for stretch in changes:
            if stretch.stop is None:
                event = f"began to contradict the model at offset {stretch.start}"
            elif stretch.is_settled:
                event = f"are as they were before offset {stretch.start}, from {stretch.stop} on"
            else:
                event = (
                    f"ceased to contradict the model at offset {stretch.stop}, or it has adapted"
                )
            if stretch.stop is None or stretch.is_settled:
                self._on_burst()
            command = stretch.forget_command(self._name)
            log.warning(
                "labels %s. If they were wrong, see `ranlsh history` and `%s`", event, command
            )
