"""The options that say how records are encoded and wrapped, on their way in and out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ranlsh_worker.cli.options.declare import EXISTING_FILE, names, option, options, read_properties
from ranlsh_worker.errors import UserError
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.serde.formats.schema_readers import registry_for
from ranlsh_worker.serde.output.notations import avro_schema
from ranlsh_worker.settings import (
    ENVELOPES,
    FORMATS,
    OUTPUT_FORMATS,
    RecordSettings,
    RegistryAccess,
    option_for,
)


def id_source(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text not in (None, "key", "value") and not (
        str(text).startswith("header:") and text != "header:"
    ):
        raise click.BadParameter(f"{text!r} is not key, header:NAME or value.")
    return text


record_options = options(
    option("--envelope", type=click.Choice(ENVELOPES), help="What the records are wrapped in."),
    option(
        "--id-from",
        metavar="key|header:NAME",
        callback=id_source,
        help="Where the id is, if not in the value.",
    ),
    option("--exact-ids", is_flag=True, help="Ids match only if they are spelled the same."),
    option("--copy", metavar="A,B", callback=names, help="Fields to repeat in the prediction."),
    option(
        "--output-format",
        type=click.Choice(OUTPUT_FORMATS),
        help="How predictions are encoded.  [default: msgpack for msgpack, else json]",
    ),
)

registry_options = options(
    option("--schema-registry", metavar="URL", help="Where Avro's and Protobuf's schemas are."),
    option(
        "--registry-config",
        type=EXISTING_FILE,
        help="A file of the registry client's properties, for TLS and accounts.",
    ),
)

format_options = options(
    option("--format", type=click.Choice(FORMATS), default="json", help="The input's encoding."),
    registry_options,
    option(
        "--proto-descriptor",
        type=EXISTING_FILE,
        callback=lambda context, parameter, path: path and path.read_bytes(),
        help="Read Protobuf by this descriptor set instead.",
    ),
    option("--proto-message", metavar="NAME", help="The records' message in that set."),
    option(
        "--copy-headers",
        metavar="A,B",
        callback=names,
        help="Headers to repeat in the prediction, besides the trace's.",
    ),
)


def resolve_formats(given: dict[str, Any]) -> None:
    """Turn these options' values into those of the settings, in place."""
    if given.get("id_from") == "value":
        given["id_from"] = None
    if "format" not in given:
        _resolve_for_file(given)
        return
    registry = registry_access(given["schema_registry"], given.pop("registry_config"))
    given["schema_registry"] = registry
    has_descriptor = given["proto_descriptor"] is not None
    formats = {given["format"], given.get("labels_format")}
    if has_descriptor and "protobuf" not in formats:
        raise UserError("--proto-descriptor is for --format protobuf.")
    if not has_descriptor and (given["proto_message"] or given.get("labels_proto_message")):
        raise UserError("A message's name is for --proto-descriptor. A registry needs none.")
    if registry and formats.union([given["output_format"]]).isdisjoint({"avro", "protobuf"}):
        raise UserError(
            "--schema-registry is for --format avro or protobuf, and for --output-format avro. "
            "JSON needs none, even with a schema id in front."
        )


def registry_access(url: str | None, path: Path | None) -> RegistryAccess | None:
    properties = read_properties(path) if path else {}
    listed = properties.pop("url", None)
    if path and not (url or listed):
        raise UserError("--registry-config needs --schema-registry URL, or a line url=URL.")
    url = url or listed
    return RegistryAccess(url, tuple(properties.items())) if url else None


def _resolve_for_file(given: dict[str, Any]) -> None:
    """A row's key is its id, as `produce` sends it. Only a CloudEvent has anything like headers."""
    if given.get("output_format") in ("msgpack", "avro"):
        raise UserError("A file of predictions is JSON Lines. Use --output-format json or connect.")
    if given.get("id_from") == "key":
        given["id_from"] = None
    if given.get("labels_id_from") == "key":
        given["labels_id_from"] = "value"
    for prefix in ("", "labels_"):
        envelope = given.get(f"{prefix}envelope") or given["envelope"]
        if str(given.get(f"{prefix}id_from")).startswith("header:") and envelope != "cloudevents":
            instead = option_for(f"{prefix}id_field")
            raise UserError(f"A file's rows have no headers. Name the id's column with {instead}.")
    if given.get("envelope") and given.get("label_delay"):
        raise UserError("--label-delay cannot take labels out of an --envelope. Leave one out.")


def check_formats(settings: RecordSettings) -> None:
    if settings.envelope == "connect" and settings.format != "json":
        raise UserError(
            f"{settings.option('envelope')} connect is for JSON. Connect's other converters "
            "write no envelope: leave it out."
        )
    if settings.output_format == "avro" and settings.schema_registry is None:
        raise UserError("--output-format avro needs --schema-registry URL.")


def with_output_schema(settings: RecordSettings, topic: str) -> RecordSettings:
    """Register the predictions' schema, if they are Avro, so that writing one needs no registry."""
    if settings.output_format != "avro" or settings.schema_registry is None:
        return settings
    registry = registry_for("avro", settings.schema_registry)
    return replace(settings, output_schema_id=registry.register(*output_subject(settings, topic)))


def output_subject(settings: RecordSettings, topic: str) -> tuple[str, str]:
    """Its name and its schema."""
    return f"{topic}-value", JSON.encode(avro_schema(settings)).decode()
