"""What the routes ask of an application. Requests that come together are answered together."""

import asyncio
import logging
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain
from typing import Annotated, TypeVar

import msgspec
from confluent_kafka import KafkaException
from starlette.exceptions import HTTPException

from ranlsh import Label, Model, RecordError, class_name
from ranlsh_worker.http.bodies import MAX_ITEMS, unavailable, unusable
from ranlsh_worker.http.enrolment import await_settings, enrolled
from ranlsh_worker.http.gathering import Gatherer, Job
from ranlsh_worker.http.live import LiveModel
from ranlsh_worker.http.messages import Posted
from ranlsh_worker.http.own_past import OwnPast, Unread
from ranlsh_worker.http.recorder import Places, Recorder
from ranlsh_worker.http.scorer import Refused
from ranlsh_worker.kafka.client.cluster import Cluster, describe, stop_if_hopeless
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.stored_settings import SettingsLog, differ
from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.input.records import MAX_ID_LENGTH

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_FOLLOW_SECONDS, _CATCH_UP_SECONDS, _SETTINGS_SECONDS = 0.1, 0.02, 0.5
_MOST_WAITING = 20 * MAX_ITEMS
_AWAY = "Kafka is not taking records. Send the request again, with the same ids"


class PostedLabel(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(max_length=MAX_ID_LENGTH)] | int | float
    label: str | int | float | bool


