"""What `doctor` reports, of Kafka or of a store."""

import sqlite3
from typing import Literal

from claimseal.errors import ClaimsealError
from claimseal.records.base import Written
from claimseal.registrar.store import require_sqlite


class CheckResult(Written, frozen=True):
    check: Literal[
        "sqlite",
        "kafka",
        "topics",
        "partitions",
        "replication",
        "history",
        "retention",
        "transactions",
        "facts",
        "workers",
        "store",
        "disk",
    ]
    verdict: Literal["ok", "warning", "failed"]
    detail: str


def check_sqlite() -> CheckResult:
    try:
        require_sqlite()
    except ClaimsealError as error:
        return CheckResult("sqlite", "failed", str(error))
    return CheckResult("sqlite", "ok", f"{sqlite3.sqlite_version} on this machine")
