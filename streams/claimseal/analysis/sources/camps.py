"""Whether the answers depend on whom the learning starts by trusting. If so, the claims cannot say who is right."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from claimseal.analysis.sources.rates import Fit, fit_rates
from claimseal.analysis.sources.votes import EQUAL, MIN_CONFLICTS, UNLISTED, Floats, Ints, Votes, summed

RESTARTS = 8
MOST_CHANGED = 0.25
QUESTIONS_TO_ASK = 20
OUTVOTED_SHARE = 0.8
_NAMED = 5


class Restart(NamedTuple):
    fits: list[Fit]
    changed: list[float]
    """For each table, the share of its conflicts that get another answer."""


class ToAsk(Struct, frozen=True, rename="camel"):
    run_id: str
    subject: str
    predicate: str
    values: list[Any]
    """That of each camp."""


class Camps(Struct, frozen=True):
    first: list[str]
    second: list[str]
    """The foremost of each."""
    predicate: str | None
    changed: float
    ask: list[ToAsk]
    """The questions whose answers would help most."""


def restarts(tables: list[Votes], fits: list[Fit], differ: list[bool]) -> list[Restart]:
    """Learn again from halfway to "this group is right", for each of the busiest groups."""
    busy = np.sum([summed(each.leader[each.voter], each.share, each.voters) for each in tables], axis=0)
    leaders = [int(each) for each in np.argsort(-busy, kind="stable") if busy[each] and each != UNLISTED]
    found = []
    for leader in leaders[:RESTARTS]:
        again = fit_rates(tables, [_toward(votes, leader) for votes in tables], differ)
        differences = (_winners(v, a) != _winners(v, b) for v, a, b in zip(tables, fits, again, strict=True))
        counts = (max(votes.is_conflict.sum(), MIN_CONFLICTS) for votes in tables)
        found.append(Restart(again, [float(each.sum() / n) for each, n in zip(differences, counts, strict=True)]))
    return found


def describe(tables: list[Votes], fits: list[Fit], tried: list[Restart], voters: list[str]) -> Camps:
    """By the two outcomes that differ most."""
    _, at, number = max((share, at, n) for n, each in enumerate(tried) for at, share in enumerate(each.changed))
    votes, share = tables[at], tried[number].changed[at]
    first, second = _winners(votes, fits[at]), _winners(votes, tried[number].fits[at])
    plain = votes.plain_mass * (np.arange(len(votes.question)) != second[votes.question])
    first = np.where(first < 0, votes.winners(plain), first)
    disputed = np.flatnonzero((first != second) & (first >= 0) & (second >= 0))
    sides = np.zeros(len(votes.question))
    sides[first[disputed]], sides[second[disputed]] = 1, -1
    leaning = summed(votes.voter, sides[votes.position], votes.voters)
    leaning[UNLISTED] = 0
    a, b = (
        [voters[n] for n in np.argsort(-each, kind="stable")[:_NAMED] if each[n] > 0] for each in (leaning, -leaning)
    )
    heard = np.minimum(votes.plain_mass[first[disputed]], votes.plain_mass[second[disputed]])
    ask = []
    for n in disputed[np.argsort(-heard, kind="stable")[:QUESTIONS_TO_ASK]]:
        question = votes.questions[n]
        values = [question.values[each[n] - votes.starts[n]] for each in (first, second)]
        ask.append(ToAsk(question.run_id, question.subject, question.predicate, values))
    return Camps(a, b, votes.predicate, share, ask)


def divided(tables: list[Votes], tried: list[Restart]) -> list[bool]:
    """For each table, whether it has camps."""
    return [any(each.changed[at] > MOST_CHANGED for each in tried) for at in range(len(tables))]


def tie_breakers(tables: list[Votes], fits: list[Fit], differ: list[bool], divided: list[bool]) -> list[Fit]:
    """A table with camps weighs each voter by its record on the others, or all alike if those show no difference.

    Its own weights would give every tie to the larger camp, which may be wrong every time.
    """
    others = [votes for votes, differs, is_so in zip(tables, differ, divided, strict=True) if differs and not is_so]
    record = np.ones(tables[0].voters)
    if others:
        apart = fit_rates(others, [votes.first_guess() for votes in others], [True] * len(others))
        record = np.mean(list(map(_strength, others, apart)), axis=0)
        record /= record.mean() or 1

    def breaking_ties(votes: Votes, fit: Fit) -> Fit:
        shape = np.eye(len(votes.values)).ravel() if votes.values else fit.weights[UNLISTED]
        return Fit(np.outer(record, shape), np.zeros_like(fit.prior))

    return [breaking_ties(v, fit) if is_so else fit for v, fit, is_so in zip(tables, fits, divided, strict=True)]


def _strength(votes: Votes, fit: Fit) -> Floats:
    """How much more each voter's claim adds to its own value than to another."""
    if not votes.values:
        return fit.weights[:, EQUAL]
    is_own = np.eye(len(votes.values), dtype=bool).ravel()
    return np.asarray((fit.weights[:, is_own].mean(axis=1) - fit.weights[:, ~is_own].mean(axis=1)).clip(0))


def without_outvoted(tables: list[Votes]) -> list[Floats] | None:
    """A start that leaves out those who nearly always lose on some predicate, if there are any.

    It takes one vote for each origin, so it is sound only once quotes have shown who copies.
    """
    is_outvoted = np.zeros(tables[0].voters, bool)
    for votes in tables:
        winner = votes.winners(votes.plain_mass)[votes.question[votes.position]]
        decided = (winner >= 0) & votes.is_conflict[votes.question[votes.position]]
        lost, all_ = (
            summed(votes.voter, 1.0 * each, votes.voters) for each in (decided & (winner != votes.position), decided)
        )
        is_outvoted |= (all_ >= MIN_CONFLICTS) & (lost >= OUTVOTED_SHARE * all_)
    if not is_outvoted.any():
        return None
    masses = (votes.by_position(np.where(is_outvoted[votes.voter], 0.01, 1)) ** 2 for votes in tables)
    return [mass / votes.totals(mass) for votes, mass in zip(tables, masses, strict=True)]


def _winners(votes: Votes, fit: Fit) -> Ints:
    return votes.winners(votes.scores(*fit))


def _toward(votes: Votes, leader: int) -> Floats:
    own = votes.by_position(votes.share * (votes.leader[votes.voter] == leader)) / 2
    return own + np.maximum(1 - votes.totals(own), 0) * votes.first_guess()
