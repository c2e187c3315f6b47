"""Merge the contradicting findings of AI agents by written rules, with an audit trail.

The names in `__all__` are the public interface, and the modules behind them are not. They load on first use, so that
the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from claimseal.errors import ClaimsealError as ClaimsealError
    from claimseal.library import Merged as Merged
    from claimseal.library import merge as merge
    from claimseal.records.answers import Answer as Answer
    from claimseal.records.outputs import CanonicalResult as CanonicalResult
    from claimseal.records.outputs import Receipt as Receipt

_MODULES = {
    "Answer": "records.answers",
    "CanonicalResult": "records.outputs",
    "ClaimsealError": "errors",
    "Merged": "library",
    "Receipt": "records.outputs",
    "merge": "library",
}

__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
