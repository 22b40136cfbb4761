"""What a record's labels teach. It follows from the labels alone, so no state is kept for it."""

from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from ranlsh import class_name


class ResolvedLabel(NamedTuple):
    label: Any
    name: str
    source: str


class LabelEvent(NamedTuple):
    """One label for a record. Without a verdict, it is word of what became of the one before."""

    verdict: ResolvedLabel | None
    in_time: bool
    is_held: bool
    """It met its record under a default label, and so is not learned while the record waits."""
    forgets: bool = False


class Resolution(NamedTuple):
    verdict: ResolvedLabel
    replaces: ResolvedLabel | None = None


@lru_cache(4096)
def resolved(label: bytes, source: str) -> ResolvedLabel:
    value = msgspec.json.decode(label)
    return ResolvedLabel(value, str(class_name(value)), source)


def resolutions(labels: list[LabelEvent], default: ResolvedLabel | None) -> list[Resolution]:
    """All that is learned of a record with these labels, in order."""
    taught: list[Resolution] = []
    if default and not (labels and labels[0].in_time):
        taught.append(Resolution(default))
    for at, heard in enumerate(labels):
        standing = taught[-1].verdict if taught else None
        if lesson := next_resolution(standing, heard, was_forgotten(labels[:at])):
            taught.append(lesson)
    return taught


def resolutions_at_the_end(
    labels: list[LabelEvent], default: ResolvedLabel | None
) -> list[Resolution]:
    """Those that are left when the record's wait ends."""
    taught = resolutions(list(takewhile(lambda heard: not heard.is_held, labels)), None)
    return resolutions(labels, None if taught else default)[len(taught) :]


def next_resolution(
    standing: ResolvedLabel | None, heard: LabelEvent, forgotten: bool
) -> Resolution | None:
    if heard.verdict is None:
        return None
    if standing is None:
        return Resolution(heard.verdict) if heard.in_time else None
    if heard.verdict.name == standing.name and not forgotten:
        return None
    return Resolution(heard.verdict._replace(source="correction"), standing)


def was_forgotten(labels: list[LabelEvent]) -> bool:
    return bool(labels) and labels[-1].forgets
