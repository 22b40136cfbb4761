"""Which of a record's fields are its id, its label, its time, its weight and its features."""

from collections.abc import Iterator
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.input.paths import drop, holds, structures_in, take
from ranlsh_worker.settings import (
    EMBEDDED_NAME,
    FIELD_TYPES,
    KEY_ENTITY,
    RecordSettings,
    option_for,
)

MEMBER = "features"
"""A map of this name holds all the features. A list of this name holds some, or all."""
_NO_TIME_FIELD, _NO_WEIGHT_FIELD = "\x7ft", "\x7fw"
_LONGEST_TAG = 64
_MOST_NAMES = 1000


class Selection:
    def __init__(self, settings: RecordSettings) -> None:
        self._ignored, self._label = settings.ignore, settings.label_field
        self._chosen = settings.features
        self._none = settings.labels_only
        self.special = (
            settings.id_field,
            settings.label_field,
            settings.time_field or _NO_TIME_FIELD,
            settings.weight_field or _NO_WEIGHT_FIELD,
        )
        """The fields that are never features."""
        named = (*self.special, *self._ignored, *self._chosen)
        entered = [name.partition(".")[0] for name in named if "." in name]
        if len(settings.id_parts) > 1:
            entered += [part.partition(".")[0] for part in settings.id_parts]
        self._entered = {name.casefold() for name in entered}
        self._left_out = {name.casefold() for name in self._ignored}
        self._named = {name.casefold() for name in (*self.special, *self._chosen)}
        self.hidden: list[str] = []
        """The fields that a map named `features` last stood in for."""

    def is_flat(self, name: str) -> bool:
        """Whether this top-level field is used or left out as a whole, under its own name."""
        folded = name.casefold()
        is_respelled = folded in self._named and name not in self._chosen
        is_inside = "." in name and folded.partition(".")[0] in self._entered | self._left_out
        return not (name == MEMBER or is_respelled or is_inside or folded in self._entered)

    def uses(self, name: str) -> bool:
        if self._none or name.casefold() in self._left_out:
            return False
        return not self._chosen or name in self._chosen

    def namesakes(self, features: Any) -> Iterator[tuple[str, str]]:
        """Each name of --ignore with the path of a deeper field that has it too, and so stays."""
        for path, inner in structures_in(features) if self._ignored else ():
            yield from ((name, f"{path}.{name}") for name in self._ignored if holds(inner, name))

    def drop_copies_of_label(self, fields: Fields) -> None:
        """In `features`, where they would give the answer away, unless --features names them."""
        member, path = fields.get(MEMBER), f"{MEMBER}.{self._label}"
        if not member or path in self._chosen or self._label in self._chosen:
            return
        if isinstance(member, dict):
            drop(member, self._label)
        elif isinstance(member, list) and isinstance(member[0], dict | list):
            take(fields, path)

    def features(self, fields: Fields) -> Fields | list[Any] | None:
        """Of a record whose special fields have been taken out. None if it has none."""
        if self._none:
            return None
        for name in self._ignored:
            drop(fields, name)
            if MEMBER in fields:
                drop(fields[MEMBER], name)
        member = fields.get(MEMBER)
        if type(member) is list and len(fields) == 1 and not self._chosen:
            return member or None
        if isinstance(member, list | dict) and MEMBER not in self._chosen:
            others = {
                name: each for name, each in fields.items() if name != MEMBER and each is not None
            }
            if isinstance(member, dict):
                self.hidden = [] if self._chosen else list(others)
                fields = {str(name): each for name, each in member.items()}  # any key may come
            elif others or self._chosen:
                fields = others | named_members(member)
            else:
                return member or None
        elif isinstance(member, list) and self._chosen == (MEMBER,):
            return member or None
        if self._chosen:
            fields = {name: take(fields, name) for name in self._chosen}
        return fields if any(value is not None for value in fields.values()) else None


def named_members(member: list[Any]) -> Fields:
    """Under the names that a model gives the members of a list that is all a record has."""
    if all(isinstance(each, str) for each in member) and any(map(_is_word, member)):
        return {tag[:_LONGEST_TAG]: 1 for tag in member}
    return {str(position): value for position, value in enumerate(member)}


def _is_word(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return bool(text)
    return False


class UnseenNames:
    """The names in options that no record has had a field for."""

    def __init__(self, settings: RecordSettings) -> None:
        listed = {name: getattr(settings, name) for name in ("ignore", "features", "copy")}
        listed |= {kind: getattr(settings, kind) for kind in FIELD_TYPES}
        listed["weight_field"] = [settings.weight_field] if settings.weight_field else []
        listed["entity"] = [part for part in settings.entity_parts if part != KEY_ENTITY]
        self._unseen = [
            (setting, name)
            for setting, names in listed.items()
            for name in names
            if not (settings.labels_only or EMBEDDED_NAME.fullmatch(name))
            and name != settings.label_field
        ]
        self._seen: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._unseen)

    def look_at(self, fields: Fields) -> None:
        self._unseen = [each for each in self._unseen if not _has(fields, each[1])]
        if self._unseen and len(self._seen) < _MOST_NAMES:
            self._seen.update(map(str, fields))
            for path, inner in structures_in(fields):
                if isinstance(inner, dict):
                    self._seen.update(f"{path}.{name}" for name in inner)

    def report(self) -> list[str]:
        """A sentence for each. They are then looked for no more."""
        unseen, self._unseen = self._unseen, []
        return [
            f"{option_for(setting)} {name} matches no field of any record yet.{self._hint(name)}"
            for setting, name in unseen
        ]

    def _hint(self, name: str) -> str:
        nested = [each for each in sorted(self._seen) if each.lower().endswith(f".{name.lower()}")]
        alike = nested or get_close_matches(name, self._seen, 1, 0.7)
        return f" Did you mean {alike[0]!r:.300}?" if alike else ""


def _has(fields: Any, name: str) -> bool:
    try:
        copy = deepcopy(fields)
    except RecursionError:
        return False
    return drop(copy, name) or (isinstance(copy, dict) and drop(copy.get(MEMBER), name))
