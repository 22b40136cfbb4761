"""Gathering requests. Most of what it costs to answer one is the same for a hundred."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from ranlsh_worker.serde.formats.codecs import Fields

_LEAST_WAIT, _WAIT_PER_REQUEST, _LONGEST_WAIT = 0.003, 0.0001, 0.008
_PLENTY_OF_RECORDS = 200


class Job(NamedTuple):
    records: Sequence[bytes]
    answers: asyncio.Future[list[Fields]]

    def fail(self, error: Exception) -> None:
        if not self.answers.done():
            self.answers.set_exception(error)


class Gatherer:
    """It waits for as many requests as were just open at once. So a lone caller never waits."""

    def __init__(self) -> None:
        self.records = 0
        """How many are waiting."""
        self._jobs: deque[Job] = deque()
        self._expected = 1
        self._is_due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    def add(self, records: Sequence[bytes]) -> asyncio.Future[list[Fields]]:
        loop = asyncio.get_running_loop()
        self._jobs.append(job := Job(records, loop.create_future()))
        self.records += len(records)
        if len(self._jobs) >= self._expected or self.records >= _PLENTY_OF_RECORDS:
            self._is_due.set()
        elif self._timer is None:
            seconds = min(_LEAST_WAIT + _WAIT_PER_REQUEST * self._expected, _LONGEST_WAIT)
            self._timer = loop.call_later(seconds, self._is_due.set)
        return job.answers

    async def take(self, most_records: int) -> list[Job]:
        """No request is split, so the last may go past that many."""
        await self._is_due.wait()
        jobs, left = [], self.records - most_records
        while self._jobs and self.records > left:
            jobs.append(self._jobs.popleft())
            self.records -= len(jobs[-1].records)
        if self._timer:
            self._timer.cancel()
        self._timer, self._expected = None, len(jobs) + 1
        if not self._jobs:
            self._is_due.clear()
        return jobs

    def answered(self, jobs: Sequence[Job]) -> None:
        self._expected = len(jobs) + len(self._jobs)
