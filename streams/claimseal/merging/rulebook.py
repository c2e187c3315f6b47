"""A policy in the form that the merge asks of it, worked out once for all the runs under it."""

from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from claimseal.lineage.sources import normalise
from claimseal.merging.patterns import matcher
from claimseal.merging.values import Reader, reader
from claimseal.records.memo import memoised
from claimseal.records.names import fold
from claimseal.records.policy import RULED_KINDS, Policy, Predicate, RuleName
from claimseal.records.policy_reading import policy_from_json


class Terms(Struct, frozen=True):
    """How one predicate's claims are read and settled."""

    predicate: Predicate
    read: Reader
    rules: tuple[RuleName, ...]
    strengths: dict[str, int]
    """By evidence kind: higher is stronger, and an unlisted kind has 0."""
    required_kinds: frozenset[str]
    is_number: bool
    is_many: bool
    high_risk: bool
    compares_dates: bool


class Rulebook:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.default = _terms(policy.default, policy)
        self.declared = {name: _terms(predicate, policy) for name, predicate in policy.declared.items()}
        self.aliases = {fold(alias): fold(name) for name, aliases in policy.subjects.items() for alias in aliases}
        self.is_primary = _any_of(policy.sources.primary)
        self.is_unreliable = _any_of(policy.sources.unreliable)
        self._named: dict[str, list[int]] = {}
        self._patterns: list[tuple[Callable[[str], bool], int]] = []
        for index, group in enumerate(policy.sources.same_origin):
            for entry in group:
                self._named.setdefault(normalise(entry), []).append(index)
                if "*" in entry:
                    self._patterns.append((matcher(entry), index))
        self.origin_groups = memoised(self._origin_groups)
        self.linked_groups = [groups for entry in self._named if len(groups := self._origin_groups(entry)) > 1]
        """`same_origin` groups that share an entry, and so are one, whether or not a run cites that entry."""

    def subject(self, name: str) -> str:
        name = fold(name)
        return self.aliases.get(name, name)

    def _origin_groups(self, source: str) -> list[int]:
        """The `same_origin` groups of a normalised source, by index."""
        return sorted({*self._named.get(source, ()), *(index for matches, index in self._patterns if matches(source))})


@lru_cache(maxsize=64)
def rulebook(policy_json: bytes) -> Rulebook:
    return Rulebook(policy_from_json(policy_json))


def _any_of(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    matchers = [matcher(pattern) for pattern in patterns]
    return memoised(lambda source: any(matches(normalise(source)) for matches in matchers))


def _terms(predicate: Predicate, policy: Policy) -> Terms:
    rank = policy.evidence_rank if predicate.evidence_rank is None else predicate.evidence_rank
    return Terms(
        predicate=predicate,
        read=reader(predicate),
        rules=predicate.rule_names if predicate.kind in RULED_KINDS else (),
        strengths={fold(kind): strength for strength, kind in enumerate(reversed(rank), 1)},
        required_kinds=frozenset(map(fold, predicate.required_evidence)),
        is_number=predicate.value_type == "number" and predicate.kind != "code_change",
        is_many=predicate.cardinality == "many" or predicate.kind == "narrative",
        high_risk=predicate.high_risk,
        compares_dates="asOf" in predicate.compare and predicate.kind != "measurement",
    )
