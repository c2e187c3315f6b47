"""The door for policies: TOML text, or the content of a published one."""

import tomllib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from claimseal.errors import ClaimsealError
from claimseal.records.names import fold
from claimseal.records.policy import Policy
from claimseal.records.shapes import explain, quote
from claimseal.records.signatures import key_faults


class PolicyError(ClaimsealError):
    """A policy cannot be read. The message names the key."""


def policy_from_toml(text: str) -> Policy:
    try:
        return policy_from_content(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise PolicyError(f"not a TOML policy: {error}") from error


def policy_from_content(content: dict[str, Any]) -> Policy:
    try:
        policy = msgspec.convert(content, Policy)
    except msgspec.ValidationError as error:
        raise PolicyError(explain(content, Policy)) from error
    if fault := next(_faults(policy), None):
        raise PolicyError(fault)
    return policy


@lru_cache(maxsize=64)
def policy_from_json(data: bytes) -> Policy:
    """A policy that was admitted earlier, from its `json`."""
    return msgspec.json.decode(data, type=Policy)


def _faults(policy: Policy) -> Iterator[str]:
    seen: dict[str, str] = {}
    for name in policy.predicates:
        if (first := seen.setdefault(fold(name), name)) != name:
            yield f"predicates: {quote(first)} and {quote(name)} are one name; keep one"
    yield from key_faults(policy.keys)
