"""The Open Inference Protocol (KServe v2) over REST, with its extension for binary tensors."""

from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ranlsh import class_name
from ranlsh_worker.http.api import is_recorded
from ranlsh_worker.http.bodies import (
    MAX_BODY_BYTES,
    check_count,
    decoded,
    read_body,
    reply,
    strict_json,
    unusable,
)
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.service import Service
from ranlsh_worker.http.tensors import InputTensor, TensorParameters, packed, records_of
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.settings import RecordSettings, is_added

_JSON_LENGTH = "Inference-Header-Content-Length"
_BYTES_PER_FIELD = 8
_VERSION = "1"
"""The model changes with every label, so only the live one has a name."""


class WantedOutput(msgspec.Struct):
    name: str
    parameters: TensorParameters | None = None


class InferenceParameters(msgspec.Struct):
    binary_data_output: bool = False
    record: bool = True


class InferenceRequest(msgspec.Struct):
    inputs: Annotated[list[InputTensor], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: Annotated[list[WantedOutput], msgspec.Meta(max_length=16)] | None = None
    parameters: InferenceParameters | None = None


def routes(service: Service, gates: Gates) -> list[Route]:
    def model_name(request: Request) -> str:
        name, asked = service.settings.name, request.path_params
        if (asked["name"], asked.get("version", _VERSION)) != (name, _VERSION):
            raise HTTPException(404, f"the only model is {name}, of version {_VERSION}")
        return name

    async def about_server(request: Request) -> Response:
        extensions = ["binary_tensor_data"]
        return reply({"name": "ranlsh", "version": version("ranlsh"), "extensions": extensions})

    async def live(request: Request) -> Response:
        return reply({"live": True})

    async def ready(request: Request) -> Response:
        named = {"name": model_name(request)} if request.path_params else {}
        return reply(named | {"ready": service.is_ready}, 200 if service.is_ready else 503)

    async def about_model(request: Request) -> Response:
        about = {"name": model_name(request), "versions": [_VERSION], "platform": "ranlsh"}
        fields = await service.ask_model(lambda model: model.fields)
        inputs = {name: _datatype(how) for name, how in fields.items() if not is_added(name)}
        outputs = _outputs(service.settings.records)
        return reply(about | {"inputs": _described(inputs), "outputs": _described(outputs)})

    async def infer(request: Request) -> Response:
        about = {"model_name": model_name(request), "model_version": _VERSION}
        asked, records = _read(await read_body(request), request.headers.get(_JSON_LENGTH))
        parameters = asked.parameters or InferenceParameters()
        datatypes = _outputs(service.settings.records)
        wanted = asked.outputs or [WantedOutput(name) for name in datatypes if name != "id"]
        for name in {each.name for each in wanted} - datatypes.keys():
            raise unusable(f"there is no output {name!r}, only {', '.join(datatypes)}")
        answers = await service.predict(records, record=is_recorded(request) and parameters.record)
        outputs = [
            _output(each, datatypes[each.name], answers, parameters.binary_data_output)
            for each in wanted
        ]
        header = about | {"id": asked.id or "", "outputs": [tensor for tensor, _ in outputs]}
        if all(data is None for _, data in outputs):
            return reply(header)
        parts = [text := JSON.encode(header), *(data or b"" for _, data in outputs)]
        headers = {_JSON_LENGTH: str(len(text))}
        return Response(b"".join(parts), 200, headers, "application/octet-stream")

    found = [
        Route("/v2", gates.api(about_server)),
        Route("/v2/health/live", gates.api(live)),
        Route("/v2/health/ready", gates.api(ready)),
    ]
    for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        found += [
            Route(model, gates.api(about_model)),
            Route(f"{model}/ready", gates.api(ready)),
            Route(f"{model}/infer", gates.api(infer), methods=["POST"]),
        ]
    return found


def _read(body: bytes, json_length: str | None) -> tuple[InferenceRequest, list[bytes]]:
    try:
        length = len(body) if json_length is None else int(json_length)
    except ValueError:
        length = -1
    if not 0 <= length <= len(body):
        raise HTTPException(400, f"{_JSON_LENGTH} must be the length of the body's JSON")
    asked = decoded(strict_json(body[:length]), InferenceRequest)
    check_count(rows := asked.inputs[0].rows)
    if rows * sum(len(each.name) + _BYTES_PER_FIELD for each in asked.inputs) > 4 * MAX_BODY_BYTES:
        raise HTTPException(413, "the inputs' names, in each record, would be too long together")
    try:
        return asked, JSON.encode_all(records_of(asked.inputs, body[length:]))
    except ValueError as error:
        raise unusable(str(error)) from None


def _outputs(settings: RecordSettings) -> dict[str, str]:
    scored = {} if settings.positive is None else {"score": "FP64"}
    return {"prediction": "BYTES", "confidence": "FP64", **scored, "id": "BYTES"}


def _output(
    wanted: WantedOutput, datatype: str, answers: list[Fields], all_binary: bool
) -> tuple[Fields, bytes | None]:
    values: list[Any] = [each.get(wanted.name) for each in answers]
    if datatype == "BYTES":
        as_text = class_name if wanted.name == "prediction" else str
        values = ["" if each is None else as_text(each) for each in values]
    tensor = {"name": wanted.name, "shape": [len(values)], "datatype": datatype}
    is_binary = wanted.parameters and wanted.parameters.binary_data
    if not (all_binary if is_binary is None else is_binary):
        return tensor | {"data": values}, None
    data = packed(values, datatype)
    return tensor | {"parameters": {"binary_data_size": len(data)}}, data


def _datatype(reading: str) -> str:
    return "FP64" if reading.startswith("number") else "BYTES"


def _described(datatypes: dict[str, str]) -> list[Fields]:
    return [{"name": name, "datatype": kind, "shape": [-1]} for name, kind in datatypes.items()]
