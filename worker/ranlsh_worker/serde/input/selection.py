"""Which of a record's fields are its id, its label, its time and its features."""

from typing import Any

from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.settings import RecordSettings

MEMBER = "features"
"""A field of this name holds the features, if it is a list or a map."""
_NO_TIME_FIELD = "\x7f"


class Selection:
    def __init__(self, settings: RecordSettings) -> None:
        self._ignored = settings.ignore
        self._chosen = settings.features
        self._none = settings.labels_only
        self.special = (
            settings.id_field,
            settings.label_field,
            settings.time_field or _NO_TIME_FIELD,
        )
        """The fields that are never features."""
        named = (*self.special, *self._ignored, *self._chosen)
        self._entered = {MEMBER, *(name.partition(".")[0] for name in named if "." in name)}
        self.hidden: list[str] = []
        """The fields that a list named `features` last stood in for."""

    def is_flat(self, name: str) -> bool:
        """Whether this top-level field is used or left out as a whole."""
        return name not in self._entered

    def uses(self, name: str) -> bool:
        if self._none or name in self._ignored:
            return False
        return not self._chosen or name in self._chosen

    def features(self, fields: Fields) -> Fields | list[Any] | None:
        """Of a record whose special fields have been taken out. None if it has none."""
        if self._none:
            return None
        member = fields.get(MEMBER)
        if isinstance(member, list) and self._chosen in ((), (MEMBER,)):
            if len(fields) > 1 and not self._chosen and MEMBER not in self._ignored:
                self.hidden = [n for n in fields if n != MEMBER and n not in self._ignored]
            if MEMBER not in self._ignored:
                return member or None
        if isinstance(member, dict) and MEMBER not in self._chosen:
            fields = {str(name): value for name, value in member.items()}  # MessagePack has any key
        for name in self._ignored:
            take(fields, name)
        if self._chosen:
            fields = {name: take(fields, name) for name in self._chosen}
        return fields if any(value is not None for value in fields.values()) else None


def take(fields: Fields, name: str) -> Any:
    """Remove a field and return its value. Dots in the name lead into nested maps."""
    if name in fields:
        return fields.pop(name)
    if "." not in name:
        return None
    outer, _, inner = name.partition(".")
    nested = fields.get(outer)
    if not isinstance(nested, dict):
        return None
    value = take(nested, inner)
    if not nested:
        del fields[outer]
    return value


def peek(fields: Fields, name: str) -> Any:
    """What `take` would return."""
    if name in fields:
        return fields[name]
    outer, dot, inner = name.partition(".")
    nested = fields.get(outer)
    return peek(nested, inner) if dot and isinstance(nested, dict) else None
