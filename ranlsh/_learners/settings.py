"""Checks that the learners' settings share."""

from numbers import Integral


def require_count(name: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
