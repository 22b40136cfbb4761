"""Options that are left out keep the values that the application has stored."""

import functools
import hashlib
import logging
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

import click

from ranlsh import Model
from ranlsh_worker.audit.past import past_of
from ranlsh_worker.cli.options.declare import Command, as_given, names, option
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import explained
from ranlsh_worker.runtime.settings import OptionValue, WorkerSettings
from ranlsh_worker.runtime.stored_settings import find_settings
from ranlsh_worker.settings import EMBEDDED_NAME, FIELD_TYPES, RecordSettings, option_for

log = logging.getLogger(__name__)

Options = dict[str, OptionValue]

_NEVER_STORED = {
    *("--name", "--clear", "--start-at", "--skip-expired", "--sample", "--json"),
    *("--state-dir", "--registry-config", "--metrics-host", "--metrics-port"),
}
"""Besides those for logs and for reaching Kafka, which do not come this far."""
_DESCRIPTOR = "--proto-descriptor"
"""Its file is stored with the settings, and its option only as a checksum."""
_ACCOUNT = re.compile(r"(?:^|(?<=,)|(?<=//))(?!\w+://)(?:(?!://).)*@")
"""In a list of URLs."""


def stored_options(command: Command) -> Command:
    """Goes beneath `cluster_options`. The command gets `options`, and as `stored` the settings
    that were found, or the error that says why none could be read.
    """

    @functools.wraps(command)
    def with_stored(clear: tuple[str, ...], **values: Any) -> Any:
        context = click.get_current_context()
        declared = {
            each.opts[-1]: each
            for each in context.command.params
            if each.name in values and each.opts[-1] not in _NEVER_STORED
        }
        given = dict(_given(context, declared))
        left_out = declared.keys() - given.keys() - _cleared(clear, declared, given)
        given = {flag: value for flag, value in given.items() if value}
        values["name"] = _name(values["name"], values["input"])
        Application(values["cluster"], values["name"], values["input"])  # refuses a bad name
        try:
            with explained():
                stored = find_settings(values["cluster"], values["name"])
        except UserError as failure:
            return _without_kafka(command, failure, values | {"options": given})
        kept: Options = {}
        if stored:
            before = {f: value for f, value in _options_of(stored).items() if f in declared}
            kept = _fitting_the_model({f: v for f, v in before.items() if f in left_out}, stored)
            values |= {str(declared[f].name): _value(declared[f], kept[f], stored) for f in kept}
            if values["embedder"] and values["embedder"] == before.get("--embedder"):
                values["embedder"] = stored.records.embedder  # at the revision that it had then
            if kept:
                log.info("keeping the stored %s (--clear NAME drops one)", _in_words(kept))
            tell_changes(before, kept | given)
        return command(options=kept | given, stored=stored, **values)

    help = "Options whose stored values are to go, such as ignore,labels. Any other that is left "
    help += "out keeps the value that it had at the last start."
    return option("--clear", metavar="A,B", callback=names, help=help)(with_stored)


def _name(name: str | None, inputs: tuple[str, ...]) -> str:
    if not (name or inputs):
        raise click.UsageError("Missing option '--input', or the '--name' of an application.")
    if not name and len(set(inputs)) > 1:
        raise click.UsageError("Several inputs need a --name, which names the output topics.")
    return name or inputs[0]


def _without_kafka(command: Command, failure: UserError, values: dict[str, Any]) -> Any:
    """The options are still looked over, so that all that is wrong is told at once."""
    try:
        return command(stored=failure, **values)
    except UserError as error:
        raise failure if error is failure else UserError(f"{failure} Besides: {error}") from None


def _given(
    context: click.Context, declared: Mapping[str, click.Parameter]
) -> Iterator[tuple[str, OptionValue]]:
    for flag, parameter in declared.items():
        if (text := as_given(context, parameter)) is None:
            continue
        value = context.params[str(parameter.name)]
        if flag == _DESCRIPTOR:
            yield flag, _checksum(value)
        elif flag == "--schema-registry":
            yield flag, _ACCOUNT.sub("", value)
        elif getattr(parameter, "is_flag", False):
            yield flag, value
        else:
            yield flag, list(text) if parameter.multiple else text


