"""`ranlsh status`: whether an application is well, in one screen."""

import textwrap
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import click

from ranlsh_worker.cli.options.application import application_options, json_option, show
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import state_topic
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.monitoring.status.problems import Status
from ranlsh_worker.monitoring.status.summary import StatusReader

_VERDICTS = {"ok": "is well", "warning": "needs a look", "error": "is not serving all its records"}
_FIELDS_SHOWN = 5
_WIDTH = 100


@click.command()
@application_options
@json_option
def status(cluster: Cluster, name: str, as_json: bool, **_: Any) -> None:
    """Show workers, lag, labels, quality beside a baseline, and what looks wrong.

    The figures are the workers' own, which they report through Kafka every five seconds.
    """
    if not partition_count(cluster.connect(), state_topic(name)):
        raise UserError(f"There is no topic {state_topic(name)}. Check --name, or start a worker.")
    with closing(StatusReader(cluster, name)) as reader:
        facts = reader.read().summary()
    show(facts if as_json else None, in_lines(facts))


def in_lines(facts: Status) -> list[str]:
    lines = [f"{facts['name']} {_VERDICTS[facts['state']]}."]
    if facts["model"]:
        lines += ["", *(f"{title:<20}{text}" for title, text in _rows(facts))]
    for problem in facts["problems"]:
        lines += ["", *_hanging(problem["level"], problem["message"])]
        lines += _hanging("", problem["next_step"])
    return lines


def _rows(facts: Status) -> Iterator[tuple[str, str]]:
    recent, model, lags = facts["recent"], facts["model"], facts["lag_by_topic"]
    lately = f"in the last {_span(recent['seconds'])}"
    yield "workers", str(facts["workers"])
    yield "lag", ", ".join(f"{lag:,} on {topic}" for topic, lag in lags.items())
    rejected = f"{sum(recent['rejected'].values()):,} rejected"
    yield "records", f"{facts['records_per_second']:,.1f} a second; {rejected} {lately}"
    unmatched = f"{recent['unmatched']:,} matched nothing"
    yield "labels", f"{facts['labels_per_second']:,.1f} a second; {unmatched} {lately}"
    if facts["waiting"] is not None:
        yield "waiting", f"{facts['waiting']:,} records, for their labels"
    if (chunks := facts["chunk_seconds"])["p50"] is not None:
        yield "chunk latency", ", ".join(f"{p} {1000 * s:,.0f} ms" for p, s in chunks.items())
    yield "model", f"{model['classes']:,} classes, from {model['version']:,} examples"
    yield "selection ratio", _percent(facts["selection_ratio"])
    yield from _quality(facts["quality"])
    if fields := [each for each in facts["fields"] if each.get("relevance")][:_FIELDS_SHOWN]:
        yield "fields", ", ".join(f"{each['name']} {each['relevance']:.0%}" for each in fields)


def _quality(quality: Status) -> Iterator[tuple[str, str]]:
    title, unscored = quality["measure"].replace("_", " "), quality["unscored"]
    if quality["value"] is None:
        lacking = "labels of both kinds" if quality["scored"] else "labels for its predictions"
        yield title, f"not known yet, for want of {lacking}"
    elif "positive" in quality:
        rate = f"{_percent(quality['baseline'])} by chance (the rate of {quality['positive']!r})"
        yield title, f"{_percent(quality['value'])}, against {rate}"
        yield (
            "",
            f"precision {_percent(quality['precision'])}, recall {_percent(quality['recall'])}",
        )
    else:
        commonest = f"{_percent(quality['baseline'])} for always {quality['commonest_class']!r}"
        yield title, f"{_percent(quality['value'])}, against {commonest}"
    if quality["scored"]:
        yield "", f"by {quality['scored']:,} labels of the last {_span(quality['seconds'])}"
    if unscored:
        yield "", f"{unscored:,} labels were of records that were served before the model was ready"


def _hanging(title: str, text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=f"{title:<9}", subsequent_indent=" " * 9)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def _span(seconds: int) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, length = next(each for each in units if seconds >= each[1])
    return unit if seconds == length else f"{seconds // length} {unit}s"
