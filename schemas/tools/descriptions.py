"""The documentation that the record types carry in their source, for readers in other languages."""

import ast
from functools import cache
from inspect import getsource
from itertools import pairwise
from typing import Any, get_args

from msgspec import Struct, inspect

from claimseal.records.base import Time

TIME_DESCRIPTION: str = get_args(Time)[1].description


def docstring(kind: type, field: inspect.Field | None) -> str:
    """A struct's own docstring, or the one under its field."""
    if field is None:
        return " ".join((kind.__doc__ or "").split())
    bases = (base for base in kind.__mro__ if issubclass(base, Struct) and base is not Struct)
    return next((_field_docs(base)[field.name] for base in bases if field.name in _field_docs(base)), "")


def with_values(kind: type, field: inspect.Field | None) -> str:
    """The docstring, and what an Avro type leaves unsaid."""
    return " ".join(filter(None, [docstring(kind, field), _values(field.type) if field else ""]))


def choices(shape: inspect.EnumType | inspect.LiteralType) -> list[Any]:
    values: Any = [member.value for member in shape.cls] if isinstance(shape, inspect.EnumType) else shape.values
    return sorted(values)


def _values(shape: inspect.Type) -> str:
    match shape:
        case inspect.UnionType():
            return "".join(map(_values, shape.types))
        case inspect.CollectionType():
            return _values(shape.item_type)
        case inspect.EnumType() | inspect.LiteralType():
            return f"One of {', '.join(map(str, choices(shape)))}."
        case inspect.Metadata():
            return str((shape.extra_json_schema or {}).get("description", ""))
    return ""


@cache
def _field_docs(kind: type) -> dict[str, str]:
    try:
        (definition,) = ast.parse(getsource(kind)).body
    except OSError:  # a type made at run time
        return {}
    docs = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docs[name] = " ".join(text.split())
    return docs
