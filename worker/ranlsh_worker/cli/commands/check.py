"""`ranlsh check`: whether `run` would work."""

import json
from collections.abc import Iterator
from dataclasses import replace

import click
from confluent_kafka.admin import AdminClient

from ranlsh_worker.check import records
from ranlsh_worker.check.findings import Findings
from ranlsh_worker.check.rights import check_rights
from ranlsh_worker.check.sample import latest
from ranlsh_worker.check.state import check_state, check_stores
from ranlsh_worker.check.topics import check_sources, check_topics
from ranlsh_worker.cli.options.declare import option
from ranlsh_worker.cli.options.formats import output_subject
from ranlsh_worker.cli.options.help import HelpByJob
from ranlsh_worker.cli.options.worker import worker_options
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS
from ranlsh_worker.kafka.topics.admin import names_controller, partition_count
from ranlsh_worker.logs import one_line
from ranlsh_worker.runtime.restore import with_first_input
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.formats.schema_readers import registry_for

_FIELDS_SHOWN = 100
_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command(cls=HelpByJob)
@worker_options
@option("--sample", type=click.IntRange(1), default=2000, help="The latest records to look at.")
@option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def check(settings: WorkerSettings, sample: int, as_json: bool, **_: object) -> int:
    """Say whether `run` would work with these options, and how it would read the records.

    It changes nothing, and disturbs no running worker. The exit status is 1 if `run` would fail.
    """
    findings = Findings()
    with findings.about("connection"):
        admin = settings.cluster.connect()
        findings.add("ok", "connection", f"Kafka answers at {settings.cluster.brokers}")
        _check_cluster(admin, settings, sample, findings)
    if as_json:
        found = [each._asdict() for each in findings.found]
        report = {"samples": findings.samples, "fields": findings.fields}
        click.echo(json.dumps({"ok": findings.ok, "findings": found, **report}))
    else:
        click.echo("\n".join(_lines(findings)))
    return int(not findings.ok)


def _check_cluster(
    admin: AdminClient, settings: WorkerSettings, sample: int, findings: Findings
) -> None:
    if settings.has_http and not partition_count(admin, settings.http):
        findings.add("ok", "topics", f"{settings.http} would be created")
        if not (settings := replace(settings, inputs=settings.topics)).inputs:
            return
    counts = check_sources(admin, settings, findings)
    if not counts.keys() >= set(settings.inputs):
        return
    settings = with_first_input(settings)
    if names_controller(admin.list_topics(settings.input, timeout=REQUEST_SECONDS)):
        topics = check_topics(admin, settings, counts, findings)
        check_rights(admin, settings, topics, findings)
        if findings.ok:
            with findings.about("state"):
                check_state(settings, topics, findings)
    else:
        message = "the cluster names no controller, so topics, rights and state go unchecked"
        findings.add("warning", "topics", message)
    if settings.has_join:
        with findings.about("state"):
            findings.add("ok", "state", check_stores(settings.stores))
    if settings.records.output_format == "avro" and (access := settings.records.schema_registry):
        with findings.about("registry"):
            subject, schema = output_subject(settings.records, settings.predictions)
            status = registry_for("avro", access).status(subject, schema)
            findings.add("ok", "registry", f"the subject {subject} is {status}")
    with findings.about("format"):
        _check_records(settings, counts, sample, findings)


def _check_records(
    settings: WorkerSettings, counts: dict[str, int], size: int, findings: Findings
) -> None:
    options, join, now = settings.records, settings.join, settings.cluster.clock.now()
    counts = {topic: count for topic, count in counts.items() if topic != settings.http}
    chunks = {topic: latest(settings, topic, count, size) for topic, count in counts.items()}
    samples = {
        topic: records.read_sample(found, options if topic in settings.inputs else join.labels)
        for topic, found in chunks.items()
    }
    late = [label for each in samples.values() for label in each.late]
    for topic, sample in samples.items():
        if topic in settings.inputs:
            findings.fields |= records.read_fields(sample, dict(late), options)
        records.judge_format(topic, sample, findings)
        records.judge_times(topic, sample, findings)
    for topic in settings.topics:
        if (sample := samples[topic]).ids:
            findings.samples[topic] |= records.judge_ids(sample, findings)
            findings.samples[topic] |= records.judge_labels(sample, late, join, findings)
            records.judge_entities(topic, chunks[topic], options, findings)
            disk = records.judge_disk(chunks[topic], options, join, now)
            findings.add(
                "ok", "disk", f"{topic}: {disk or 'no record would wait, so none is needed'}"
            )


def _lines(findings: Findings) -> Iterator[str]:
    for level, subject, message in findings.found:
        yield f"{click.style(f'{level:<8}', fg=_COLOURS[level])}{subject:<12}{one_line(message)}"
    if fields := [(one_line(name), how) for name, how in findings.fields.items()]:
        width = min(max(len("Field"), *(len(name) for name, _ in fields)), 40)
        yield f"\n{'Field':<{width}}  Read as"
        yield from (f"{name:<{width}}  {one_line(how)}" for name, how in fields[:_FIELDS_SHOWN])
        if len(fields) > _FIELDS_SHOWN:
            yield f"and {len(fields) - _FIELDS_SHOWN:,} more, which --json lists"
    yield f"\n`ranlsh run` would {'work' if findings.ok else 'fail'} with these options."
