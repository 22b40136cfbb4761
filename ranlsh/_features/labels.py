"""The names by which labels are known."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from ranlsh._features.values import MAX_NAME, RecordError, fold, is_pandas_null

Label = str | int | float | bool

MAX_CLASSES = 4096
_UNLIKE_NUMBERS = {str, type(None)}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def class_name(label: object) -> str | None:
    """A label as text, or None if it is no label.

    >>> [class_name(label) for label in (1, 1.0, "1", 0, False, "", None)]
    ['1', '1', '1', '0', 'false', None, None]
    """
    try:
        return _class_name(label)
    except TypeError:
        kind = type(label).__name__
        message = f"the label must be text, a number or a boolean, not {kind}"
        raise RecordError("bad_label", message) from None


@lru_cache(maxsize=2 * MAX_CLASSES)
def class_key(name: str) -> str:
    """One text for the names of one class, which may differ in case, in spaces, or by `.0`.

    A single letter keeps its case, as it must where the classes are letters.

    >>> [class_key(name) for name in ("On  Time", "1.00", "1.10", "A")]
    ['on time', '1', '1.10', 'A']
    """
    if whole := _WHOLE_NUMBER.fullmatch(name):
        return whole[1]
    return name if len(name) == 1 else " ".join(fold(name).split())


def class_names(labels: Sequence[object]) -> tuple[list[str | None], dict[int, RecordError]]:
    """Each label's `class_name`, with None and an error for a bad one."""
    with suppress(TypeError, RecordError):
        kinds = set(map(type, labels))
        if len(kinds - _UNLIKE_NUMBERS) <= 1:  # Otherwise a set might take True for 1.
            known = {label: _class_name(label) for label in set(labels)}
            return list(map(known.__getitem__, labels)), {}
        return list(map(_class_name, labels)), {}
    names: list[str | None] = [None] * len(labels)
    errors = {}
    for row, label in enumerate(labels):
        try:
            names[row] = class_name(label)
        except RecordError as error:
            errors[row] = error
    return names, errors


@lru_cache(maxsize=2 * MAX_CLASSES, typed=True)
def _class_name(label: Any) -> str | None:
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    if label is None or is_pandas_null(label):
        return None
    if not isinstance(label, str | int | float):
        raise TypeError
    if isinstance(label, str):
        if len(label) > MAX_NAME:
            raise RecordError("bad_label", f"the label is over {MAX_NAME} characters")
        text = unicodedata.normalize("NFC", label.strip())
        return text.lower() if text.lower() in ("true", "false") else text or None
    if isinstance(label, bool):
        return str(label).lower()
    if label != label:
        return None
    if not -(2**63) <= label < 2**63:
        raise RecordError("bad_label", "the label is a number that does not fit in 64 bits")
    return str(int(label) if label == int(label) else label)
