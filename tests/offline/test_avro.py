"""Avro input, against a small schema registry."""

import ssl
import subprocess
from datetime import UTC, date, datetime, time
from decimal import Decimal
from urllib.parse import quote
from uuid import UUID

import pytest

from ranlsh_worker.errors import Pause, UserError
from ranlsh_worker.learning.snapshot import snapshot
from ranlsh_worker.settings import RegistryAccess
from tests.support.offline import answers, feed, reasons, worker
from tests.support.records import partition_for, read, settings_for
from tests.support.registry import ACCOUNT, avro, avro_body, basic, framed, running_registry

GOOD = avro(1, id="a", x=1.0)


def partition_on(registry, account=ACCOUNT, scheme="http", **properties):
    url = f"{scheme}://{account and account + '@'}127.0.0.1:{registry.server_port}"
    access = RegistryAccess(url, tuple((k.replace("_", "."), v) for k, v in properties.items()))
    return partition_for(format="avro", schema_registry=access)


def record(name="R", **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def read_one(registry, schema, body, **more):
    value = framed(registry.add(schema, **more), body)
    return read(settings_for(registry, format="avro"), [value])[0]


def test_records_of_two_schema_versions_read_as_their_json_would(registry):
    values = [
        avro(1, id="a", x=1.0, label="low"),
        avro(2, id="b", x=9.0, at=datetime(2024, 5, 1, tzinfo=UTC)),
        avro(1, id="b", label="high"),
        avro(1, id="c", x=8.0),
    ]
    records = [
        {"id": "a", "x": 1.0, "label": "low"},
        {"id": "b", "x": 9.0, "at": "2024-05-01T00:00:00Z"},
        {"id": "b", "label": "high"},
        {"id": "c", "x": 8.0},
    ]
    outcome = feed(partition_on(registry), values)
    assert answers(outcome) == answers(feed(worker(), records))
    assert outcome.label_events == {"joined": 1}


def test_records_at_fault_are_rejected(registry):
    good = avro(1, id="a", x=1.0)
    values = [b'{"x": 1, "y": 2}', good[:-4], b"\0\0\0\0\x63" + good[5:], None, good]
    outcome = feed(partition_on(registry), values)
    assert reasons(outcome) == ["format", "format", "schema", "tombstone"]
    assert outcome.predictions.rows == [4]


@pytest.mark.parametrize("fault", ["hang up", 503, 429, 404])
def test_an_outage_pauses_with_nothing_changed_and_nothing_rejected(registry, fault):
    partition = partition_on(registry)
    feed(partition, [avro(1, id="a", x=1.0)])
    before = partition.model.to_bytes()
    chunk = [avro(1, id="a", label="low"), avro(2, id="b", x=2.0, at=0)]

    registry.fault = fault
    with pytest.raises(Pause, match="schema registry") as pause:
        feed(partition, chunk)
    assert partition.model.to_bytes() == before
    assert "s3cret" not in f"{pause.value} {partition.settings} {before}"

    registry.fault = None
    outcome = feed(partition, chunk)
    assert (outcome.rejections, answers(outcome)[0]["prediction"]) == ([], "low")


def test_a_wrong_password_is_named_but_not_shown(registry):
    with pytest.raises(UserError, match="refused access") as error:
        feed(partition_on(registry, "reader:mistyped"), [avro(1, id="a", x=1.0)])
    assert "mistyped" not in str(error.value)


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


MONEY = logical("bytes", "decimal", precision=30, scale=2)
VARIABLE = record("V", scale="int", value="bytes") | {
    "connect.name": "io.debezium.data.VariableScaleDecimal"
}


@pytest.mark.parametrize(
    ("kind", "written", "expected"),
    [
        (MONEY, Decimal("-12.50"), -12.5),
        (["null", MONEY], Decimal("0.07"), 0.07),
        (MONEY | {"scale": 0}, Decimal(2**53 + 1), 2**53 + 1),
        (MONEY | {"type": "fixed", "name": "F", "size": 16}, Decimal("3.25"), 3.25),
        (VARIABLE, {"scale": 3, "value": b"\x04\xd2"}, 1.234),
        (logical("int", "date"), date(1969, 12, 31), "1969-12-31"),
        (logical("int", "time-millis"), time(13, 45), "13:45:00"),
        (logical("long", "timestamp-micros"), 1_500_000, "1970-01-01T00:00:01.500000Z"),
        (logical("long", "timestamp-nanos"), 10**9, "1970-01-01T00:00:01Z"),
        (logical("long", "local-timestamp-millis"), 1000, "1970-01-01T00:00:01"),
        ({"type": "int", "connect.name": "io.debezium.time.Date"}, 1, "1970-01-02"),
        (logical("long", "timestamp-millis"), 2**63 - 1, None),
        (logical("string", "uuid"), "", ""),
        (logical("string", "date"), "May", "May"),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", "B"),
    ],
)
def test_values(registry, kind, written, expected):
    body = avro_body(record(n="int", v=kind), {"n": 1, "v": written})
    found = read_one(registry, record(n="int", v=kind), body).get("v")
    assert (found, type(found)) == (expected, type(expected))


def test_a_default_that_does_not_fit_its_field_is_no_obstacle(registry):
    schema = record() | {"fields": [{"name": "port", "type": "string", "default": None}]}
    assert read_one(registry, schema, b"\x08Kiel") == {"port": "Kiel"}


def test_references_are_followed_also_along_two_ways(registry):
    def reference(name):
        return {"name": name, "subject": name, "version": 1}

    registry.add(record("Port", code="string"), "Port")
    registry.add(record("Leg", to="Port"), "Leg", references=[reference("Port")])
    schema, both = record(leg="Leg", home="Port"), [reference("Leg"), reference("Port")]
    found = read_one(registry, schema, b"\2a\2b", references=both)
    assert found == {"leg": {"to": {"code": "a"}}, "home": {"code": "b"}}


def test_records_that_would_exhaust_the_stack_or_the_memory_are_rejected(registry):
    chain = record(next=["null", "R"], n="int")
    assert read_one(registry, chain, b"\2\0\2\4") == {"next": {"next": None, "n": 1}, "n": 2}
    assert read_one(registry, chain, b"\2" * 300_000).reason == "format"
    for nothing in ("null", record("Empty")):
        schema = record(n="int", items={"type": "array", "items": nothing})
        assert read_one(registry, schema, b"\2\0")["n"] == 1
        assert read_one(registry, schema, b"\2" + avro_body("long", 2**62)).reason == "format"


def test_the_schema_may_be_named_by_a_guid_and_in_a_header(registry):
    frame, body = b"\1" + UUID(int=1).bytes, GOOD[5:]
    headers = [None, [("__value_schema_id", frame)]]
    found = read(settings_for(registry, format="avro"), [frame + body, body], headers=headers)
    assert found == [{"id": "a", "x": 1.0}] * 2


@pytest.mark.parametrize("answer", [(404, "Not Found"), (404, {"error_code": 404}), (403, {})])
@pytest.mark.parametrize("first", [[], [GOOD]], ids=["at the start", "later"])
def test_a_schema_id_that_cannot_be_had_costs_only_its_record(registry, answer, first):
    registry.unknown = answer
    values = [*first, framed(2**31, b"x"), framed(99, b"x"), GOOD]
    outcome = feed(partition_on(registry), values)
    assert reasons(outcome) == ["format", "schema"]
    assert len(answers(outcome)) == len(first) + 1


@pytest.mark.parametrize("spelling", [str, lambda text: quote(text, safe=":")])
def test_a_password_may_hold_any_character(registry, spelling):
    account = "key:a/b+c#d?e@f,g:h"
    registry.authorization = basic(account)
    assert len(answers(feed(partition_on(registry, spelling(account)), [GOOD]))) == 1


def test_a_bearer_token_over_tls(tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "ca.pem")
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=r -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    token = {
        "bearer_auth_credentials_source": "STATIC_TOKEN",
        "bearer_auth_token": "t0ken",
        "bearer_auth_logical_cluster": "lsrc-1",
        "bearer_auth_identity_pool_id": "pool-1",
    }
    with running_registry(tls) as registry:
        registry.authorization = "Bearer t0ken"
        with pytest.raises(UserError, match=r"ssl\.ca\.location"):
            feed(partition_on(registry, "", "https", **token), [GOOD])
        partition = partition_on(registry, "", "https", ssl_ca_location=certificate, **token)
        assert len(answers(feed(partition, [GOOD]))) == 1
    assert "t0ken" not in f"{partition.settings} {snapshot(partition.settings, partition.model)}"


def test_a_uuid_in_sixteen_bytes_is_its_usual_text(registry):
    schema = record(id={"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}, x="int")
    assert read_one(registry, schema, UUID(int=7).bytes + b"\2")["id"] == str(UUID(int=7))
