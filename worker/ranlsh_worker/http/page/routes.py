"""`GET /`, what that page calls, and `GET /status`. Whatever waits for Kafka has a thread."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from confluent_kafka import KafkaException
from msgspec.structs import astuple
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from ranlsh import class_name
from ranlsh_worker.audit.lookup import InputPlace
from ranlsh_worker.errors import UserError
from ranlsh_worker.http.bodies import decoded, read_body, reply, unavailable
from ranlsh_worker.http.guards import Endpoint, Gates
from ranlsh_worker.http.page import fields, records
from ranlsh_worker.http.page.desk import ClassName, Desk, DeskAction, Person
from ranlsh_worker.http.page.marks import Marks
from ranlsh_worker.http.service import PostedLabel, Service
from ranlsh_worker.kafka.client.cluster import describe
from ranlsh_worker.monitoring.status.reports import KEPT
from ranlsh_worker.monitoring.status.summary import Standing, StatusReader
from ranlsh_worker.serde.input.records import MAX_ID_LENGTH

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]

_KAFKA_SECONDS = 3.0
_SECONDS_BETWEEN_LOOKS = 30
"""For answers that another server took, and did not live to send."""
_EXAMPLES_CHECKED = 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class _OverviewQuery(msgspec.Struct):
    seconds: Annotated[int, msgspec.Meta(ge=60, le=max(KEPT.values()))] = min(KEPT.values())


class _GainQuery(msgspec.Struct):
    person: Person


class _RecordQuery(msgspec.Struct):
    id: _Id


class _PlaceQuery(msgspec.Struct):
    topic: str
    partition: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    offset: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Correction(msgspec.Struct):
    id: _Id
    label: ClassName


class _WhatIf(msgspec.Struct):
    features: str
    """As JSON, which a browser would not give back digit for digit."""
    changes: dict[str, str]


class Page:
    def __init__(self, service: Service) -> None:
        self._service, settings = service, service.settings
        self._status = StatusReader(settings.cluster, settings.name, _KAFKA_SECONDS)
        self._marks, self._desk = Marks(), Desk(settings, self._describe)
        self._turns: dict[object, asyncio.Lock] = {}

    def routes(self, gates: Gates) -> list[Route]:
        own = StaticFiles(directory=Path(__file__).with_name("static"))
        reading = (self.overview, self.marks, self.gain, self.latest, self.record, self.reasons)
        writing = (self.desk, self.label, self.what_if)
        return [
            Route("/status", gates.either(self.status)),
            Route("/", gates.page(_file(own, "index.html"))),
            Route("/page/static/plotly.min.js", gates.page(_file(_plotly(), "plotly.min.js"))),
            Route("/page/static/{name}", gates.page(_file(own))),
            *(Route(f"/page/{each.__name__}", gates.page(each)) for each in reading),
            *(Route(f"/page/{e.__name__}", gates.page(e), methods=["POST"]) for e in writing),
        ]

    @asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        sending = asyncio.create_task(self._send_answers())
        try:
            yield
        finally:
            sending.cancel()
            for part in (self._status, self._marks, self._desk):
                await self._in_turn(part, part.close)

    async def status(self, request: Request) -> Response:
        return reply(await self._of_standing(Standing.summary))

    async def overview(self, request: Request) -> Response:
        seconds, settings = _query(request, _OverviewQuery).seconds, self._service.settings

        def facts(standing: Standing) -> dict[str, Any]:
            series = standing.workload.series(seconds, standing.positive)
            return {"status": standing.summary(), "series": series}

        known = {"classes": list(self._classes()), "takes_labels": settings.has_join}
        return reply(await self._of_standing(facts) | known)

    async def marks(self, request: Request) -> Response:
        return reply(await self._in_turn(self._marks, self._marks.read, self._service.settings))

    async def desk(self, request: Request) -> Response:
        wish, settings = decoded(await read_body(request), DeskAction), self._service.settings
        if wish.action == "answer" and class_name(wish.label) is None:
            raise HTTPException(422, "an answer needs a `label` that names a class")
        if not (settings.has_requests and settings.has_join):
            return reply({"state": "no_wait" if settings.has_requests else "off"})
        return reply(await self._in_turn(self._desk, self._desk.act, settings, wish))

    async def gain(self, request: Request) -> Response:
        person = _query(request, _GainQuery).person
        counts, examples = await self._in_turn(
            self._desk, self._desk.work_of, person, _EXAMPLES_CHECKED
        )
        answers = await self._service.what_if([each for each, _ in examples], 0) if examples else []
        pairs = zip(answers, examples, strict=True)
        learned = sum(class_name(answer["prediction"]) == label for answer, (_, label) in pairs)
        return reply(counts | {"checked": len(examples), "learned": learned})

    async def latest(self, request: Request) -> Response:
        return reply(await self._in_turn(records, records.latest, self._service.settings))

    async def record(self, request: Request) -> Response:
        wanted, settings = _query(request, _RecordQuery).id, self._service.settings
        return reply(
            await self._in_turn(records, records.look_up, settings, wanted, self._describe)
        )

    async def reasons(self, request: Request) -> Response:
        place, settings = InputPlace(*astuple(_query(request, _PlaceQuery))), self._service.settings
        if place.topic not in settings.inputs:
            raise HTTPException(422, "`topic` is no input of this application")
        explain = records.explained
        return reply(await self._in_turn(explain, explain, settings, place, self._describe))

    async def label(self, request: Request) -> Response:
        correction = decoded(await read_body(request), _Correction)
        await self._service.label([self._posted(correction.id, correction.label.strip())])
        return reply({"accepted": 1}, 202)

    async def what_if(self, request: Request) -> Response:
        wish = decoded(await read_body(request), _WhatIf)
        features = decoded(wish.features.encode(), dict)
        try:
            changed = fields.changed(features, wish.changes)
            if past := self._service.live.past:
                changed = await self._service.ask_model(
                    lambda _: fields.with_past_to_match(features, changed, past.tables())
                )
        except (RecursionError, ValueError, TypeError) as error:
            raise HTTPException(422, f"`features` cannot be used: {error}") from None
        both = [features, changed]
        answers = await self._service.what_if(both, records.REASONS)
        return reply(list(map(fields.shown_answer, answers)))

    async def _send_answers(self) -> None:
        desk, idle = self._desk, _SECONDS_BETWEEN_LOOKS
        while True:
            is_time = idle >= _SECONDS_BETWEEN_LOOKS and self._service.settings.has_requests
            try:
                if (is_time or desk.has_unsent) and (due := await self._in_turn(desk, desk.due)):
                    await self._service.label([self._posted(e.id, e.label) for e in due.values()])
                    await self._in_turn(desk, desk.sent, due)
            except HTTPException as error:
                log.debug("answers from the page have to wait: %s", error.detail)
            idle = 0 if is_time else idle + 1
            await asyncio.sleep(1)

    def _describe(self, field: str, value: Any) -> str | None:
        past = self._service.live.past
        return past.follower.base.describe(field, value) if past else None

    def _classes(self) -> dict[str | None, Any]:
        return {class_name(label): label for label in self._service.classes}

    def _posted(self, record_id: str, name: str) -> PostedLabel:
        """A class that is a number stays one."""
        return PostedLabel(record_id, self._classes().get(name, name))

    async def _of_standing(self, make: Callable[[Standing], Result]) -> Result:
        return await self._in_turn(self._status, lambda: make(self._status.read()))

    async def _in_turn(self, part: object, work: Callable[..., Result], *given: Any) -> Result:
        """Each part takes one thread at most, so that the page cannot crowd out scoring."""
        try:
            async with self._turns.setdefault(part, asyncio.Lock()):
                return await asyncio.to_thread(work, *given)
        except KafkaException as error:
            raise unavailable(f"Kafka failed ({describe(error)})") from None
        except records.NotServed as error:
            raise HTTPException(404, str(error)) from None
        except UserError as error:
            raise unavailable(str(error)) from None


def _query(request: Request, kind: type[Result]) -> Result:
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(422, str(error)) from None


def _file(files: StaticFiles, name: str = "") -> Endpoint:
    async def send(request: Request) -> Response:
        response = await files.get_response(name or request.path_params["name"], request.scope)
        response.headers.update(_HEADERS)
        return response

    return send


def _plotly() -> StaticFiles:
    """The library comes with its Python package, which need not be imported for that."""
    spec = find_spec("plotly")
    if not (spec and spec.origin):
        raise UserError("The page needs the package plotly. Install ranlsh with its dependencies.")
    return StaticFiles(directory=Path(spec.origin).with_name("package_data"))
