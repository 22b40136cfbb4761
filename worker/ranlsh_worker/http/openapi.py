"""`GET /openapi.json`. A prediction's fields are those of the application's options."""

from importlib.metadata import version
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ranlsh_worker.http.bodies import MAX_BODY_BYTES, MAX_ITEMS, reply
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.inference import InferenceRequest
from ranlsh_worker.http.service import PostedLabel, Service
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.output.notations import json_schema

_OBJECT = {"type": "object"}
_REFUSALS = {
    401: "The token is missing or wrong",
    403: "The request comes from another site, or this part is not served",
    404: "There is no such model",
}
_BAD_POSTS = {
    400: "The body is not JSON",
    409: "No record waits for a label, under --label-wait 0s",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes, or has over {MAX_ITEMS:,} items",
    415: "The Content-Encoding is unknown",
    422: "A field cannot be used. Nothing of the request was recorded",
    503: "Kafka is not taking records. Send the request again, with the same ids",
}
_RECORD = {
    "name": "record",
    "in": "query",
    "description": "With false, the request leaves no trace.",
    "schema": {"type": "boolean", "default": True},
}


def routes(service: Service, gates: Gates) -> list[Route]:
    async def describe(request: Request) -> Response:
        return reply(document(service.settings, has_token=bool(gates.api.token)))

    return [Route("/openapi.json", gates.either(describe))]


def document(settings: WorkerSettings, *, has_token: bool) -> Fields:
    (label, inference), schemas = msgspec.json.schema_components(
        [PostedLabel, InferenceRequest], ref_template="#/components/schemas/{name}"
    )
    schemas |= {"Record": _record(settings), "Prediction": _prediction(settings)}
    schemas["Error"] = _OBJECT | {
        "properties": {"error": {"type": "string"}},
        "required": ["error"],
    }
    accepted = _OBJECT | {"properties": {"accepted": {"type": "integer"}}}
    records, predictions = (_one_or_list(_ref(name)) for name in ("Record", "Prediction"))
    name = {"name": "name", "in": "path", "required": True, "schema": {"enum": [settings.name]}}
    paths = {
        "/predict": _post("Predict a record, or a list", records, 200, predictions, _RECORD),
        "/labels": _post("Give a label, or a list", _one_or_list(label), 202, accepted),
        "/status": _get("What `ranlsh status --json` prints", "Kafka cannot be read"),
        "/v2": _get("The server, by the Open Inference Protocol"),
        "/v2/health/live": _get("Whether the server is alive"),
        "/v2/health/ready": _get("Whether it is ready", "Kafka is away"),
        "/v2/models/{name}": _get("The model's inputs and outputs", None, name),
        "/v2/models/{name}/ready": _get("Whether the model is ready", "Kafka is away", name),
        "/v2/models/{name}/infer": _post("Predict tensors", inference, 200, _OBJECT, name, _RECORD),
        "/metrics": _plain("Metrics, for Prometheus"),
        "/healthz": _plain("Whether the server is alive", security=[]),
        "/readyz": _plain("Whether Kafka takes records. If not, 503", security=[]),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": f"ranlsh: {settings.name}", "version": version("ranlsh")},
        "paths": paths,
        "security": [{"token": []}] * has_token,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _record(settings: WorkerSettings) -> Fields:
    records = settings.records
    fields = {
        records.id_field: {"type": ["string", "number", "null"]},
        records.label_field: {"type": ["string", "number", "boolean", "null"]},
    }
    about = "Any fields, as on the input. A record without an id is given one."
    return _OBJECT | {"description": about, "properties": fields, "minProperties": 1}


def _prediction(settings: WorkerSettings) -> Fields:
    """A record that is not recorded has no place."""
    schema = json_schema(settings.records)
    del schema["$schema"]
    for name in ("partition", "offset"):
        schema["properties"][name] = {"type": ["integer", "null"]}
    return schema


def _post(summary: str, body: Fields, status: int, answer: Fields, *parameters: Fields) -> Fields:
    responses = {
        status: {"description": "Done", **_json(answer)},
        **_errors(_REFUSALS | _BAD_POSTS),
    }
    operation = {"summary": summary, "parameters": parameters, "responses": responses}
    return {"post": operation | {"requestBody": {"required": True, **_json(body)}}}


def _get(summary: str, away: str | None = None, *parameters: Fields) -> Fields:
    responses = {200: {"description": "Done", **_json(_OBJECT)}, **_errors(_REFUSALS)}
    responses |= {503: {"description": away, **_json(_OBJECT)}} if away else {}
    return {"get": {"summary": summary, "parameters": parameters, "responses": responses}}


def _plain(summary: str, **more: Any) -> Fields:
    responses = {"default": {"description": "In plain text"}}
    return {"get": {"summary": summary, "responses": responses, **more}}


def _errors(causes: dict[int, str]) -> dict[int, Fields]:
    return {status: {"description": why, **_json(_ref("Error"))} for status, why in causes.items()}


def _one_or_list(item: Fields) -> Fields:
    return {"anyOf": [item, {"type": "array", "items": item, "maxItems": MAX_ITEMS}]}


def _json(schema: Fields) -> Fields:
    return {"content": {"application/json": {"schema": schema}}}


def _ref(name: str) -> Fields:
    return {"$ref": f"#/components/schemas/{name}"}
