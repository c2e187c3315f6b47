"""Whether today's schemas still serve everyone who was written against a released one.

Avro must resolve in both directions, as judged by Apache's own checker. In JSON Schema, a change must be one of a few
that are known to be safe: a new optional field, a new member of an enumeration, and for an input a looser bound or a
field that stops being required.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker

from claimseal.wire.catalog import INPUTS, Released, Schema

_PROSE = ("description", "doc", "title")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength")


def without_prose(schema: Any, holds_names: bool = False) -> Any:
    """A reworded description is no new shape."""
    if isinstance(schema, list):
        return [without_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        word: without_prose(item, word == "properties" and not holds_names)
        for word, item in schema.items()
        if holds_names or word not in _PROSE
    }


def breaks(released: Iterable[Released], current: Iterable[Released]) -> list[str]:
    today = {entry.name: entry for entry in current}
    found: list[str] = []
    for old in released:
        new = today.get(old.name)
        if new is None:
            found.append(f"{old.name}: the record is gone")
        elif new != old:
            found += _json_breaks(old.json, new.json, old.name, is_input=old.name in (*INPUTS, "policy"))
            if old.avro and new.avro:
                found += (f"{old.name}: in Avro, {problem}" for problem in _avro_breaks(old.avro, new.avro))
    return list(dict.fromkeys(found))


def _avro_breaks(old: Schema, new: Schema) -> Iterator[str]:
    before, after = (avro.schema.parse(json.dumps(schema)) for schema in (old, new))
    checker = ReaderWriterCompatibilityChecker()  # type: ignore[no-untyped-call]
    for who, reader, writer in (("a new reader", after, before), ("an old reader", before, after)):
        result = checker.get_compatibility(reader, writer)
        yield from (f"{who} fails on {message}" for message in sorted(result.messages))


def _json_breaks(old: Schema, new: Schema, path: str, is_input: bool) -> Iterator[str]:
    for word in sorted(old.keys() | new.keys()):
        before, after = old.get(word), new.get(word)
        if before == after:
            continue
        if word == "properties" and before and after:
            for name, field in before.items():
                inner = f"{path}.{name}"
                yield from _json_breaks(field, after[name], inner, is_input) if name in after else [f"{inner}: is gone"]
        elif word in ("items", "additionalProperties") and isinstance(before, dict) and isinstance(after, dict):
            yield from _json_breaks(before, after, f"{path}[]", is_input)
        elif word == "anyOf" and before and after and len(before) == len(after):
            for pair in zip(before, after, strict=True):
                yield from _json_breaks(*pair, path, is_input)
        elif not _is_safe(word, before, after, is_input):
            yield f"{path}: {word} was {json.dumps(before)}, and is {json.dumps(after)}"


def _is_safe(word: str, before: Any, after: Any, is_input: bool) -> bool:
    if word == "required" and before is not None and after is not None:
        return set(after) <= set(before) if is_input else set(after) == set(before)
    if word == "enum" and before and after:
        return set(before) <= set(after)
    if word in _LOWER_BOUNDS + _UPPER_BOUNDS and is_input and before is not None:
        return after is None or bool(after < before if word in _LOWER_BOUNDS else after > before)
    return False