def _cleared(clear: tuple[str, ...], declared: Mapping[str, Any], given: Options) -> set[str]:
    """Without --labels, the options for reading them go too."""
    flags = {"--" + each.lstrip("-") for each in clear}
    for flag in flags - declared.keys():
        raise click.UsageError(f"--clear {flag[2:]}: no option of that name is ever stored.")
    for flag in flags & given.keys():
        raise click.UsageError(f"{flag} is both given and cleared. Keep one.")
    return flags | {f for f in declared if f.startswith("--labels-") and "--labels" in flags}


def _value(parameter: click.Parameter, text: OptionValue, stored: WorkerSettings) -> Any:
    if parameter.opts[-1] == _DESCRIPTOR:
        return stored.records.proto_descriptor
    return parameter.process_value(click.get_current_context(), text)


def _fitting_the_model(kept: Options, stored: WorkerSettings) -> Options:
    """Options that made a model say nothing of another that has been imported since."""
    records = stored.records
    of_models = map(option_for, ("model", "embed", *FIELD_TYPES, *records.model_settings))
    if not kept.keys().isdisjoint(of_models):
        with suppress(UserError), explained():  # the worker will say what is wrong
            model = past_of(stored.cluster, stored.name).latest.model
            outdated = set(map(option_for, _contradicted(records, model)))
            return {flag: value for flag, value in kept.items() if flag not in outdated}
    return kept


def _contradicted(records: RecordSettings, model: Model) -> Iterator[str]:
    actual = {"model": model.kind, **model.settings}
    for name, value in {"model": records.model, **records.model_settings}.items():
        if actual.get(name) != value:
            yield name
    yield from (kind for name, kind in records.types.items() if model.types.get(name) != kind)
    if not model.types.keys() >= set(records.embeddings.values()):
        yield from ("embed", "embedder")


def _options_of(stored: WorkerSettings) -> Mapping[str, OptionValue]:
    """Settings that came from no options, as an earlier release's do, are spelled as options."""
    if stored.options:
        return stored.options
    records, join, defaults = stored.records, stored.join, RecordSettings()
    values = {each.name: getattr(records, each.name) for each in fields(records)}
    values["features"] = tuple(n for n in records.features if not EMBEDDED_NAME.fullmatch(n))
    values = {name: value for name, value in values.items() if value != getattr(defaults, name)}
    values |= {**records.model_settings, "default_label": join.default_label}
    if join.wait != JoinSettings.wait:
        values["label_wait"] = f"{join.wait / 1000:.15g}s"
    options: Options = {option_for(n): _spelled(v) for n, v in values.items() if v is not None}
    options |= {"--input": list(stored.topics), "--labels": list(join.topics)}
    options |= {"--exact-ids": records.exact_ids}
    options |= {"--no-learn": not records.learn, "--http": stored.has_http}
    return {flag: value for flag, value in options.items() if value}


def _spelled(value: Any) -> str:
    if isinstance(value, bytes):
        return _checksum(value)
    if isinstance(value, bool):
        return str(value).lower()
    return ",".join(value) if isinstance(value, tuple) else str(value)


def _checksum(file: bytes) -> str:
    return f"sha256:{hashlib.sha256(file).hexdigest()[:16]}"


def tell_changes(before: Mapping[str, OptionValue], now: Mapping[str, OptionValue]) -> None:
    for flag in sorted(before.keys() | now.keys()):
        if before.get(flag) != now.get(flag):
            log.warning(
                "%s was %s, and is now %s", flag, *(_shown(o.get(flag)) for o in (before, now))
            )


def _in_words(options: Options) -> str:
    return " ".join(f if v is True else f"{f} {_shown(v)}" for f, v in options.items())


def _shown(value: OptionValue | None) -> str:
    if not isinstance(value, str | list):
        return "set" if value else "not set"
    return shlex.quote(value if isinstance(value, str) else ",".join(value))
