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
    from claimseal.prose.endpoint import Endpoint as Endpoint
    from claimseal.prose.synthesis import Report as Report
    from claimseal.records.answers import Answer as Answer
    from claimseal.records.outputs import CanonicalResult as CanonicalResult
    from claimseal.records.outputs import Receipt as Receipt
    from claimseal.runners.kafka.connection import Connection as Connection
    from claimseal.runners.python_values import Evidence as Evidence
    from claimseal.sdk.faces import AsyncClient as AsyncClient
    from claimseal.sdk.faces import AsyncRun as AsyncRun
    from claimseal.sdk.faces import AsyncWorker as AsyncWorker
    from claimseal.sdk.faces import Client as Client
    from claimseal.sdk.faces import Run as Run
    from claimseal.sdk.faces import Worker as Worker
    from claimseal.sdk.model_output import claims_schema as claims_schema
    from claimseal.sdk.model_output import read_claims as read_claims
    from claimseal.sdk.results import Change as Change
    from claimseal.sdk.results import Update as Update
    from claimseal.sdk.session import RecordRefused as RecordRefused
    from claimseal.sdk.task import Task as Task

_MODULES = {
    "Answer": "records.answers",
    "AsyncClient": "sdk.faces",
    "AsyncRun": "sdk.faces",
    "AsyncWorker": "sdk.faces",
    "CanonicalResult": "records.outputs",
    "Change": "sdk.results",
    "ClaimsealError": "errors",
    "Client": "sdk.faces",
    "Connection": "runners.kafka.connection",
    "Endpoint": "prose.endpoint",
    "Evidence": "runners.python_values",
    "Merged": "library",
    "Receipt": "records.outputs",
    "RecordRefused": "sdk.session",
    "Report": "prose.synthesis",
    "Run": "sdk.faces",
    "Task": "sdk.task",
    "Update": "sdk.results",
    "Worker": "sdk.faces",
    "claims_schema": "sdk.model_output",
    "merge": "library",
    "read_claims": "sdk.model_output",
}

__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
