"""`POST /predict` and `POST /labels`."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ranlsh_worker.http.bodies import check_count, decoded, one_or_list, read_body, reply
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.service import PostedLabel, Service


def routes(service: Service, gates: Gates) -> list[Route]:
    async def predict(request: Request) -> Response:
        record = is_recorded(request)
        records, is_list = one_or_list(await read_body(request))
        answers = await service.predict(records, record=record)
        return reply(answers if is_list else answers[0])

    async def labels(request: Request) -> Response:
        body = await read_body(request)
        is_list = body.lstrip().startswith(b"[")
        posted = decoded(body, list[PostedLabel]) if is_list else [decoded(body, PostedLabel)]
        check_count(len(posted))
        await service.label(posted)
        return reply({"accepted": len(posted)}, 202)

    return [
        Route("/predict", gates.api(predict), methods=["POST"]),
        Route("/labels", gates.api(labels), methods=["POST"]),
    ]


def is_recorded(request: Request) -> bool:
    if not request.scope["query_string"]:
        return True
    given = [each.lower() for each in request.query_params.getlist("record")] or ["true"]
    if given not in (["true"], ["false"]):
        raise HTTPException(422, "the parameter 'record' must be true or false, once")
    return given == ["true"]
