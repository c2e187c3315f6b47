"""Reading a claim's value as its predicate's type."""

from collections.abc import Callable
from typing import Any

from claimseal.merging.dates import date_in_text
from claimseal.merging.numbers import number_in_text, plain
from claimseal.merging.units import convert
from claimseal.records.canonical import MAX_SAFE_INTEGER, canonical
from claimseal.records.names import fold
from claimseal.records.policy import Predicate

Key = str | bytes | float
Reading = tuple[Key, Any, str | None]
"""A key that is equal for equal values of one unit; the value to publish; and its unit."""
Reader = Callable[[Any, str | None, Predicate], Reading | None]
"""From a value, its unit and its predicate. None means unreadable."""

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


def read_auto(value: Any, unit: str | None, predicate: Predicate) -> Reading:
    kind = type(value)
    if kind is str:
        return fold(value), value, unit
    if kind is int and abs(value) <= MAX_SAFE_INTEGER:
        return str(value), value, unit
    if kind is bool:
        return "true" if value else "false", value, unit
    # As bytes, a list or an object equals no text.
    return canonical(value) if kind is list or kind is dict else canonical(value).decode(), value, unit


def read_exact(value: Any, unit: str | None, predicate: Predicate) -> Reading:
    return canonical(value), value, unit


def read_number(value: Any, unit: str | None, predicate: Predicate) -> Reading | None:
    """A number that does not convert to the predicate's unit keeps its own, which leaves the question unresolved."""
    if type(value) is str:
        value = number_in_text(value, predicate.decimal, unit)
    if type(value) is not int and type(value) is not float:
        return None
    if unit != predicate.unit and (converted := convert(value, unit, predicate.unit)) is not None:
        value, unit = converted, predicate.unit
    value = plain(value)
    return value, value, unit


def read_boolean(value: Any, unit: str | None, predicate: Predicate) -> Reading | None:
    key = read_auto(value, unit, predicate)[0]
    truth = _BOOLEANS.get(key) if isinstance(key, str) else None
    return None if truth is None else (str(truth).lower(), truth, unit)


def read_date(value: Any, unit: str | None, predicate: Predicate) -> Reading | None:
    day = date_in_text(value, predicate.day_first) if isinstance(value, str) else None
    return None if day is None else (day, day, unit)


def read_patch(value: Any, unit: str | None, predicate: Predicate) -> Reading | None:
    """Patches are equal when their content and their base are, wherever each is stored."""
    if not isinstance(value, dict):
        return None
    touches = [] if value.get("touches") is None else value["touches"]
    names = [value.get("artifactId"), value.get("digest"), value.get("baseDigest")]
    if not isinstance(touches, list) or not all(isinstance(text, str) and text for text in names + touches):
        return None
    return canonical(names[1:]), value, None


READERS: dict[str, Reader] = {
    "auto": read_auto,
    "exact": read_exact,
    "number": read_number,
    "boolean": read_boolean,
    "date": read_date,
}


def reader(predicate: Predicate) -> Reader:
    return read_patch if predicate.kind == "code_change" else READERS[predicate.value_type]
