"""A stand-in for the schema registry, as far as the worker uses it, and records for it."""

import base64
import io
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import UUID

import fastavro

FIELDS = [
    {"name": "id", "type": "string"},
    {"name": "x", "type": ["null", "double"]},
    {"name": "label", "type": ["null", "string"]},
]
AT = {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}
SCHEMAS = {
    1: {"type": "record", "name": "Event", "fields": FIELDS},
    2: {"type": "record", "name": "Event", "fields": [AT, *FIELDS]},
}
ACCOUNT = "reader:s3cret"
UNKNOWN = 404, {"error_code": 40403, "message": "Schema not found"}


def basic(account):
    return "Basic " + base64.b64encode(account.encode()).decode()


class Registry(HTTPServer):
    """Set `fault` to a status, or to "hang up", and every request gets that."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fault, self.unknown, self.read_only = None, UNKNOWN, False
        self.authorization = basic(ACCOUNT)
        self.schemas = {number: {"schema": json.dumps(each)} for number, each in SCHEMAS.items()}
        self.subjects, self.requests = {}, []

    @property
    def url(self):
        return f"http://{ACCOUNT}@127.0.0.1:{self.server_port}"

    def add(self, schema, subject="", **more):
        """Returns the id of an Avro schema."""
        return self.register(subject, {"schema": json.dumps(schema), **more})

    def register(self, subject, entry):
        number = self.find(entry) or len(self.schemas) + 1
        self.schemas[number] = entry
        versions = self.subjects.setdefault(subject, [])
        versions += [number] * (number not in versions)
        return number

    def find(self, entry):
        return next((number for number, each in self.schemas.items() if each == entry), None)

    def get(self, path, query):
        self.requests.append(path)
        number, more = None, {}
        if path == "/schemas/types":
            return 200, ["AVRO", "JSON", "PROTOBUF"]
        if found := re.fullmatch(r"/schemas/(?:ids/(\d+)|guids/(.*))", path):
            number = int(found[1] or UUID(found[2]))
        elif found := re.fullmatch(r"/subjects/(.*)/versions/(\d+)", path):
            subject, version = found[1], int(found[2])
            number = dict(enumerate(self.subjects.get(subject, []), 1)).get(version)
            more = {"subject": subject, "version": version, "id": number}
        if (entry := self.schemas.get(number)) is None:
            return self.unknown
        if entry.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            more["schema"] = 'syntax = "proto3";'
        return 200, entry | more

    def post(self, path, entry):
        entry = {name: each for name, each in entry.items() if each and each != "AVRO"}
        if found := re.fullmatch(r"/subjects/(.*)/versions", path):
            if self.read_only:
                return 403, {"error_code": 40301, "message": "User is denied operation Write"}
            return 200, {"id": self.register(found[1], entry)}
        subject, number = path.removeprefix("/subjects/"), self.find(entry)
        if number not in (versions := self.subjects.get(subject, [])):
            return UNKNOWN
        return 200, entry | {
            "subject": subject,
            "id": number,
            "version": versions.index(number) + 1,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.answer(lambda: self.server.get(unquote(url.path), parse_qs(url.query)))

    def do_POST(self):
        entry = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(lambda: self.server.post(unquote(urlsplit(self.path).path), entry))

    def answer(self, usually):
        if (fault := self.server.fault) == "hang up":
            return
        if self.headers["Authorization"] != self.server.authorization:
            fault = fault or 401
        status, body = (fault, {"error_code": fault, "message": "no"}) if fault else usually()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def running_registry(tls=None):
    with Registry() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def avro_body(schema, value):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, value)
    return body.getvalue()


def avro(schema_id, **fields):
    return framed(schema_id, avro_body(SCHEMAS[schema_id], {"x": None, "label": None, **fields}))
