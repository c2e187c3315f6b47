"""From fitted log-odds to a policy's tables of integers, short enough to read."""

import numpy as np

from claimseal.analysis.policy_draft import toml_text
from claimseal.analysis.sources.rates import Fit
from claimseal.analysis.sources.votes import UNLISTED, Floats, Votes, summed
from claimseal.records.policy import GradedWeight, Weighed, Weight, Weights, WeightTable

POINTS = 100
"""For one unit of log-odds."""
MOST_LINES = 1000
MOST_BYTES = 256 << 10


def as_weights(
    tables: list[Votes],
    fits: list[Fit],
    voters: list[str],
    of: Weighed,
    groups: list[list[str]],
    plain_vote: list[str | None],
) -> Weights:
    """It lists those whose weights matter most: who are far from the default, and often in a conflict."""
    lines = []
    for at, (votes, fit) in enumerate(zip(tables, fits, strict=True)):
        in_conflicts = summed(votes.voter, votes.share * votes.is_conflict[votes.question[votes.position]], len(voters))
        effects = in_conflicts * np.abs(fit.weights - fit.weights[UNLISTED]).max(axis=1)
        lines += [(-effects[voter], at, int(voter)) for voter in np.flatnonzero(effects)]
    chosen, size_bytes = [], 0
    for _, at, voter in sorted(lines)[:MOST_LINES]:
        size_bytes += len(toml_text(voters[voter]).encode()) + 6 * tables[at].cells + 30
        if size_bytes <= MOST_BYTES:
            chosen.append((at, voter))
    written = {}
    for at, (votes, fit) in enumerate(zip(tables, fits, strict=True)):
        ties_only = votes.predicate in plain_vote
        values = () if ties_only else tuple(votes.values)
        weights = fit.weights[:, :1] * [1, 0, 0] if ties_only and votes.values else fit.weights
        names = {voters[voter]: _weight(weights[voter], len(values)) for table, voter in chosen if table == at}
        default, prior = _weight(weights[UNLISTED], len(values)), _points(fit.prior) if values else ()
        written[votes.predicate] = WeightTable(default, names, values, prior, ties_only=ties_only)
    general = written.get(None, WeightTable(ties_only=bool(plain_vote)))
    own = {name: table for name, table in written.items() if name is not None}
    return Weights(of, general.default, general.names, tuple(map(tuple, groups)), general.ties_only, own)


def _weight(cells: Floats, values: int) -> Weight:
    """Never 0 for a claim's own value, so that those who count for nothing can still outvote each other."""
    if values:
        return tuple(map(_points, cells.reshape(values, values)))
    equal, near, subset = _points(cells)
    return GradedWeight(equal, near, subset) if near or subset else max(equal, 1)


def _points(log_odds: Floats) -> tuple[int, ...]:
    return tuple(round(POINTS * each) for each in log_odds.tolist())
