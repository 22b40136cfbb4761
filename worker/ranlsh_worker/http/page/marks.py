"""What the charts mark: suspicious stretches of labels, and the commands that were given."""

import threading
from typing import Any

from ranlsh_worker.audit.commanding import in_words
from ranlsh_worker.audit.past import past_of
from ranlsh_worker.audit.timeline import stretch_facts, time_of
from ranlsh_worker.http.page.tail import Tail, newest
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.learning.commands import Command, commands_in
from ranlsh_worker.learning.contradictions import ContradictionDetector
from ranlsh_worker.learning.examples import Audited, read_examples

_FIRST_LOOK = 500_000
"""Offsets of NAME.examples."""
_MOST_SHOWN = 20


class Marks:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._tail: Tail | None = None
        self._detector = ContradictionDetector()
        self._commands: dict[int, Command] = {}
        self._facts: dict[str, Any] = {"is_read": False, "stretches": [], "commands": []}
        self._has_news = True

    def read(self, application: Application) -> dict[str, Any]:
        with self._lock:
            tail = self._tail if self._tail and not self._tail.is_stale else self._open(application)
            for _, chunk in tail.read():
                changes = self._detector.see(chunk.offsets, read_examples(chunk, Audited))
                commands = {each.offset: each for each in commands_in(chunk)}
                self._commands |= commands
                self._has_news |= bool(changes or commands)
            if self._has_news and tail.is_current:
                self._facts, self._has_news = self._describe(application), False
            return self._facts

    def close(self) -> None:
        with self._lock:
            if self._tail:
                self._tail.close()
            self._tail = None

    def _open(self, application: Application) -> Tail:
        self.close()
        self._detector, self._has_news = ContradictionDetector(), True
        topic = application.examples
        self._tail = Tail(application, topic, newest(application, topic, _FIRST_LOOK))
        return self._tail

    def _describe(self, application: Application) -> dict[str, Any]:
        past = past_of(application.cluster, application.name, may_be_lost=True)
        in_force = {each.offset: each for each in past.in_force}
        commands = sorted((self._commands | in_force).items())[-_MOST_SHOWN:]
        self._commands = dict(commands)
        stretches = [each for each in self._detector.stretches if each.start in past.held]
        return {
            "is_read": True,
            "stretches": [stretch_facts(past, each) for each in stretches[-_MOST_SHOWN:]],
            "commands": [
                {
                    "offset": offset,
                    "time": time_of(past, offset) if offset in past.held else None,
                    "words": in_words(command),
                    "in_force": offset in in_force,
                }
                for offset, command in commands
            ],
        }
