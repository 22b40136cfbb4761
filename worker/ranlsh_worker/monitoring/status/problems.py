"""What looks wrong with an application, and what to do next. The limits are the alerts'."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.monitoring.status import figures
from ranlsh_worker.monitoring.status.reports import WorkerReport
from ranlsh_worker.monitoring.status.workload import Workload

LEVELS = ("error", "warning", "note")
Status = Mapping[str, Any]

_MOST_LAG = 1000
_MOST_LAG_SECONDS = 60
_MOST_LEARNING_LAG = 10_000
_MOST_ENTITY_SECONDS = 30
_MOST_REJECTED = 0.05
_FEWEST_TO_JUDGE = 20
_FEWEST_LABELS = 300
_QUALITY_DROP = 0.1
_CONTRADICTION_SECONDS = 300
_RARE = 0.1
_FIELD_LIMIT = 0.3


class Problem(NamedTuple):
    level: str
    """With an error, some records get no predictions."""
    message: str
    next_step: str


def problems(
    status: Status, workers: Sequence[WorkerReport], logs: Collection[Log], workload: Workload
) -> Iterator[Problem]:
    yield from _of_workers(status, workers, logs)
    yield from _of_traffic(status, workers)
    yield from _of_quality(status, workload)
    yield from _of_fields(status["fields"])


def field_trouble(field: Mapping[str, Any]) -> str | None:
    if "unknown" in field:
        return "unknown" if field["unknown"] > _FIELD_LIMIT else None
    is_gone = field["missing"] == 1 and field["usually_missing"] < 0.9
    if is_gone or field["missing"] - field["usually_missing"] > _FIELD_LIMIT:
        return "missing"
    return "shifted" if field["shift"] > _FIELD_LIMIT else None


def _of_workers(
    status: Status, workers: Sequence[WorkerReport], logs: Collection[Log]
) -> Iterator[Problem]:
    if not workers:
        last = status["reported_at"]
        message = f"No worker is running. The last report is of {last}."
        step = "Start one with `ranlsh run`. If one should be running, read its log."
        yield Problem("error", message if last else "No worker has reported yet.", step)
        return
    tasks = [task for worker in workers for task in worker.tasks]
    for task in (task for task in tasks if task.state == "halted"):
        message = f"Partition {task.partition} of {task.topic} is halted: {task.reason}"
        yield Problem("error", message, "Mend the cause, and start its worker again.")
    if orphans := len(set(logs) - {Log(task.topic, task.partition) for task in tasks}):
        step = "The others take them over within seconds. If this stays, read the workers' logs."
        yield Problem("warning", f"No worker has {orphans} of the {len(logs)} partitions.", step)
    if restoring := sum(task.state == "restoring" for task in tasks):
        message = f"The workers are restoring {restoring} of the {len(logs)} partitions."
        yield Problem("warning", message, "If it takes minutes, read the workers' logs.")
    if (delay := max(worker.entity_delay for worker in workers)) > _MOST_ENTITY_SECONDS:
        step = "Every worker folds every record, so it takes a faster CPU or fewer kinds."
        yield Problem("warning", f"The entities' past is {delay:,} seconds behind.", step)
    if any(worker.is_rebuilding for worker in workers):
        step = "The former model serves until that is done."
        yield Problem("note", "The model is being rebuilt, as after a forget or an import.", step)
    elif (lag := max(worker.learning_lag for worker in workers)) > _MOST_LEARNING_LAG:
        step = "Every worker learns every example, so it takes a faster CPU or fewer labels."
        yield Problem("warning", f"The model is {lag:,} examples behind its labels.", step)


def _of_traffic(status: Status, workers: Sequence[WorkerReport]) -> Iterator[Problem]:
    name, recent = status["name"], status["recent"]
    bearable = max(_MOST_LAG, _MOST_LAG_SECONDS * status["records_per_second"])
    for topic, lag in status["lag_by_topic"].items():
        if workers and lag > bearable:
            step = "If it does not shrink, add workers, up to one for each partition."
            yield Problem("warning", f"The workers are {lag:,} records behind on {topic}.", step)
    if any(worker.holds_defaults for worker in workers):
        yield Problem(
            "warning",
            "Default labels are held back, since labels have stopped or cannot be used.",
            f"Mend their source. If the silence is true, run `ranlsh resume --name {name}`.",
        )
    if (unmatched := recent["unmatched"]) >= max(_FEWEST_TO_JUDGE, recent["matched"] + 1):
        yield Problem(
            "warning",
            f"Of {unmatched + recent['matched']:,} late labels, {unmatched:,} matched no record.",
            "Check that labels carry their records' ids, and come within --label-wait.",
        )
    if (unreadable := recent["unreadable"]) >= max(3, _MOST_REJECTED * recent["matched"]):
        yield Problem(
            "warning",
            f"{unreadable:,} labels could not be read lately.",
            f"Their headers on {name}.rejected say why. See the options that begin with --labels-.",
        )
    reasons = {reason: n for reason, n in recent["rejected"].items() if reason != "tombstone"}
    rejected = sum(reasons.values()) - unreadable
    if rejected >= max(_FEWEST_TO_JUDGE, _MOST_REJECTED * recent["records"]):
        yield Problem(
            "warning",
            f"{rejected:,} records were rejected lately, "
            f"most for the reason {max(reasons, key=reasons.__getitem__)!r}.",
            f"Their headers on {name}.rejected say why, and so does `ranlsh check`.",
        )
    if recent["records"] and not status["model"]["version"]:
        step = "It learns from the first labels: see --label-field and --labels."
        yield Problem("note", "The model has learned nothing yet.", step)


def _of_quality(status: Status, workload: Workload) -> Iterator[Problem]:
    now, seconds = status["quality"], status["quality"]["seconds"]
    positive, measure = now.get("positive"), now["measure"].replace("_", " ").capitalize()
    history = f"`ranlsh history --name {status['name']}`"
    if workload.last(_CONTRADICTION_SECONDS)["contradictions"]:
        step = f"If they were wrong, {history} shows which to forget."
        yield Problem("warning", "Labels have abruptly contradicted the model.", step)
    if now["value"] is None or figures.evidence(workload.last(seconds), positive) < _FEWEST_LABELS:
        return
    earlier = workload.last(12 * seconds, skipping=2 * seconds)
    is_comparable = figures.evidence(earlier, positive) >= _FEWEST_LABELS
    before = figures.quality(earlier, positive)["value"] if is_comparable else None
    if positive is None and 1 - _RARE < now["baseline"] < 1:
        step = "Give the workers --positive, with the rare class, to see its average precision."
        yield Problem("note", "Nearly all labels are of one class, so accuracy says little.", step)
    elif now["value"] <= now["baseline"] < 1:
        message = f"{measure} is {now['value']:.1%}: no better than without a model."
        yield Problem("warning", message, "See how the fields are read, with `ranlsh check`.")
    if before is not None and now["value"] < before - _QUALITY_DROP:
        message = f"{measure} has fallen from {before:.1%} to {now['value']:.1%}."
        yield Problem("warning", message, f"Look for bad labels with {history}.")
    ratio, usual = status["selection_ratio"], figures.selection_ratio(earlier)
    if is_comparable and ratio and usual is not None and ratio > 1.5 * usual + 0.05:
        message = f"The selection ratio has jumped from {usual:.0%} to {ratio:.0%}."
        yield Problem("note", message, "The data has drifted, and the model is adapting to it.")


def _of_fields(fields: Sequence[Mapping[str, Any]]) -> Iterator[Problem]:
    for field in fields:
        name = repr(field["name"])
        if field["trouble"] == "missing":
            shares = (
                f"{field['missing']:.0%} of the records, against {field['usually_missing']:.0%}"
            )
            step = "Ask its producer whether it was renamed or dropped."
            yield Problem("warning", f"The field {name} is missing from {shares} before.", step)
        elif field["trouble"] == "shifted":
            step = "Ask its producer whether its unit or meaning has changed."
            yield Problem("warning", f"The values of {name} are not those that were learned.", step)
        elif field["trouble"] == "unknown":
            message = f"{field['unknown']:.0%} of the records have the new field {name}."
            yield Problem("note", message, "The model takes it up once labels come with it.")