class Service:
    """Making one loads the model. Its methods raise HTTPException: 4xx, or 503 without Kafka."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._stored = SettingsLog(cluster, name)
        self._seen = enrolled(await_settings(cluster, name, self._stored), self._stored)
        self.live = cluster.while_unknown(partial(LiveModel, self._seen))
        self._recorder = Recorder(self._seen)
        cluster.while_unknown(self._recorder.connect)
        self._stored.follow()
        self.recorded = {"record": 0, "label": 0}
        self._gatherer, self._lock = Gatherer(), asyncio.Lock()

    @property
    def settings(self) -> WorkerSettings:
        """Those that the workers have now."""
        return self.live.settings

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.live.replica.model.classes

    @property
    def is_ready(self) -> bool:
        return self._recorder.is_open

    async def predict(self, records: Sequence[bytes], *, record: bool = True) -> list[Fields]:
        """Each record is a JSON object. Without `record` it leaves no trace."""
        if not records:
            return []
        if not record:
            posted = await self._checked(lambda: self.live.score(records, False), len(records))
            return [each.answer or {} for each in posted]
        if not self.is_ready or self._gatherer.records > _MOST_WAITING:
            raise unavailable("too many records wait" if self.is_ready else _AWAY)
        return await self._gatherer.add(records)

    async def what_if(self, features: Sequence[Fields], reasons: int = 8) -> list[Fields]:
        """For features as they were served, their past among them. It leaves no trace."""
        settings = self.settings.records
        answers = await self._checked(lambda: self.live.what_if(features, settings), len(features))
        settings = replace(settings, reasons=reasons, threshold=None)
        why = await self._checked(lambda: self.live.what_if(features, settings), len(features))
        pairs = zip(answers, why, strict=True)
        return [answer | {"reasons": other.get("reasons", [])} for answer, other in pairs]

    async def ask_model(self, question: Callable[[Model], Result]) -> Result:
        return await self._alone(lambda: question(self.live.replica.model))

    async def label(self, labels: Sequence[PostedLabel]) -> None:
        """Returns once Kafka has them."""
        if not self.settings.has_join:
            raise HTTPException(409, "under --label-wait 0s no record waits for a label")
        for row, each in enumerate(labels):
            try:
                if class_name(each.label) is None:
                    raise unusable("field 'label' is blank", row, len(labels))
            except RecordError as error:
                raise unusable(f"field 'label': {error}", row, len(labels)) from None
        if not self.is_ready:
            raise unavailable(_AWAY)
        now = self.settings.cluster.clock.now()
        delivery = self._recorder.send([Posted(each.id, now, each.label) for each in labels])
        if await asyncio.shield(delivery) is None:
            raise unavailable(_AWAY)
        self.recorded["label"] += len(labels)

    async def run(self) -> None:
        """Until it is cancelled, or something fails for good."""
        duties = self._answer(), self._follow(), self._follow_settings(), self._recorder.watch()
        tasks = list(map(asyncio.ensure_future, duties))
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        self._stored.close()
        self.live.close()

    async def _alone(self, work: Callable[[], Result]) -> Result:
        """Embedding is slow enough to keep off the loop. For all else that costs too much."""
        async with self._lock:
            return await asyncio.to_thread(work) if self.settings.records.embed else work()

    async def _checked(self, work: Callable[[], Result], count: int) -> Result:
        try:
            return await self._alone(work)
        except Refused as refused:
            row, reason = min(refused.reasons.items())
            raise unusable(reason, row, count) from None

    async def _answer(self) -> None:
        while True:
            jobs = await self._gatherer.take(self.settings.records.max_chunk or MAX_ITEMS)
            await self._answer_together(jobs)
            await asyncio.sleep(0)

    async def _answer_together(self, jobs: list[Job]) -> None:
        """A request with a record that cannot be used fails whole, and the others go on."""
        records = list(chain.from_iterable(job.records for job in jobs))
        try:
            posted, past, unread = await self._alone(partial(self._score, records))
        except Refused as refused:
            starts = [0, *accumulate(len(job.records) for job in jobs)]
            for row, reason in sorted(refused.reasons.items()):
                at = bisect_right(starts, row) - 1
                jobs[at].fail(unusable(reason, row - starts[at], len(jobs[at].records)))
            if others := [job for job in jobs if not job.answers.done()]:
                return await self._answer_together(others)
            return self._gatherer.answered(jobs)
        except Exception as error:  # a bug, which must not stop the server or fail other requests
            if len(jobs) == 1:
                return jobs[0].fail(error)
            for job in jobs:
                await self._answer_together([job])
            return None
        delivery = self._recorder.send(posted)
        delivery.add_done_callback(lambda _: self._reply(jobs, posted, delivery.result()))
        if past and unread:
            delivery.add_done_callback(lambda _: past.settle(unread, delivery.result()))

    def _score(self, records: list[bytes]) -> tuple[list[Posted], OwnPast | None, Unread | None]:
        posted, past = self.live.score(records, True), self.live.past
        return posted, past, past.expect(posted) if past else None

    def _reply(self, jobs: list[Job], posted: list[Posted], places: Places | None) -> None:
        self._gatherer.answered(jobs)
        if places is None:
            for job in jobs:
                job.fail(unavailable(_AWAY))
            return
        answers, start = [each.answer or {} for each in posted], 0
        for answer, place in zip(answers, places, strict=True):
            answer["partition"], answer["offset"] = place
        for job in jobs:
            with suppress(asyncio.InvalidStateError):  # it was cancelled
                job.answers.set_result(answers[start : start + len(job.records)])
            start += len(job.records)
        self.recorded["record"] += len(posted)

    async def _follow(self) -> None:
        while True:
            has_more = False
            try:
                has_more = await self._alone(lambda: self.live.poll())
            except KafkaException as error:
                stop_if_hopeless(error.args[0])
                log.warning("the model is not kept up to date for now: %s", describe(error))
            await asyncio.sleep(_CATCH_UP_SECONDS if has_more else _FOLLOW_SECONDS)

    async def _follow_settings(self) -> None:
        """The old model answers until one is loaded under the new settings."""
        while True:
            await asyncio.sleep(_SETTINGS_SECONDS)
            if (latest := self._stored.latest) and latest is not self._seen:
                try:
                    latest = await asyncio.to_thread(enrolled, latest, self._stored)
                    if differ(latest, self.settings):
                        await self._replace(await asyncio.to_thread(LiveModel, latest))
                    self._seen = latest
                except KafkaException as error:
                    stop_if_hopeless(error.args[0])
                    log.warning("the changed settings are not taken up yet: %s", describe(error))

    async def _replace(self, successor: LiveModel) -> None:
        async with self._lock:
            former, self.live = self.live, successor
        log.info("answering by the application's changed settings")
        await asyncio.to_thread(former.close)
