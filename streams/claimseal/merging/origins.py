"""Origins: what is left of the sources once copies, mirrors and rewrites count as what they came from."""

from collections.abc import Iterator

from claimseal.lineage.graphs import components
from claimseal.lineage.liveness import Liveness
from claimseal.lineage.sources import normalise
from claimseal.merging.budget import Budget
from claimseal.merging.rulebook import Rulebook

Origins = tuple[str, ...]
"""Sorted. An origin is named by the least of its live sources."""


def trace_origins(liveness: Liveness, book: Rulebook, budget: Budget) -> dict[str, Origins]:
    """By normalised source. One that is not a key is its own origin."""
    names = _names(list(_copies(liveness, book)), liveness)
    if not liveness.parents:
        return {source: (name,) for source, name in names.items()}
    parents: dict[str, set[str]] = {}
    for source, its_parents in liveness.parents.items():
        parents.setdefault(names.get(source, source), set()).update(names.get(each, each) for each in its_parents)
    origins = _roots(parents, budget)
    return origins | {source: origins.get(name, (name,)) for source, name in names.items()}


def _copies(liveness: Liveness, book: Rulebook) -> Iterator[tuple[str | int, str | int]]:
    """Pairs that are one origin, of sources and the indexes of `same_origin` groups."""
    first_with: dict[str, str] = {}
    for envelope in liveness.envelopes:
        for item in envelope.evidence:
            if item.digest and (first := first_with.setdefault(item.digest, item.source)) != item.source:
                yield normalise(first), normalise(item.source)
    if book.policy.sources.same_origin:
        sources = {normalise(item.source) for envelope in liveness.envelopes for item in envelope.evidence}
        for source in sources.union(*liveness.parents.values()):
            for group in book.origin_groups(source):
                yield source, group
        yield from ((groups[0], other) for groups in book.linked_groups for other in groups[1:])


def _names(pairs: list[tuple[str | int, str | int]], liveness: Liveness) -> dict[str, str]:
    """For each source that is paired, the one that names all those connected to it."""
    classes: dict[str | int, list[str | int]] = {}
    for first, second in pairs:
        larger, smaller = classes.setdefault(first, [first]), classes.setdefault(second, [second])
        if larger is not smaller:
            if len(larger) < len(smaller):
                larger, smaller = smaller, larger
            larger += smaller
            for member in smaller:
                classes[member] = larger
    names: dict[str, str] = {}
    for member, members in classes.items():
        if isinstance(member, str) and member not in names:
            sources = [each for each in members if isinstance(each, str)]
            live = [each for each in sources if each not in liveness.dead and each not in liveness.baseless]
            names.update(dict.fromkeys(sources, min(live or sources)))
    return names


def _roots(parents: dict[str, set[str]], budget: Budget) -> dict[str, Origins]:
    """A source counts as what it derives from, and a cycle with no way out as one origin."""
    origins: dict[str, Origins] = {}
    for component in components(parents):
        outside = {parent for source in component for parent in parents.get(source, ())} - component
        inherited = [origins[parent] for parent in outside]
        if len(inherited) > 1:
            budget.spend(sum(map(len, inherited)))
            inherited = [tuple(sorted(set().union(*inherited)))]
        origins.update(dict.fromkeys(component, inherited[0] if inherited else (min(component),)))
    return origins
