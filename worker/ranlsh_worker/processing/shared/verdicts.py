"""What a record's labels teach. It follows from the labels alone, so no state is kept for it."""

from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from ranlsh import class_name


class Verdict(NamedTuple):
    label: Any
    name: str
    source: str


class Heard(NamedTuple):
    """One label for a record. Without a verdict, it is word of what became of the one before."""

    verdict: Verdict | None
    in_time: bool
    is_held: bool
    """It met its record under a default label, and so is not learned while the record waits."""
    forgets: bool = False


class Lesson(NamedTuple):
    verdict: Verdict
    replaces: Verdict | None = None


@lru_cache(4096)
def verdict_of(label: bytes, source: str) -> Verdict:
    value = msgspec.json.decode(label)
    return Verdict(value, str(class_name(value)), source)


def lessons(labels: list[Heard], default: Verdict | None) -> list[Lesson]:
    """All that is learned of a record with these labels, in order."""
    taught: list[Lesson] = []
    if default and not (labels and labels[0].in_time):
        taught.append(Lesson(default))
    for at, heard in enumerate(labels):
        standing = taught[-1].verdict if taught else None
        if lesson := next_lesson(standing, heard, was_forgotten(labels[:at])):
            taught.append(lesson)
    return taught


def lessons_at_the_end(labels: list[Heard], default: Verdict | None) -> list[Lesson]:
    """Those that are left when the record's wait ends."""
    taught = lessons(list(takewhile(lambda heard: not heard.is_held, labels)), None)
    return lessons(labels, None if taught else default)[len(taught) :]


def next_lesson(standing: Verdict | None, heard: Heard, forgotten: bool) -> Lesson | None:
    if heard.verdict is None:
        return None
    if standing is None:
        return Lesson(heard.verdict) if heard.in_time else None
    if heard.verdict.name == standing.name and not forgotten:
        return None
    return Lesson(heard.verdict._replace(source="correction"), standing)


def was_forgotten(labels: list[Heard]) -> bool:
    return bool(labels) and labels[-1].forgets
