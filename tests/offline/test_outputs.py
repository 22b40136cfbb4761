"""Predictions with a schema, and what they take over from their records."""

import json
from pathlib import Path

import jsonschema
import msgpack
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from ranlsh_worker.cli.options.formats import with_output_schema
from ranlsh_worker.errors import UserError
from tests.support.offline import answers, feed, pendigits, worker
from tests.support.records import chunk_of, partition_for, settings_for

ROWS = [row | {"id": n, "meta": {"shop": n % 3}} for n, row in enumerate(pendigits(40))]
OPTIONS = {"positive": "1", "copy": ("meta.shop", "meta", "absent")}
PUBLISHED = Path(__file__).parents[2] / "docs" / "schemas"


def as_typed(answer):
    shop = answer["fields"]["meta.shop"]
    return answer | {
        "id": str(answer["id"]),
        "prediction": None if answer["prediction"] is None else str(answer["prediction"]),
        "fields": {"meta_shop": str(shop), "meta": f'{{"shop":{shop}}}', "absent": None},
    }


@pytest.fixture(scope="module")
def plain():
    return answers(feed(partition_for(**OPTIONS), ROWS))


def test_connects_json_says_what_plain_json_says(plain):
    wrapped = answers(feed(partition_for(output_format="connect", **OPTIONS), ROWS))
    assert [each["payload"] for each in wrapped] == list(map(as_typed, plain))
    assert [field["field"] for field in wrapped[0]["schema"]["fields"]] == list(plain[0])


def test_avro_says_what_plain_json_says_and_is_written_without_the_registry(plain, registry):
    settings = settings_for(registry, output_format="avro", **OPTIONS)
    settings = with_output_schema(settings, "a.predictions")
    assert registry.subjects == {"a.predictions-value": [settings.output_schema_id]}
    registry.fault = 503
    values = feed(worker(settings), ROWS).predictions.values
    registry.fault = None
    deserialise = AvroDeserializer(SchemaRegistryClient({"url": registry.url}))
    assert list(map(deserialise, values)) == list(map(as_typed, plain))


def test_an_account_that_may_not_write_uses_a_schema_registered_for_it(registry):
    settings = settings_for(registry, output_format="avro")
    registered = with_output_schema(settings, "a")
    registry.read_only = True
    assert with_output_schema(settings, "a") == registered
    with pytest.raises(UserError, match="register what `ranlsh schema` prints"):
        with_output_schema(settings, "b")


def test_plain_json_fits_its_json_schema(plain, cli):
    schema = json.loads(
        cli("schema", "json", "--positive", 1, "--copy", "meta.shop,meta,absent")[1]
    )
    validator = jsonschema.Draft202012Validator(schema)
    assert all(map(validator.is_valid, plain))
    assert not validator.is_valid(plain[0] | {"fields": {}})


@pytest.mark.parametrize("notation", ["avro", "connect", "json"])
def test_the_published_schemas_are_todays(cli, notation):
    assert cli("schema", notation)[1] == (PUBLISHED / f"prediction.{notation}.json").read_text()


def test_copies_are_of_the_record_as_it_came():
    options = {"copy": ("note", "label", "kg", "huge"), "ignore": ("note", "huge")}
    partition = partition_for(output_format="msgpack", **options)
    records = [
        {"id": "a", "features": {"kg": 1}, "note": 2**70, "huge": "x" * 200_000},
        {"id": "a", "label": "late"},
        {"id": "b", "kg": 2, "note": [1, {"a": None}], "label": "late"},
    ]
    assert [msgpack.unpackb(v)["fields"] for v in feed(partition, records).predictions.values] == [
        {"note": str(2**70), "label": None, "kg": 1, "huge": None},
        {"note": [1, {"a": None}], "label": "late", "kg": 2, "huge": None},
    ]


def test_trace_headers_and_chosen_ones_stay_with_their_records():
    trace, tenant = ("traceparent", b"00-ab-cd-01"), ("tenant", None)
    records = [{"id": 1, "x": 1}, b"junk", {"id": 1, "label": "a"}, {"x": 2}, {"x": 3}]
    headers = [
        [trace, ("secret", b"s")],
        [trace],
        [trace],
        None,
        [("tenant", b"x" * 20_000), tenant],
    ]
    outcome = partition_for(copy_headers=("tenant",)).process(chunk_of(records, headers=headers))
    assert outcome.predictions.rows == [0, 3, 4]
    assert outcome.predictions.headers == [[trace], None, [tenant]]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--format", "avro"], "needs --schema-registry"),
        (["--output-format", "avro"], "needs --schema-registry"),
        (["--schema-registry", "http://127.0.0.1:1"], "is for --format avro or protobuf"),
        (["--format", "avro", "--schema-registry", "u:s3cret@host"], "http:// or https://"),
        (["--format", "msgpack", "--envelope", "connect"], "is for JSON"),
        (["--proto-descriptor", __file__], "is for --format protobuf"),
        (["--id-from", "header"], "header:NAME"),
        (["--copy", "a.b,a_b", "--output-format", "connect"], "both be named 'a_b'"),
    ],
)
def test_options_that_do_not_go_together(refusal, options, advice, monkeypatch):
    monkeypatch.setattr("ranlsh_worker.cli.options.stored.find_settings", lambda *_: None)
    line = refusal("run", "--brokers", "127.0.0.1:1", "--input", "a", *options)
    assert advice in line
    assert "s3cret" not in line


@pytest.mark.parametrize(
    "options",
    [{}, {"top": 1}, {"positive": "1", "threshold": 0.3, "min_confidence": 0.6, "reasons": 2}],
)
def test_a_prediction_has_the_same_bytes_alone_as_among_many(options):
    ids = [None, 7, -1.5, 2**70, 'a "b",\n', "ü\U0001f600"]
    classes = [1, False, 2.5, 'say "a",\\', "größer", None]
    rows = [
        row | {"id": ids[n % len(ids)], "label": classes[row["label"] % len(classes)]}
        for n, row in enumerate(pendigits(300))
    ]
    alone = partition_for(**options)
    each = [feed(alone, [row], start=n).predictions.values for n, row in enumerate(rows)]
    assert [[value] for value in feed(partition_for(**options), rows).predictions.values] == each
