"""The JSON form of an Avro datum, which is what is admitted, hashed and signed.

A record is an object less its null fields, `Json` is the value that its text spells, and the rest is itself. The form
depends on the writer's schema alone, so a field that this release lacks is kept, for admission to name.
"""

import math
from dataclasses import dataclass
from typing import Any

import jiter

from claimseal.records.canonical import MAX_SAFE_INTEGER, canonical
from claimseal.wire.avro_schema import JSON_FIELD, JSON_RECORD

SCHEMA_DEPTH = 10
SCHEMA_TYPES = 2_000

_SCALARS = ("boolean", "int", "long", "float", "double", "string", "enum")


class NoJsonForm(Exception):
    """A value, or a schema, that cannot pass between the two encodings."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')}: {self.problem}" if self.path else self.problem


@dataclass
class Shape:
    """What an object or a list means at one place in a schema. A union fills in a part for each of its members."""

    is_json: bool = False
    fields: dict[str, "Shape"] | None = None
    values: "Shape | None" = None
    items: "Shape | None" = None


class ShapeReader:
    """Reads a schema in Parsing Canonical Form, and refuses one under which a few bytes could take long to decode.

    Every type must take a byte or more, and nesting is bounded, which also rules out recursion. fastavro would count
    through an array of 2^62 nulls, and overflow the C stack on a type that contains itself.
    """

    def __init__(self) -> None:
        self._named: dict[str, Any] = {}
        self._types = 0

    def read(self, schema: Any, depth: int = 0) -> Shape:
        shape = Shape()
        for member in [member for member in schema if member != "null"] if isinstance(schema, list) else [schema]:
            self._types += 1
            if depth > SCHEMA_DEPTH or self._types > SCHEMA_TYPES:
                raise NoJsonForm(f"it is recursive, or passes {SCHEMA_DEPTH} levels or {SCHEMA_TYPES} types")
            self._add(shape, self._named.get(member, {"type": member}) if isinstance(member, str) else member, depth)
        return shape

    def _add(self, shape: Shape, schema: dict[str, Any], depth: int) -> None:
        kind = schema["type"]
        if "name" in schema:
            self._named[schema["name"]] = schema
        if kind in ("record", "map") and (shape.is_json or shape.fields or shape.values):
            raise NoJsonForm("a union holds more than one record or map")
        if kind == "array":
            shape.items = self.read(schema["items"], depth + 1)
        elif kind == "map":
            shape.values = self.read(schema["values"], depth + 1)
        elif kind == "record" and _is_json(schema):
            shape.is_json = True
        elif kind == "record" and schema["fields"]:
            shape.fields = {field["name"]: self.read(field["type"], depth + 1) for field in schema["fields"]}
        elif kind not in _SCALARS:
            raise NoJsonForm(f"it uses the type {'record with no fields' if kind == 'record' else kind}")


def _is_json(record: dict[str, Any]) -> bool:
    named = record["name"].rpartition(".")[2] == JSON_RECORD
    return bool(named and record["fields"] == [{"name": JSON_FIELD, "type": "string"}])


def to_document(datum: Any, shape: Shape) -> Any:
    kind = type(datum)
    if kind is dict and shape.is_json:
        return _parsed(datum[JSON_FIELD])
    if kind is dict and shape.fields:
        datum = {name: value for name, value in datum.items() if value is not None}
    if kind is dict or kind is list:
        return _each(to_document, datum, shape)
    if (kind is float and not math.isfinite(datum)) or (kind is int and abs(datum) > MAX_SAFE_INTEGER):
        raise NoJsonForm(f"{datum} is not a number that JSON holds exactly")
    return datum


def to_datum(document: Any, shape: Shape) -> Any:
    if shape.is_json:
        return {JSON_FIELD: canonical(document).decode()}
    if document is None:
        raise NoJsonForm("Avro cannot tell null from absent, and the digest can; leave the field out")
    return _each(to_datum, document, shape) if type(document) in (dict, list) else document


def _each(convert: Any, parent: Any, shape: Shape) -> Any:
    """Convert each child of an object or a list, and add the step to the path of one that fails."""
    is_list = type(parent) is list
    common, fields = shape.items if is_list else shape.values, shape.fields or {}
    converted = parent.copy()
    for step, child in enumerate(parent) if is_list else parent.items():
        try:
            inner = common or fields.get(step)  # type: ignore[arg-type]
            if inner is None:
                raise NoJsonForm("the schema has no such field")
            if type(child) is not str or inner.is_json:
                converted[step] = convert(child, inner)
        except NoJsonForm as error:
            error.path = (f"[{step}]" if is_list else f".{str(step)[:80]}") + error.path
            raise
    return converted


def _parsed(text: str) -> Any:
    try:
        value = jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        raise NoJsonForm(f"not one JSON value ({str(error)[:200]}); a text needs its quotes") from error
    try:
        canonical(value)
    except ValueError as error:
        raise NoJsonForm(str(error)) from error
    return value
