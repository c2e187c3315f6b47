"""Reading records and policies from files."""

import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from claimseal.errors import ClaimsealError
from claimseal.records.limits import Limits
from claimseal.records.outputs import Place
from claimseal.records.policy import Policy
from claimseal.records.policy_reading import PolicyError, policy_from_toml

STDIN = Path("-")


def read_records(paths: Iterable[Path], limits: Limits) -> Iterator[tuple[bytes, Place]]:
    """Each record's bytes, unjudged, and where it stood. `-` is standard input."""
    for path in paths:
        if path == STDIN:
            yield from _lines(sys.stdin.buffer, "<stdin>", limits)
        else:
            with path.open("rb") as file:
                yield from _lines(file, str(path).encode(errors="backslashreplace").decode(), limits)


def read_policy(path: Path, limits: Limits = Limits()) -> Policy:  # noqa: B008 (frozen)
    if path.stat().st_size > limits.record_bytes:
        raise PolicyError(f"{path}: the policy passes the limit of {limits.record_bytes} bytes")
    try:
        return policy_from_toml(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise PolicyError(f"{path}: not UTF-8 at byte {error.start}; save it as UTF-8") from error
    except PolicyError as error:
        raise PolicyError(f"{path}: {error}") from error


def _lines(file: BinaryIO, name: str, limits: Limits) -> Iterator[tuple[bytes, Place]]:
    """A line past the size limit is cut just past it, so that it is refused without being held in memory."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    most, number = limits.record_bytes + 1, 0
    while line := text.readline(most):
        number += 1
        if number == 1 and "\0" in line[:4]:
            raise ClaimsealError(f"{name}: holds NUL bytes, as UTF-16 does; save it as UTF-8")
        rest = line
        while len(rest) == most and not rest.endswith("\n"):
            rest = text.readline(most)
        if rest is not line or not line.isspace():
            yield line.removesuffix("\n").encode(errors="surrogateescape"), Place(file=name, line=number)
    text.detach()
